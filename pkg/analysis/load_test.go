package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
)

// loadCall is a request as the API server sees it. dice is from 0 to 1.
type loadCall struct {
	pod, path string
	canary    bool
	at        time.Duration
	dice      float64
}

// loadAnswer is the pod's, unless it has a message, which makes it the API server's own. The zero value is a quick 200.
type loadAnswer struct {
	status  int
	takes   time.Duration
	message string
	// text is a body as it stands.
	text string
	// foreign is an answer from a proxy in front of the API server, and broken no answer at all.
	foreign, broken bool
}

const (
	loadRefused = "error trying to reach service: dial tcp 10.0.0.1:8080: connect: connection refused"
	loadReset   = "error trying to reach service: read tcp 10.0.0.2:4000->10.0.0.1:8080: read: connection reset by peer"
	loadTunnel  = "error trying to reach service: No agent available"
	loadForever = time.Hour
)

// loadCluster is an API server with the pods of a release behind it.
type loadCluster struct {
	answer func(loadCall) loadAnswer
	// way is how long the API server itself takes, and ready the pods at a time.
	way   func(at time.Duration) time.Duration
	ready func(at time.Duration) (canary, stable []string)
	seed  uint64

	start time.Time
	mu    sync.Mutex
	dice  map[string]*rand.Rand
	sent  []string
}

var loadProxyPath = regexp.MustCompile(`^/prefix/api/v1/namespaces/shop/pods/http:(\w+):8080/proxy(/.*)$`)

func (c *loadCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	var answer loadAnswer
	at := time.Since(c.start)
	if parts := loadProxyPath.FindStringSubmatch(r.URL.Path); parts != nil {
		c.mu.Lock()
		if c.dice[parts[1]] == nil {
			c.dice[parts[1]] = rand.New(rand.NewPCG(c.seed, uint64(parts[1][0])+uint64(len(parts[1]))))
		}
		call := loadCall{parts[1], parts[2], strings.HasPrefix(parts[1], "new"), at, c.dice[parts[1]].Float64()}
		c.sent = append(c.sent, r.Method+" "+call.pod+call.path)
		c.mu.Unlock()
		if c.answer != nil {
			answer = c.answer(call)
		}
	} else if r.URL.Path != "/prefix/version" {
		panic("a request went to " + r.URL.String())
	}
	if c.way != nil {
		answer.takes += c.way(at)
	}
	if err := sleep(r.Context(), answer.takes+time.Millisecond); err != nil || answer.broken {
		return nil, cmp.Or(err, errors.New("connection lost"))
	}
	w := httptest.NewRecorder()
	if w.Header().Set("Location", "/api/v1/secrets"); !answer.foreign {
		w.Header().Set(auditID, "1")
	}
	if w.WriteHeader(cmp.Or(answer.status, http.StatusOK)); answer.message != "" {
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","message":%q}`, answer.message)
	}
	fmt.Fprint(w, answer.text)
	return w.Result(), nil
}

func (c *loadCluster) pods() Pods {
	canary, stable := []string{"new"}, []string{"a", "b", "c"}
	if c.ready != nil {
		canary, stable = c.ready(time.Since(c.start))
	}
	ports := []Port{{"", "8080"}}
	return Pods{Canary: PodSet{Count: len(canary), Ready: canary, Ports: ports}, Stable: PodSet{Count: len(stable), Ready: stable, Ports: ports}}
}

func (c *loadCluster) Observe(context.Context) (Subject, []Finding, error) {
	// The routes give the new pods no fair share, which is nothing to a load.
	return Subject{Namespace: "shop", CanaryPods: c.pods().Canary.Ready, Since: c.start, Until: c.start.Add(window), Pods: c.pods, Incomparable: "a match"}, nil, nil
}

func (c *loadCluster) Wait(ctx context.Context, d time.Duration) error { return sleep(ctx, d) }

func (c *loadCluster) api() (*url.URL, http.RoundTripper, error) {
	return &url.URL{Scheme: "https", Host: "cluster.test", Path: "/prefix"}, c, nil
}

func (c *loadCluster) run(t *testing.T, spec Spec) (Outcome, error) {
	t.Helper()
	c.start, c.dice, spec.Load.Rate = time.Now(), map[string]*rand.Rand{}, cmp.Or(spec.Load.Rate, 25)
	if spec.Load.Requests == nil {
		spec.Load.Requests = []LoadRequest{{Path: "/items?key=hunter22"}}
	}
	checks, err := NewChecks(c.api, spec)
	if err != nil {
		t.Fatal(err)
	}
	return checks.Run(t.Context(), Schedule{Duration: window, MinDuration: 30 * sec, Interval: 5 * sec}, c, nil)
}

// loadWhen answers as given where a condition holds, and otherwise as the rest say.
func loadWhen(holds func(loadCall) bool, answer loadAnswer, rest ...func(loadCall) loadAnswer) func(loadCall) loadAnswer {
	return func(c loadCall) loadAnswer {
		if holds(c) {
			return answer
		} else if len(rest) > 0 {
			return rest[0](c)
		}
		return loadAnswer{}
	}
}

func TestLoadVerdicts(t *testing.T) {
	const ms = time.Millisecond
	canary := func(share float64) func(loadCall) bool {
		return func(c loadCall) bool { return c.canary && c.dice < share }
	}
	all := func(share float64) func(loadCall) bool { return func(c loadCall) bool { return 1-c.dice <= share } }
	stable := func(c loadCall) bool { return !c.canary }
	path := func(p string) func(loadCall) bool { return func(c loadCall) bool { return c.path == p } }
	two := Spec{Load: Load{Requests: []LoadRequest{{Path: "/a"}, {Path: "/b"}}}}
	var hundred Spec
	for i := range maxLoadRequests {
		hundred.Load.Requests = append(hundred.Load.Requests, LoadRequest{Path: fmt.Sprint("/", i)})
	}
	newOn := func(p string) func(loadCall) bool { return func(c loadCall) bool { return c.canary && c.path == p } }
	pod := func(name string) func(loadCall) bool { return func(c loadCall) bool { return c.pod == name } }
	failing, throttled := loadAnswer{status: 500}, loadAnswer{status: 429, message: "too many requests"}
	alone := func(time.Duration) (canary, stable []string) { return []string{"new"}, nil }
	stall := func(at time.Duration) time.Duration {
		if at > 40*sec && at < 70*sec {
			return 70*sec - at
		}
		return 0
	}
	for name, tc := range map[string]struct {
		spec   Spec
		answer func(loadCall) loadAnswer
		way    func(time.Duration) time.Duration
		ready  func(time.Duration) (canary, stable []string)
		want   Verdict // none for a refusal
		says   string
	}{
		"healthy":                  {want: Pass, says: "judged only its own requests: GET /items."},
		"errors on both sides":     {answer: loadWhen(all(0.1), failing), want: Pass},
		"errors":                   {answer: loadWhen(canary(0.05), failing), want: Fail, says: "GET /items answered 500"},
		"a path that is gone":      {spec: two, answer: loadWhen(func(c loadCall) bool { return c.canary && c.path == "/b" }, loadAnswer{status: 404}), want: Fail, says: "GET /b answered 404"},
		"redirects":                {answer: loadWhen(canary(1), loadAnswer{status: 302}), want: Fail, says: "answered 302"},
		"resets":                   {answer: loadWhen(canary(0.1), loadAnswer{status: 503, message: loadReset}), want: Fail, says: "connection reset"},
		"does not listen":          {answer: loadWhen(canary(1), loadAnswer{status: 503, message: loadRefused}), want: Fail, says: "connection refused"},
		"hangs":                    {answer: loadWhen(canary(1), loadAnswer{takes: loadForever}), want: Fail, says: "no answer within 10s"},
		"hangs now and then":       {answer: loadWhen(canary(0.03), loadAnswer{takes: loadForever}), want: Fail},
		"hangs just before a pass": {answer: loadWhen(func(c loadCall) bool { return c.canary && c.at > 124*sec }, loadAnswer{takes: loadForever}), want: Fail},
		"slow":                     {answer: loadWhen(canary(1), loadAnswer{takes: 100 * ms}), want: Fail, says: "much slower"},
		"slow now and then":        {answer: loadWhen(canary(0.05), loadAnswer{takes: sec}), want: Fail, says: "much slower"},
		"slow, from far away":      {answer: loadWhen(canary(1), loadAnswer{takes: 100 * ms}), way: func(time.Duration) time.Duration { return 400 * ms }, want: Fail},
		"slow while cold":          {answer: loadWhen(func(c loadCall) bool { return c.canary && c.at < 9*sec }, loadAnswer{takes: sec}), want: Pass},
		"a little slower":          {answer: loadWhen(canary(1), loadAnswer{takes: 600 * ms}, loadWhen(stable, loadAnswer{takes: 500 * ms})), want: Pass},
		"beyond a given time":      {spec: Spec{SlowerThan: 550 * ms}, answer: loadWhen(canary(1), loadAnswer{takes: 600 * ms}, loadWhen(stable, loadAnswer{takes: 500 * ms})), want: Fail, says: "longer than 550ms"},
		"a given time, from afar":  {spec: Spec{SlowerThan: 100 * ms}, way: func(time.Duration) time.Duration { return 400 * ms }, want: Pass},
		"both beyond a given time": {spec: Spec{SlowerThan: 100 * ms}, answer: loadWhen(all(1), loadAnswer{takes: sec}), want: Inconclusive, says: "no times to compare"},
		"far beyond, where both are": {
			spec: Spec{Load: two.Load, SlowerThan: 100 * ms}, want: Fail, says: "GET /b was slow",
			answer: loadWhen(newOn("/b"), loadAnswer{takes: 3 * sec}, loadWhen(path("/b"), loadAnswer{takes: 200 * ms})),
		},
		"one path is beyond on both": {spec: Spec{Load: two.Load, SlowerThan: 100 * ms, Margin: "2%"}, answer: loadWhen(path("/b"), loadAnswer{takes: 200 * ms}), want: Pass},
		"one slow path of a hundred": {
			spec: Spec{Load: hundred.Load, Margin: "2x+10%"}, answer: loadWhen(newOn("/7"), loadAnswer{takes: sec}), want: Inconclusive, says: "GET /7 has been slow",
		},
		"a failing pod is no excuse": {answer: loadWhen(pod("a"), failing, loadWhen(canary(0.1), failing)), want: Inconclusive, says: "no baseline"},
		"a slow pod is no excuse":    {answer: loadWhen(pod("a"), loadAnswer{takes: sec}, loadWhen(canary(0.1), loadAnswer{takes: sec})), want: Inconclusive, says: "no baseline"},
		"a failing pod is no bar":    {answer: loadWhen(pod("a"), failing), want: Pass},
		"the pod writes a Status":    {answer: loadWhen(canary(1), loadAnswer{status: 500, message: "no user has the password swordfish"}), want: Inconclusive, says: "answered 500"},
		"a wrong path":               {answer: loadWhen(all(1), loadAnswer{status: 404}), says: "GET /items answered 404 on both sides"},
		"one wrong path of two":      {spec: two, answer: loadWhen(path("/b"), loadAnswer{status: 401}), says: "GET /b answered 401"},
		"a wrong port":               {answer: loadWhen(all(1), loadAnswer{status: 503, message: loadRefused}), says: "refuse connections to port 8080"},
		"one path broken on both":    {spec: two, answer: loadWhen(path("/b"), failing), want: Inconclusive, says: "GET /b fails on both sides"},
		"one path hangs on both":     {spec: two, answer: loadWhen(path("/b"), loadAnswer{takes: loadForever}), want: Inconclusive},
		"mostly broken on both":      {answer: loadWhen(all(0.7), failing), want: Inconclusive, says: "no baseline"},
		"an expected status":         {spec: Spec{Load: Load{Requests: []LoadRequest{{Path: "/", Status: "404"}}}}, answer: loadWhen(all(1), loadAnswer{status: 404}), want: Pass},
		"a new path":                 {spec: Spec{Load: two.Load, Margin: "2%"}, answer: loadWhen(func(c loadCall) bool { return !c.canary && c.path == "/b" }, loadAnswer{status: 404}), want: Pass},
		"a new path is no excuse":    {spec: two, answer: loadWhen(func(c loadCall) bool { return !c.canary && c.path == "/b" }, loadAnswer{status: 404}, loadWhen(canary(0.1), failing)), want: Inconclusive},
		"a dead pod is no excuse":    {answer: loadWhen(func(c loadCall) bool { return c.pod == "a" }, loadAnswer{status: 503, message: loadRefused}, loadWhen(canary(0.1), failing)), want: Inconclusive},
		"throttled":                  {answer: loadWhen(all(0.15), throttled), want: Pass},
		"throttled, with errors":     {answer: loadWhen(all(0.5), throttled, loadWhen(canary(0.03), failing)), want: Fail},
		"stable's tunnel is broken":  {answer: loadWhen(func(c loadCall) bool { return c.pod == "a" }, loadAnswer{status: 503, message: loadTunnel}, loadWhen(canary(0.05), failing)), want: Fail},
		"canary's tunnel is broken":  {answer: loadWhen(canary(1), loadAnswer{status: 503, message: loadTunnel}), want: Inconclusive, says: "No agent available"},
		"errors like the server's":   {answer: loadWhen(canary(0.05), loadAnswer{status: 500, message: "etcd is down"}, loadWhen(all(0.15), throttled)), want: Inconclusive, says: "may hide failures"},
		"canary's are throttled":     {answer: loadWhen(canary(0.5), loadAnswer{status: 429, text: "Too many requests, please try again later.\n"}), spec: Spec{Load: Load{Rate: 5}}, want: Inconclusive},
		"the app throttles":          {answer: loadWhen(canary(0.5), loadAnswer{status: 429, text: "Slow down."}), want: Fail, says: "answered 429"},
		"a balancer's errors":        {answer: loadWhen(all(0.15), loadAnswer{status: 502, foreign: true}), want: Pass},
		"a login page":               {answer: loadWhen(all(1), loadAnswer{foreign: true}), want: Inconclusive, says: "in front of the API server answered 200"},
		"lost connections":           {answer: loadWhen(all(0.15), loadAnswer{broken: true}), want: Pass},
		"the API server stalls":      {way: stall, want: Pass},
		"alone":                      {ready: alone, want: Pass},
		"alone, through a stall":     {ready: alone, way: stall, spec: Spec{Limit: "0.5%"}, want: Inconclusive, says: "API server stopped answering"},
		"alone, with errors":         {ready: alone, answer: loadWhen(canary(0.2), failing), spec: Spec{WarmUp: new(time.Duration(0))}, want: Fail, says: "limit of 5%"},
		"too few requests":           {spec: Spec{Load: Load{Rate: 2}}, want: Inconclusive, says: "which shows at most 2.8% errors with 95% confidence"},
		"pods come and go": {
			ready: func(at time.Duration) (canary, stable []string) {
				if at < 42*sec {
					return []string{"new", "new2"}, []string{"a", "b"}
				}
				return []string{"new"}, []string{"b", "c"}
			},
			answer: loadWhen(func(c loadCall) bool { return (c.pod == "a" || c.pod == "new2") && c.at > 41900*ms }, loadAnswer{status: 503}), want: Pass,
		},
		"a pod that joins is bad": {
			ready: func(at time.Duration) (canary, stable []string) {
				return []string{"new", "new2"}[:1+min(int(at/(60*sec)), 1)], []string{"a"}
			},
			answer: loadWhen(func(c loadCall) bool { return c.pod == "new2" }, failing), want: Fail,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &loadCluster{answer: tc.answer, way: tc.way, ready: tc.ready}
				got, err := c.run(t, tc.spec)
				if err != nil {
					got.Message = err.Error()
				}
				if got.Verdict != tc.want || !strings.Contains(got.Message, tc.says) || tc.want == "" && fault.Of(err) != fault.Invalid {
					t.Errorf("got %q after %s: %s\nwant %q with %q", got.Verdict, time.Since(c.start), got.Message, tc.want, tc.says)
				}
				if text := fmt.Sprint(got.Message, got.Findings); strings.Contains(text, "hunter22") || strings.Contains(text, "swordfish") {
					t.Errorf("the query or an answer is quoted: %s", text)
				}
			})
		})
	}
}

func TestALoadIsBoundedAndEqualOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &loadCluster{ready: func(time.Duration) (canary, stable []string) { return []string{"new", "new2"}, []string{"a", "b", "c"} }}
		got, err := c.run(t, Spec{Load: Load{Rate: 50, Writes: true, Requests: []LoadRequest{{Path: "/a"}, {Method: "put", Path: "/b", Body: "x"}}}})
		took, sent := time.Since(c.start), len(c.sent)
		time.Sleep(time.Minute)
		if most := 2 * (int(50*took.Seconds()) + 1); err != nil || got.Verdict != Pass || sent > most || len(c.sent) != sent {
			t.Fatalf("%s, %v: %d requests in %s, and %d afterwards", got.Message, err, sent, took, len(c.sent)-sent)
		}
		count := map[string]int{}
		for _, request := range c.sent {
			count[request]++
		}
		for _, request := range []string{"GET %s/a", "PUT %s/b"} {
			of := func(pod string) int { return count[fmt.Sprintf(request, pod)] }
			if of("new")+of("new2") != of("a")+of("b")+of("c") || min(of("new"), of("new2"), of("a"), of("b"), of("c")) < sent/20 {
				t.Errorf("the pods got %v", count)
			}
		}
	})
}

func TestATrialOfALoadNeverWrites(t *testing.T) {
	c := &loadCluster{dice: map[string]*rand.Rand{}, answer: loadWhen(func(c loadCall) bool { return c.path == "/typo" }, loadAnswer{status: 404})}
	s, _, _ := c.Observe(t.Context())
	doubts, err := TryLoads(t.Context(), c.api, []Spec{{Load: Load{Writes: true, Requests: []LoadRequest{{Method: "POST", Path: "/a"}, {Path: "/b"}, {Path: "/typo"}}}}}, s)
	if got := fmt.Sprint(c.sent); err != nil || got != "[GET a/b GET a/typo]" || len(doubts) != 1 || !strings.Contains(doubts[0], "answered 404") {
		t.Errorf("sent %s, and got %q, %v", got, doubts, err)
	}
}

func TestEstimatesAreNearTheTimeThatARunTakes(t *testing.T) {
	sched := Schedule{Duration: window, MinDuration: 30 * sec, Interval: 5 * sec}
	synctest.Test(t, func(t *testing.T) {
		c, spec := &loadCluster{}, Spec{Load: Load{Rate: 50, Requests: []LoadRequest{{Path: "/"}}}}
		got, err := Estimates(t.Context(), c.api, []Spec{spec}, Subject{}, 0, sched)
		outcome, _ := c.run(t, spec)
		if err != nil || len(got) != 1 || got[0].TooLong || !strings.Contains(got[0].Text, "about 70 seconds") || !strings.Contains(outcome.Message, "after 1m10s") {
			t.Errorf("got %v, %v for a run that ended with %s", got, err, outcome.Message)
		}
		// The four stable pods have 160 requests a second.
		s := &site{start: time.Now()}
		subject, _, _ := s.Observe(t.Context())
		api := func() (*url.URL, http.RoundTripper, error) {
			return &url.URL{Scheme: "http", Host: "cluster.test", Path: "/"}, s, nil
		}
		specs := []Spec{{Prometheus: "service/monitoring/prometheus:9090", Requests: "requests", Errors: "errors"}}
		for share, want := range map[float64]string{0.25: "seconds to pass, at 40 requests a second", 0.0125: "minutes to pass, at 2 requests a second"} {
			got, err := Estimates(t.Context(), api, specs, subject, share, sched)
			if err != nil || len(got) != 1 || !strings.Contains(got[0].Text, want) || got[0].TooLong != (share < 0.1) {
				t.Errorf("for a share of %g, got %v, %v", share, got, err)
			}
		}
	})
}
