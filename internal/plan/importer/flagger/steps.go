package flagger

import (
	"cmp"
	"slices"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/route"
)

// addSteps writes out the analysis as a canary release, an A/B test or a blue-green one, with the webhooks in their places.
func addSteps(c *canary) {
	const usualIterations = 10
	hooks, matches := readWebhooks(c), readMatches(c)
	iterations := c.Int(c.analysis.Get("iterations"), 0, translate.Count)
	if c.provider == "kubernetes" {
		c.Notef(c.analysis.Get("match"), "this is left out: as in Flagger, the provider kubernetes routes nothing")
		matches, iterations = nil, cmp.Or(iterations, usualIterations)
	}
	if c.On(c.analysis.Get("mirror")) {
		c.Notef(c.analysis.Get("mirror"), "this is left out, so the new pods get no copies of requests: a plan has no mirror step")
	}
	all := translate.Amount{Percent: 100}
	if c.daemonSet { // Its new pods replace stable ones.
		all = translate.Amount{Pods: 1}
	}
	var steps []translate.Step
	if iterations > 0 {
		steps = []translate.Step{{Replicas: all, Match: matches, Verify: true}}
	} else {
		if len(matches) > 0 {
			c.Failf(c.analysis.Get("match"), "a weight within a match cannot be carried over\nGive the Canary iterations, or remove the match.")
		}
		for _, weight := range readWeights(c) {
			steps = append(steps, translate.Step{Weight: weight, Verify: true, Approve: hooks.confirmIncrease})
		}
		c.plan.Sticky = c.analysis.Get("sessionAffinity").Given()
		c.Notef(c.analysis.Get("sessionAffinity"), "the cookie is canary-step's own")
	}
	checks := slices.Concat(hooks.during, readMetrics(c))
	if c.Err != nil {
		return
	}
	if len(checks) > 0 && c.threshold > 1 {
		c.Notef(c.analysis.Get("threshold"), "failures are counted for each check and step, and not over the whole release")
	}
	c.plan.Verify = translate.Schedule(checks, translate.Times(max(iterations, 1), c.interval), c.interval, translate.Times(c.threshold, c.interval))
	steps[len(steps)-1].Approve = hooks.confirmPromotion
	if iterations > 0 && len(matches) == 0 && c.provider != "kubernetes" && !c.daemonSet {
		steps = append(steps, translate.Step{Weight: 100})
	}
	c.plan.Steps = append(firstSteps(c, hooks, iterations == 0), steps...)
	for i := range c.plan.Steps {
		if s := &c.plan.Steps[i]; i == 0 || !s.Replicas.IsZero() && len(s.Match) == 0 { // With no route, a weight would otherwise go by the number of pods.
			s.Traffic = translate.Isolate
		}
	}
}

// firstSteps are the gates that come before any traffic.
func firstSteps(c *canary, hooks webhooks, weighted bool) (steps []translate.Step) {
	one := translate.Amount{Pods: 1}
	if hooks.confirmRollout {
		steps = append(steps, translate.Step{Replicas: one, Approve: true})
	}
	before := translate.Step{Replicas: one, Approve: hooks.confirmIncrease && weighted}
	if len(hooks.before) > 0 {
		before.Verify = translate.Schedule(hooks.before, 0, c.interval, translate.Times(c.threshold, c.interval+hooks.longest))
	}
	if before.Approve || before.Verify != nil {
		steps = append(steps, before)
	}
	return steps
}

// readWeights goes past maxWeight where the steps do not meet it, as Flagger does.
func readWeights(c *canary) (weights []int) {
	step, most := c.Int(c.analysis.Get("stepWeight"), 0, 100), cmp.Or(c.Int(c.analysis.Get("maxWeight"), 0, 100), 100)
	for _, item := range c.List(c.analysis.Get("stepWeights")) {
		if weights = append(weights, c.Int(item, 1, 100)); !slices.IsSorted(weights) {
			c.Failf(item, "the weight falls, and a plan's weights only rise\nPut them in rising order.")
		}
	}
	if step > 0 && len(weights) > 0 {
		most, weights = weights[len(weights)-1], nil
	}
	for weight := 0; step > 0 && weight < most; {
		weight = min(weight+step, 100)
		weights = append(weights, weight)
	}
	if len(weights) == 0 {
		c.Failf(c.analysis, "the analysis has no steps\nGive it stepWeight, stepWeights or iterations.")
	}
	return slices.Compact(weights)
}

func readMatches(c *canary) (matches []translate.Match) {
	for _, doc := range c.List(c.analysis.Get("match")) {
		var match translate.Match
		for _, key := range doc.Keys() {
			if !slices.Contains([]string{"name", "headers", "queryParams", "method"}, key) {
				c.Failf(doc.Get(key), "this condition cannot be carried over, and without it other requests would reach the new pods\nMatch by header, query parameter or method.")
			}
		}
		for _, name := range doc.Get("headers").Keys() {
			if test := doc.Get("headers").Get(name); c.provider == "nginx" && name == "cookie" { // Flagger's spelling of canary-by-cookie.
				match.Add(c.Reader, test, route.Cookie, exact(c, test), "always")
			} else {
				match.AddHeader(c.Reader, name, test)
			}
		}
		for _, name := range doc.Get("queryParams").Keys() {
			match.Add(c.Reader, doc.Get("queryParams").Get(name), route.QueryParam, name, exact(c, doc.Get("queryParams").Get(name)))
		}
		if method := doc.Get("method"); method.Given() {
			match.Method = exact(c, method)
		}
		if len(match.Headers)+len(match.HeaderRegex)+len(match.Cookies)+len(match.QueryParams)+len(match.Method) == 0 {
			c.Failf(doc, "the match has no condition\nGive headers, queryParams or method.")
		}
		matches = append(matches, match)
	}
	return matches
}

func exact(c *canary, test yamldoc.Doc) string {
	if !slices.Equal(test.Keys(), []string{"exact"}) {
		c.Failf(test, "only an exact value can be carried over here\nUse exact, or match by a header.")
	}
	return c.Verbatim(test.Get("exact"))
}
