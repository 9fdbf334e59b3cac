// Package notify posts the notices of a step to Slack, Teams or a plain webhook.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/canary-step/canary-step/internal/safehttp"
	"github.com/canary-step/canary-step/pkg/steps"
)

// patience is how long a step that has done its work waits for its posts.
const patience = 5 * time.Second

// Poster posts beside the step, so that no slow server holds up a rollback. Each receiver gets its notices in order.
type Poster struct {
	receivers []Receiver
	client    *http.Client
	post      func(Receiver, steps.Notice) error
	giveUp    context.CancelFunc

	mu       sync.Mutex
	posted   []chan struct{} // for each receiver, closed once its latest notice is dealt with
	warnings []string
}

// Start returns a Poster that goes on after ctx has ended, until Finish.
func Start(ctx context.Context, receivers []Receiver) *Poster {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Poster{receivers: receivers, client: safehttp.NewClient(nil), giveUp: cancel}
	p.post = func(to Receiver, notice steps.Notice) error { return send(ctx, p.client, to, notice) }
	none := make(chan struct{})
	close(none)
	p.posted = slices.Repeat([]chan struct{}{none}, len(receivers))
	return p
}

// Notify returns at once.
func (p *Poster) Notify(notice steps.Notice) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, to := range p.receivers {
		earlier, done := p.posted[i], make(chan struct{})
		p.posted[i] = done
		go func() {
			defer close(done)
			<-earlier
			if err := p.post(to, notice); err != nil {
				p.warn(fmt.Sprintf("%s was not told of the event %q: %v", to.url.Host, notice.Event, err))
			}
		}()
	}
}

func (p *Poster) warn(warning string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.warnings, warning) {
		p.warnings = append(p.warnings, warning)
	}
}

// Finish follows the last Notify. It returns a warning for the posts that have failed.
func (p *Poster) Finish() []string {
	defer p.giveUp()
	defer time.AfterFunc(patience, p.giveUp).Stop()
	for _, done := range p.posted {
		<-done
	}
	return p.warnings
}

// send tries once, since a post whose answer was lost would be shown twice. Its error has nothing of the URL, whose path
// is the credential, nor of the answer, which may quote that.
func send(ctx context.Context, client *http.Client, to Receiver, notice steps.Notice) error {
	body, _ := json.Marshal(to.format(notice)) // Plain data always encodes.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url.String(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("%s", to.secrets().Cause(err))
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if ctx.Err() != nil && err != nil {
		return fmt.Errorf("it had not answered %s after the step's end", patience)
	} else if err != nil {
		return fmt.Errorf("%s", to.secrets().Cause(err))
	}
	defer func() { _ = response.Body.Close() }() // Nothing was read that could be incomplete.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
