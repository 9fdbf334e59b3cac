package flagger

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// webhooks are a Canary's, by when Flagger calls them.
type webhooks struct {
	before, during                                    []translate.Check
	confirmRollout, confirmIncrease, confirmPromotion bool
	longest                                           time.Duration
}

func readWebhooks(c *canary) (hooks webhooks) {
	const byPerson = "this gate waits for canary-step approve, and its URL is not called"
	for _, doc := range c.List(c.analysis.Get("webhooks")) {
		c.Only(doc, "type name url muteAlert timeout metadata retries disableTLS")
		switch c.Text(doc.Get("type")) {
		case "", "rollout":
			hooks.during = append(hooks.during, readWebhook(c, doc))
		case "pre-rollout":
			hooks.before = append(hooks.before, readWebhook(c, doc))
			hooks.longest = max(hooks.longest, c.Duration(doc.Get("timeout")))
		case "confirm-rollout":
			hooks.confirmRollout = true
			c.Notef(doc, byPerson+": one new pod starts before it, and gets no traffic")
		case "confirm-traffic-increase":
			hooks.confirmIncrease = true
			c.Notef(doc, byPerson)
		case "confirm-promotion":
			hooks.confirmPromotion = true
			c.Notef(doc, byPerson)
		case "post-rollout", "event":
			c.Notef(doc, "this is left out: use --notify, or a later step of your pipeline")
		case "rollback":
			c.Failf(doc, "a rollback webhook cannot be carried over, and without it nothing would stop the release\nRemove it, and let that system run canary-step reject.")
		default:
			c.Failf(doc.Get("type"), "this type is not known\nUse one of Flagger's, such as rollout or pre-rollout.")
		}
	}
	return hooks
}

// readWebhook sends what Flagger sends, so that its load tester goes on working.
func readWebhook(c *canary, doc yamldoc.Doc) translate.Check {
	metadata := c.Strings(doc.Get("metadata"))
	for key, value := range metadata {
		metadata[key] = strings.ReplaceAll(value, c.plan.Service+"-primary", c.plan.Service)
	}
	for _, key := range doc.Get("metadata").Keys() {
		if at := doc.Get("metadata").Get(key); c.Verbatim(at) != metadata[key] {
			c.Notef(at, "this now names %s, which has the stable pods", c.plan.Service)
		}
	}
	if c.plan.Namespace == "" {
		c.Notef(doc, "the request names no namespace, since the Canary has none")
	}
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // Strings always encode.
		Name      string            `json:"name"`
		Namespace string            `json:"namespace"`
		Phase     string            `json:"phase"`
		Metadata  map[string]string `json:"metadata,omitempty"`
	}{c.name, c.plan.Namespace, "Progressing", metadata})
	if c.On(doc.Get("disableTLS")) {
		c.Notef(doc.Get("disableTLS"), "this is left out: the server's certificate is checked")
	}
	if c.Int(doc.Get("retries"), 0, translate.Count) > 0 {
		c.Notef(doc.Get("retries"), "this is left out: a failed call counts toward the threshold")
	}
	check := translate.Check{
		Name: c.Text(doc.Get("name")), Webhook: c.names.Text(c.Reader, doc, c.Text(c.Need(doc, "url"))), WebhookBody: strings.TrimSpace(body.String()),
		WebhookTimeout: translate.Duration(c.Duration(doc.Get("timeout"))), FailureLimit: c.threshold - 1,
	}
	translate.Validate(c.Reader, doc, check)
	return check
}
