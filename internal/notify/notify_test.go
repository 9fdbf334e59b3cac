package notify

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/pkg/steps"
)

func notice(message string) steps.Notice {
	return steps.Notice{Event: "approval", Namespace: "shop", Workload: "deployment/web", Release: "r1", Message: message, Commands: []string{"canary-step approve"}}
}

func parsed(t *testing.T, text string) Receiver {
	t.Helper()
	receiver, err := Parse("--notify", text)
	if err != nil {
		t.Fatal(err)
	}
	return receiver
}

// Nothing is sent to these.
func TestTheHostOrAPrefixChoosesTheFormat(t *testing.T) {
	const (
		plain   = `"event":"approval"`
		inSlack = `"mrkdwn":false`
		inTeams = `"type":"TextRun"`
	)
	for text, want := range map[string]string{
		"https://hooks.slack.com/services/T/B/x":                inSlack,
		"https://HOOKS.slack-gov.com/services/T/B/x":            inSlack,
		"https://hooks.slack.com.example.com/x":                 plain,
		"https://a.webhook.office.com/webhookb2/x":              inTeams,
		"https://prod-1.westus.logic.azure.com:443/w?sig=x":     inTeams,
		"https://a.b.environment.api.powerplatform.com/w?sig=x": inTeams,
		"https://example.com/hook?slack=1":                      plain,
		"slack=https://chat.example.com/hooks/x":                inSlack,
		"teams=https://example.com/x?a=b":                       inTeams,
		"webhook=https://hooks.slack.com/triggers/T/1/x":        plain,
	} {
		body, err := json.Marshal(parsed(t, text).format(notice("waits")))
		if err != nil || !strings.Contains(string(body), want) || !strings.Contains(string(body), "Release r1 of deployment/web in shop waits") ||
			!strings.Contains(string(body), "canary-step approve") {
			t.Errorf("%s gets %s, want %s in it; %v", text, body, want, err)
		}
	}
}

func TestTextStaysTextInSlack(t *testing.T) {
	got := slack(notice("<!channel> <https://example.com|here> & co")).(object)["text"].(string)
	if !strings.Contains(got, "&lt;!channel&gt; &lt;https://example.com|here&gt; &amp; co") {
		t.Errorf("got %s", got)
	}
}

func TestAFailedPostIsAWarningWithoutTheURL(t *testing.T) {
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/good"):
			body, _ := io.ReadAll(r.Body)
			bodies = append(bodies, r.Method+" "+r.Header.Get("Content-Type")+" "+string(body))
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, "/good", http.StatusTemporaryRedirect)
		default:
			http.Error(w, "no hook at "+r.URL.String(), http.StatusNotFound)
		}
	}))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	var receivers []Receiver
	for _, base := range []string{server.URL + "/good", server.URL + "/gone", server.URL + "/moved", closed.URL} {
		receivers = append(receivers, parsed(t, base+"/s3cret?sig=s3cret"))
	}
	poster := Start(t.Context(), receivers)
	poster.Notify(notice("first"))
	poster.Notify(notice("second"))
	warnings := strings.Join(poster.Finish(), "\n")
	if len(bodies) != 2 || !strings.HasPrefix(bodies[0], "POST application/json {") || !strings.Contains(bodies[0], "first") || !strings.Contains(bodies[1], "second") {
		t.Errorf("the receiver got %q", bodies)
	}
	for _, want := range []string{"status 404", "status 307", "connection refused"} {
		if strings.Count(warnings, want) != 1 || strings.Contains(warnings, "s3cret") {
			t.Errorf("want %q once and no credential in %s", want, warnings)
		}
	}
}

type silent struct{}

func (silent) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, errors.New("no answer")
}

func TestASilentReceiverHoldsUpOnlyTheExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poster, began := Start(t.Context(), []Receiver{parsed(t, "https://example.com/hook")}), time.Now()
		poster.client.Transport = silent{}
		for range 100 {
			poster.Notify(notice("waits"))
		}
		if took := time.Since(began); took != 0 {
			t.Errorf("the step was held up for %s", took)
		}
		warnings := poster.Finish()
		if want := []string{`example.com was not told of the event "approval": it had not answered 5s after the step's end`}; !slices.Equal(warnings, want) || time.Since(began) != patience {
			t.Errorf("got %q after %s", warnings, time.Since(began))
		}
	})
}
