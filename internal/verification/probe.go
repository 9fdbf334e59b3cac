package verification

import (
	"context"
	"net/http"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/network"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/rollout"
	"github.com/canary-step/canary-step/internal/sample"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

// Prober sends the requests that show one traffic.
type Prober struct {
	get     analysis.Getter
	mark    string
	traffic route.Traffic
	cases   []sample.Case
}

// Probe is steps.Probe.
type Probe struct {
	URL, Host    string
	Headers      []string
	CanaryAnswer string
}

// NewProber returns nil if no probe is given.
func NewProber(p Probe, traffic route.Traffic) (*Prober, error) {
	if p.URL == "" && p.Host == "" && len(p.Headers) == 0 && p.CanaryAnswer == "" {
		return nil, nil
	}
	if p.URL == "" || traffic.Mirror > 0 {
		return nil, fault.Invalid.Errorf("a probe needs --probe-url, and a weight or a match to show\nAdd the URL, or leave out the probe's flags.")
	}
	out := &Prober{mark: p.CanaryAnswer, traffic: traffic}
	var err error
	if out.get, err = analysis.NewGetter(p.URL, p.Host, p.Headers); err == nil && len(traffic.Matches) > 0 {
		out.cases, err = sample.Cases(traffic.Matches)
	}
	return out, err
}

// ask sends n requests, and counts who answered them.
func (p *Prober) ask(ctx context.Context, snap *reconcile.Snapshot, n int, edit func(*http.Request)) (sample.Tally, error) {
	set := func(pods workload.Pods) map[string]bool {
		named := map[string]bool{}
		for _, name := range pods.Names() {
			named[name] = true
		}
		return named
	}
	if _, err := network.Routes(ctx, snap); err != nil { // The subject names the Service that they point at.
		return sample.Tally{}, err
	}
	teller, subject := sample.Teller{Mark: p.mark, NewPods: set(snap.New), StablePods: set(snap.Stable)}, SubjectOf(snap)
	return sample.Count(n, func() (sample.Side, error) {
		status, text, err := p.get(ctx, subject, edit)
		return teller.Side(status, text), err
	})
}

// longestPause is the most time between two rounds of requests.
const longestPause = 15 * time.Second

// fewRequests is enough to tell whether all of a kind go one way.
const fewRequests = 20

// Validate checks, before any write, that the URL answers and that its answers tell the sides apart.
func (p *Prober) Validate(ctx context.Context, snap *reconcile.Snapshot) error {
	if p == nil {
		return nil
	}
	tally, err := p.ask(ctx, snap, fewRequests, func(*http.Request) {})
	switch untouched := snap.Release.Isolated && !snap.Release.Routed; {
	case err != nil:
		return err
	case tally[sample.Unknown] == fewRequests && p.mark == "":
		return fault.Invalid.Errorf("no answer to --probe-url names its pod, so the sides cannot be told apart\nCheck the URL and --probe-host, " +
			"or add --canary-answer with a text that only the new pods answer with.")
	case tally[sample.Unknown] == fewRequests:
		return fault.Invalid.Errorf("every answer to --probe-url is an error\nCheck the URL and --probe-host.")
	case untouched && tally[sample.Stable] == 0 && p.mark != "":
		return fault.Invalid.Errorf("the stable pods' answers have the text of --canary-answer too\nGive one that only the new pods answer with.")
	}
	return nil
}

// Shown is the reconciler that holds once requests show the traffic, rather than that before it.
func (p *Prober) Shown(before route.Traffic) reconcile.Reconciler {
	if p.traffic.IsZero() {
		old, _ := sample.Cases(before.Matches) // A match that cannot be probed is not.
		for _, c := range old {
			p.cases = append(p.cases, sample.Case{Name: c.Name, Edit: c.Edit, Want: sample.Stable})
		}
	}
	var waiting kube.Move
	pause := 200 * time.Millisecond
	return func(ctx context.Context, snap *reconcile.Snapshot) (kube.Move, error) {
		if snap.DryRun || time.Now().Before(waiting.Until) {
			return waiting, nil
		}
		if err := rollout.ErrShifted(snap, p.traffic); err != nil {
			return kube.Move{}, err
		}
		problem := p.problem(ctx, snap, before.Weight)
		if problem == "" {
			return kube.Move{}, nil
		}
		if ctx.Err() != nil && !waiting.Done() {
			return waiting, nil // The last whole round says more than one that was cut short.
		}
		// These are requests to production, so they come less and less often.
		pause = min(pause*3/2, longestPause)
		waiting = kube.Move{Waiting: "requests do not show the change yet: " + problem, Until: time.Now().Add(pause)}
		return waiting, nil
	}
}

func (p *Prober) problem(ctx context.Context, snap *reconcile.Snapshot, before int) string {
	unmatched, both := func(*http.Request) {}, p.traffic.Weight > 0 && len(p.traffic.Matches) > 0
	weighed := len(p.traffic.Matches) == 0
	for _, c := range p.cases {
		if both && c.Want == sample.Stable {
			unmatched, weighed = c.Edit, true // Beside a match, the weight decides on the other requests.
		} else if tally, err := p.ask(ctx, snap, fewRequests, c.Edit); err != nil {
			return err.Error()
		} else if !tally.Only(c.Want) {
			return "to " + c.Name + ", " + tally.String()
		}
	}
	if !weighed {
		return ""
	}
	if tally, err := p.ask(ctx, snap, sample.Size, unmatched); err != nil {
		return err.Error()
	} else if !tally.Shows(p.traffic.Weight, before) {
		return tally.String()
	}
	return ""
}
