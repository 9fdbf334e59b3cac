package metrics

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// longestLimit bounds the pause that a server can ask for.
const longestLimit = time.Hour

// limit keeps a client quiet for as long as its server has asked.
type limit struct{ until atomic.Pointer[time.Time] }

func (l *limit) check() error {
	if until := l.until.Load(); until != nil && time.Now().Before(*until) {
		return TransientError(fmt.Sprintf("the server's rate limit is reached, so it is not asked for %s", time.Until(*until).Round(time.Second)))
	}
	return nil
}

// note reads Retry-After, and Datadog's headers, which tell of the limit before it is passed.
func (l *limit) note(resp *http.Response) {
	var asked string
	if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable {
		asked = resp.Header.Get("Retry-After")
	}
	if resp.StatusCode == http.StatusTooManyRequests || resp.Header.Get("X-RateLimit-Remaining") == "0" {
		asked = cmp.Or(asked, resp.Header.Get("X-RateLimit-Reset"))
	}
	// Some servers give the reset as a Unix time.
	const earliestUnixTime = 1e9
	if seconds, err := strconv.ParseInt(asked, 10, 64); err == nil && seconds >= earliestUnixTime {
		l.pause(time.Until(time.Unix(seconds, 0)))
	} else if err == nil {
		l.pause(time.Duration(max(seconds, 0)) * time.Second)
	} else if at, err := http.ParseTime(asked); err == nil {
		l.pause(time.Until(at))
	}
}

func (l *limit) pause(d time.Duration) { l.until.Store(new(time.Now().Add(min(d, longestLimit)))) }
