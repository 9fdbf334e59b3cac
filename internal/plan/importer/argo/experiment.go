package argo

import (
	"slices"

	"github.com/canary-step/canary-step/internal/plan/importer/translate"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// runExperiment lets the release's two sides stand in for an experiment's pods.
func runExperiment(c *canary, doc yamldoc.Doc) {
	c.Only(doc, "templates duration analyses dryRun analysisRunMetadata scaleDownDelaySeconds")
	c.Notef(doc, "the experiment starts no pods of its own: the new pods stand in for its canary, and the stable ones for its baseline")
	hashes, weight := map[string]string{}, 0
	for _, template := range c.List(c.Need(doc, "templates")) {
		c.Only(template, "name specRef replicas metadata selector weight service")
		switch name := c.Text(template.Get("name")); c.Text(template.Get("specRef")) {
		case "canary":
			hashes[name], weight = translate.CanaryRevision, weight+c.percent(template.Get("weight"))
		case "stable":
			hashes[name] = translate.StableRevision
		default:
			c.Failf(template, "specRef is neither canary nor stable\nGive one of them.")
		}
		for _, key := range []string{"metadata", "selector", "service"} {
			if template.Get(key).Given() && doc.Get("analyses").Given() {
				c.Failf(template.Get(key), "the experiment's pods cannot have this, and its analyses may select them by it\nRemove it, and select them by podTemplateHash.")
			}
			c.Notef(template.Get(key), "this is left out")
		}
	}
	if weight > 0 {
		c.setWeight(doc, min(c.weight+weight, 100))
		c.Notef(doc, "the weight stays at %d%% after the experiment", c.weight)
		c.apply()
	} else if !c.routed && len(c.steps) == 0 { // The Service selects an experiment's pods.
		c.most.Pods = 1
		c.move(translate.Step{Replicas: translate.Amount{Pods: 1}})
	}
	c.start(doc)

	var metrics []metric
	duration, required := c.Duration(doc.Get("duration")), false
	for _, ref := range c.List(doc.Get("analyses")) {
		c.Only(ref, "name templateName clusterScope args requiredForCompletion")
		required = required || c.On(ref.Get("requiredForCompletion"))
		run := newRun(c.rollout, ref.Get("args"), doc.Get("dryRun"), hashes)
		run.lasts, run.endless = duration, true
		metrics = slices.Concat(metrics, run.metrics([]yamldoc.Doc{ref}))
	}
	switch c.verify(metrics); {
	case duration == 0 && !required: // It runs until someone ends it.
		c.approve(metrics...)
	case len(metrics) == 0:
		c.pause(duration)
	}
}
