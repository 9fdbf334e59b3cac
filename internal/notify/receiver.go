package notify

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/canary-step/canary-step/internal/safehttp"
	"github.com/canary-step/canary-step/pkg/steps"
)

type object = map[string]any

// Receiver is a URL, and the form of post that it takes.
type Receiver struct {
	url    *url.URL
	format func(steps.Notice) any
}

var (
	slackHost = regexp.MustCompile(`^hooks\.slack(-gov)?\.com$`)
	teamsHost = regexp.MustCompile(`\.(webhook\.office|logic\.azure|api\.powerplatform)\.com$`)
)

// Parse reads [slack=|teams=|webhook=]URL. Without a prefix, the host decides.
func Parse(flag, text string) (Receiver, error) {
	formats := map[string]func(steps.Notice) any{"slack": slack, "teams": teams, "webhook": webhook}
	name, rest, _ := strings.Cut(text, "=")
	if formats[name] == nil {
		name, rest = "", text
	}
	address, err := safehttp.ParseURL(flag, rest)
	if err != nil {
		return Receiver{}, err
	}
	switch host := strings.ToLower(address.Hostname()); {
	case slackHost.MatchString(host):
		name = cmp.Or(name, "slack")
	case teamsHost.MatchString(host):
		name = cmp.Or(name, "teams")
	}
	return Receiver{address, formats[cmp.Or(name, "webhook")]}, nil
}

func (r Receiver) secrets() safehttp.Secrets {
	secrets := safehttp.SecretsOf(r.url, nil)
	if len(r.url.Path) > 1 {
		secrets = append(secrets, r.url.Path, r.url.EscapedPath())
	}
	return secrets
}

// lines are a notice as people read it.
func lines(n steps.Notice) []string {
	place := n.Namespace
	if n.Target != "" {
		place += " (" + n.Target + ")"
	}
	return append([]string{fmt.Sprintf("Release %s of %s in %s %s", n.Release, n.Workload, place, n.Message)}, n.Commands...)
}

func webhook(n steps.Notice) any {
	return struct {
		steps.Notice
		Text string `json:"text"`
	}{n, strings.Join(lines(n), "\n")}
}

// slack escapes what would make a link or a mention of a user's text, and turns its other markup off.
func slack(n steps.Notice) any {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return object{"text": escape.Replace(strings.Join(lines(n), "\n")), "mrkdwn": false, "unfurl_links": false}
}

// teams writes an Adaptive Card. Unlike a TextBlock, a TextRun is not read as Markdown.
func teams(n steps.Notice) any {
	var body []object
	for i, line := range lines(n) {
		run := object{"type": "TextRun", "text": line}
		if i > 0 {
			run["fontType"] = "Monospace"
		}
		body = append(body, object{"type": "RichTextBlock", "inlines": []object{run}})
	}
	return object{"type": "message", "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"type": "AdaptiveCard", "version": "1.2", "body": body},
	}}}
}
