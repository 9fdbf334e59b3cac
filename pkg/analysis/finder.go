package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
)

const (
	// searchedPods is how many pods of a side show what the app counts.
	searchedPods = 5
	// A pod that has had no request has no series of them. That is believed after shortestSearch if the pod has been
	// scraped three times since, and otherwise after longestSearch.
	shortestSearch = 10 * time.Second
	longestSearch  = 90 * time.Second
)

// finder chooses what to compare for a spec that names only a Prometheus. Its comparisons share it.
type finder struct {
	source *store

	mu     sync.Mutex
	spec   Spec
	chosen *candidate
}

// notYet is a metrics.TransientError for pods that may still get their first series.
type notYet struct{ metrics.TransientError }

func (e notYet) Unwrap() error { return e.TransientError }

// Searching reports whether a check that has to find its metrics sees none yet, although Prometheus answers. The caller
// may ask again until it does not, with the same s.Since, and so have a refusal before the run begins.
func (c Checks) Searching(ctx context.Context, s Subject) (bool, error) {
	for _, check := range c.scraped() {
		err := check.feed.find(ctx, s)
		if _, waits := errors.AsType[notYet](err); waits {
			return true, nil
		} else if err != nil && !metrics.IsTransient(err) {
			return false, err
		}
	}
	return false, nil
}

// find gives the feed its metric, if it has none.
func (f *feed) find(ctx context.Context, s Subject) error {
	if f.metric != nil {
		return nil
	}
	chosen, spec, err := f.finder.choose(ctx, s)
	if err != nil {
		return err
	}
	metric, err := f.build(chosen.in(spec))
	if err == nil {
		f.metric, f.split.podLabel = metric, cmp.Or(spec.PodLabel, f.split.podLabel)
		f.found = fmt.Sprintf("found the %s metrics, and compares as with %s", chosen.name, chosen.flags(spec))
	}
	return err
}

func (f *finder) choose(ctx context.Context, s Subject) (candidate, Spec, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.chosen != nil {
		return *f.chosen, f.spec, nil
	}
	found, spec, err := f.search(ctx, s, usualNames(), usualCandidates)
	switch {
	case err != nil:
	case len(found) == 1:
		f.chosen, f.spec = &found[0], spec
		return found[0], spec, nil
	case len(found) > 1:
		err = fault.Invalid.Errorf("the pods have several kinds of request metrics\nAdd the flags of one:%s", listCandidates(found, spec))
	default:
		// The first series may have come since the search, and errNone would take them for others or miss them.
		if err = f.errNone(ctx, s); fault.Of(err) == fault.Invalid {
			if late, _, _ := f.search(ctx, s, usualNames(), usualCandidates); len(late) > 0 { // If that fails, the refusal stands.
				err = notYet{metrics.TransientError("the pods' first request series have only just come")}
			}
		}
	}
	return candidate{}, spec, err
}

// search asks the stable pods first, so that the choice is the same before the release and during it. The spec that it
// returns has the pod label under which it found the candidates.
func (f *finder) search(ctx context.Context, s Subject, names string, pick func(labelSets) []candidate) ([]candidate, Spec, error) {
	labels := []string{f.spec.PodLabel}
	if f.spec.PodLabel == "" {
		labels = append(labels, "kubernetes_pod_name", "k8s_pod_name", "k8s.pod.name")
	}
	for i, label := range labels {
		for _, pods := range [][]string{s.StablePods, s.CanaryPods} {
			matchers := ofPods(cmp.Or(label, "pod"), pods[:min(len(pods), searchedPods)], s.Namespace, selector{})
			sets, err := f.source.Labels(ctx, series("", append(matchers, "__name__=~"+strconv.Quote(names))...))
			if err != nil && (i == 0 || labelName.MatchString(label)) { // Prometheus 2 has no quoted names.
				return nil, f.spec, err
			}
			if found := pick(sets); len(found) > 0 {
				spec := f.spec
				spec.PodLabel = label
				return found, spec, nil
			}
		}
	}
	return nil, f.spec, nil
}

// errNone is a refusal, unless the pods may yet get their first series.
func (f *finder) errNone(ctx context.Context, s Subject) error {
	const none = "the pods have none of the usual request metrics (OpenTelemetry, Spring, promhttp, gRPC, Istio)"
	others, spec, err := f.search(ctx, s, otherNames, otherCandidates)
	if err != nil {
		return err
	} else if len(others) > 0 {
		return fault.Invalid.Errorf("%s\nAdd the flags for one that they have:%s", none, listCandidates(others, spec))
	}
	podLabel, waited := cmp.Or(f.spec.PodLabel, "pod"), time.Since(s.Since)
	pods := slices.Concat(s.StablePods[:min(len(s.StablePods), searchedPods)], s.CanaryPods[:min(len(s.CanaryPods), searchedPods)])
	matchers := ofPods(podLabel, pods, s.Namespace, selector{})
	clock, err := f.source.Clock(ctx)
	if err != nil {
		return err
	}
	scrapes, err := f.source.raw(ctx, "--prometheus", series("up", matchers...), podLabel, time.Now().Add(clock.Offset), 2*longestPeriod)
	if err != nil {
		return err
	}
	why, believed := "Prometheus scrapes no target with their names in the label "+podLabel+": check its ServiceMonitor or scrape job, and --pod-label", false
	for _, up := range scrapes {
		n := len(up.samples)
		believed = believed || n >= 3 && up.samples[n-3].at.After(s.Since.Add(clock.Offset)) && waited >= shortestSearch
		why = "check that they get requests, or name their metrics with --requests and --errors"
		if up.samples[n-1].value == 0 {
			why = "Prometheus cannot scrape pod " + listed([]string{up.owner}) + ": see its targets page"
			break
		}
	}
	if !s.trial && (believed || waited >= longestSearch || !time.Now().Before(s.Until)) {
		return fault.Invalid.Errorf("%s\n%s", none, fault.Sentence(why))
	}
	return notYet{metrics.TransientError(strings.Replace(none, "have none", "so far have none", 1) + ": " + why)}
}
