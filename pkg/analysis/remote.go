package analysis

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/sources"
)

const defaultBucket = time.Minute

// plainValue means the same in any query language, in quotes or not.
var plainValue = regexp.MustCompile(`^\w([\w./-]*\w)?$`)

// remote is the source that --source names: a hosted service, or a JSON endpoint.
type remote struct {
	buckets
	// reader prepares one query. sided rewrites the texts that may name a side.
	reader func(q metrics.Query, sided func(string) string) (reader, error)
	// most is how many buckets one request can ask about. It is 0 if the source knows only the present.
	most int
	// defaults reports whether a query gets a zero for what the source does not find.
	defaults func(metrics.Query) bool
	// sparse is true if the source leaves out a count of zero.
	sparse bool
}

// reader asks one query about a time, for points that are at most step apart.
type reader func(ctx context.Context, s Subject, from, to time.Time, step time.Duration) (metrics.Result, error)

// sides prepares a query for the new and for the stable pods.
func (r remote) sides(q metrics.Query, spec Spec) (both [2]reader, err error) {
	for side := range both {
		if both[side], err = r.reader(q, sideOf(spec, side)); err != nil {
			break
		}
	}
	return both, err
}

// buckets divide time on the clock's own marks, where the services put their points.
type buckets struct{ size, delay time.Duration }

// first is the start of the first bucket that has nothing from before since.
func (b buckets) first(since time.Time) time.Time { return since.Add(b.size - 1).Truncate(b.size) }

// closed is the end of the last bucket that the service has all of.
func (b buckets) closed(now time.Time) time.Time { return now.Add(-b.delay).Truncate(b.size) }

// retry is how long to leave a service alone that had no answer.
func (b buckets) retry() time.Duration { return min(b.size/2, 30*time.Second) }

func isURL(source string) bool { return strings.Contains(source, "://") }

func openRemote(spec Spec) (r remote, err error) {
	r.size = cmp.Or(spec.SourceBucket, defaultBucket)
	if r.size < time.Second || r.size%time.Second != 0 || time.Hour%r.size != 0 {
		return r, fault.Invalid.Errorf("--source-bucket is %s\nGive whole seconds that divide an hour, such as 30s or 5m.", r.size)
	}
	if isURL(spec.Source) {
		r, err = openEndpoint(spec, r.size)
	} else {
		r, err = openHosted(spec, r.size)
	}
	if r.delay = *cmp.Or(spec.SourceDelay, &r.delay); r.delay < 0 {
		return r, fault.Invalid.Errorf("--source-delay is %s\nGive a time of zero or more.", r.delay)
	}
	return r, err
}

func openHosted(spec Spec, bucket time.Duration) (remote, error) {
	name, address, _ := strings.Cut(spec.Source, "/")
	all := sources.All()
	i := slices.IndexFunc(all, func(b metrics.Backend) bool { return b.Name == name && b.Delay > 0 })
	if i < 0 {
		return remote{}, fault.Invalid.Errorf("--source is not a source of metrics\nGive datadog/SITE, newrelic/ACCOUNT, cloudwatch/REGION, or the URL of a JSON endpoint.")
	}
	backend := all[i]
	source, err := backend.Open(metrics.Config{Flag: "--source", Address: address})
	const most = 30
	r := remote{buckets: buckets{bucket, backend.Delay}, most: most, sparse: true}
	r.defaults = func(q metrics.Query) bool { return q.Use == metrics.Counts || backend.Defaults(q.Text) }
	r.reader = func(q metrics.Query, sided func(string) string) (reader, error) {
		q.Text, q.Bucket = sided(q.Text), bucket
		text, err := hostedTemplate(backend, q)
		return func(ctx context.Context, s Subject, from, to time.Time, step time.Duration) (_ metrics.Result, err error) {
			asked := q
			if asked.Text, err = text.render(s.plainPlaceholders(backend.List)); err != nil {
				return metrics.Result{}, err
			}
			asked.From, asked.To, asked.Bucket = from, to, step
			return source.Query(ctx, asked)
		}, err
	}
	return r, err
}

func hostedTemplate(backend metrics.Backend, q metrics.Query) (template, error) {
	if strings.TrimSpace(q.Text) == "" {
		return template{}, fault.Invalid.Errorf("%s is blank\nGive a query.", q.Flag)
	}
	t, err := parseTemplate(q.Flag, q.Text)
	for i, s := range t.slots {
		if isPodList(s.name) && backend.List == nil {
			return t, fault.Invalid.Errorf("%s uses <<.%s>>, but %s takes no list of names\nUse <<.CanaryRevision>> or <<.CanaryService>>.", q.Flag, s.name, backend.Name)
		}
		t.slots[i].escape = func(v string) (string, bool) { return v, isPodList(s.name) || plainValue.MatchString(v) }
	}
	if t.remedy = "Write the value out."; err == nil {
		err = backend.Check(q)
	}
	return t, err
}

// plainPlaceholders has the pods as lists, and not as regular expressions. With no pods, a list has a name that none has.
func (s Subject) plainPlaceholders(list func([]string) string) map[string]string {
	values := s.placeholders()
	for name, pods := range map[string][]string{"CanaryPods": s.CanaryPods, "StablePods": s.StablePods} {
		if len(pods) == 0 {
			pods = []string{"no_pods"}
		}
		if list != nil {
			values[name] = list(pods)
		}
	}
	return values
}

func commaList(names []string) string { return strings.Join(names, ",") }

// remoteChecks returns the comparison and the threshold of a --source.
func remoteChecks(spec Spec) (checks Checks, err error) {
	source, err := openRemote(spec)
	if err != nil {
		return nil, err
	}
	if spec.Requests != "" {
		check, err := newBucketComparison(source, spec)
		if err != nil {
			return nil, err
		}
		checks = append(checks, check)
	}
	if !spec.judges() {
		return checks, nil
	}
	check, err := newRemoteThreshold(source, spec)
	return append(checks, check), err
}

// FirstData is the longest that it can take a --source to have data of a verification. It is zero for other checks.
func FirstData(spec Spec) time.Duration {
	source, err := openRemote(spec)
	switch {
	case spec.Source == "" || err != nil:
		return 0
	case source.most == 0:
		return source.delay
	}
	return source.delay + 2*source.size
}
