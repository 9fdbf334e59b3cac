package analysis

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canary-step/canary-step/internal/metrics"
)

var (
	presetSubject = Subject{Namespace: "shop", StableService: "web", CanaryService: "web-canary"}
	matcherSyntax = regexp.MustCompile(`(\w+)(=~?)("[^"]*")`)
)

// selects applies a preset's matchers, in any of their spellings, to a series's labels.
func selects(t *testing.T, matchers string, labels map[string]string) bool {
	t.Helper()
	parsed, err := parseSelector("", "{"+matchers+"}")
	if err != nil {
		t.Fatal(err)
	}
	text, err := parsed.render(presetSubject)
	if err != nil {
		t.Fatal(err)
	}
	for _, spelling := range spellings(text) {
		all := true
		for _, m := range matcherSyntax.FindAllStringSubmatch(spelling, -1) {
			pattern, _ := strconv.Unquote(m[3])
			if m[2] == "=" {
				pattern = regexp.QuoteMeta(pattern)
			}
			all = all && regexp.MustCompile("^(?:"+pattern+")$").MatchString(labels[m[1]])
		}
		if all {
			return true
		}
	}
	return false
}

func TestPresetsTellTheSidesApart(t *testing.T) {
	const route, at = "httproute-shop-web-gw-default-lab-ep-web-0-6e1f0c2a9b8d7c3e4f50-svc-", "@kubernetesgateway"
	for _, tc := range []struct{ preset, labels, want string }{
		{"traefik", "service=shop-web-http-80" + at, "stable"},
		{"traefik", "service=shop-web-canary-http-80" + at, "canary"},
		{"traefik", "service=shop-web-canary-9000-grpc" + at, "canary"},
		{"traefik", "service=my-shop-web-http-80" + at, ""},
		{"traefik", "service=" + route + "shop-web-0" + at, "stable"},
		{"traefik", "service=" + route + "shop-web-canary-1" + at, "canary"},
		{"traefik", "service=" + route + "shop-web-2-0" + at, ""},
		{"traefik", "service=traefik exported_service=shop-web-http-80" + at, "stable"},
		{"ingress-nginx", "namespace=shop service=web", "stable"},
		{"ingress-nginx", "namespace=shop service=web canary=shop-web-canary-80", "canary"},
		{"ingress-nginx", "namespace=nginx exported_namespace=shop service=web", "stable"},
		{"ingress-nginx", "namespace=nginx exported_namespace=shop service=metrics exported_service=web canary=shop-web-canary-http", "canary"},
		{"ingress-nginx", "namespace=shop exported_namespace=other service=web", ""},
	} {
		labels, got := map[string]string{}, ""
		for pair := range strings.FieldsSeq(tc.labels) {
			name, value, _ := strings.Cut(pair, "=")
			labels[name] = value
		}
		for side, matchers := range map[string]string{"canary": presets()[tc.preset].canary, "stable": presets()[tc.preset].stable} {
			if selects(t, matchers, labels) {
				got += side
			}
		}
		if got != tc.want {
			t.Errorf("%s takes %s for %q, want %q", tc.preset, tc.labels, got, tc.want)
		}
	}
}

func TestRenamedLabelsAreFoundOnce(t *testing.T) {
	var asked atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		series := "[]"
		if r.FormValue("query") == `m{exported_service="web"}[1s]` {
			series = `[{"metric":{},"values":[[1,"1"]]}]`
		}
		answer(200, result("matrix", series))(w, r)
	})
	opened, err := openPrometheus(Spec{Prometheus: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}
	source := &store{Counter: opened.(metrics.Counter)}
	for _, want := range []int32{2, 3} {
		series, err := source.raw(t.Context(), "", "m{"+ownLabel("service")+`="web"}`, "", time.Now(), 0)
		if len(series) != 1 || err != nil || asked.Load() != want {
			t.Errorf("got %v, %v after %d queries, want one series after %d", series, err, asked.Load(), want)
		}
	}
}

func TestFlagsOverrideAPreset(t *testing.T) {
	for name := range presets() {
		spec := Spec{Prometheus: "http://prometheus", Preset: name, Errors: "mine"}
		only(t, spec)
		spec.SlowerThan = time.Second
		if checks, err := NewChecks(nil, spec, spec.queries()); len(checks) != 4 || err != nil || spec.withPreset().Errors != "mine" {
			t.Errorf("%s: got %d checks, %v, from %+v", name, len(checks), err, spec.withPreset())
		}
	}
}
