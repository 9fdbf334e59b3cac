package analysis

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
)

func TestMain(m *testing.M) { hostedtest.Main(m) }

// hostedStart is when each run begins: 25s into a minute of synctest's clock.
var hostedStart = time.Date(2000, 1, 1, 0, 0, 25, 0, time.UTC)

// hostedSpecs ask each service for the requests and the errors of a side.
func hostedSpecs(server string) map[string]Spec {
	queries := func(name, form string) Spec {
		return Spec{Source: hostedtest.Sources()[name], Requests: strings.ReplaceAll(form, "WHAT", "requests"), Errors: strings.ReplaceAll(form, "WHAT", "errors")}
	}
	return map[string]Spec{
		"datadog":    queries("datadog", "sum:WHAT{pod_name IN (<<.CanaryPods>>)}.as_count()"),
		"newrelic":   queries("newrelic", "SELECT count(*) FROM WHAT WHERE podName IN (<<.CanaryPods>>)"),
		"cloudwatch": queries("cloudwatch", "SELECT SUM(WHAT) FROM web WHERE revision = '<<.CanaryRevision>>'"),
		"endpoint":   {Source: server + "/counts?of=<<.Series>>&from=<<.From>>&to=<<.To>>", Requests: "result.requests", Errors: "result.errors"},
	}
}

// hostedRun is a run against the stand-ins. It fails the test if they are asked about a time that is too new.
type hostedRun struct {
	*testing.T
	server    *hostedtest.Server
	spec      Spec
	delay     time.Duration
	sched     Schedule
	down      [2]time.Duration
	now       atomic.Int64
	questions []hostedtest.Question
	// searches counts the questions about the last day, which are not among the others.
	searches int
}

func (r *hostedRun) Observe(context.Context) (Subject, []Finding, error) {
	since := time.Since(hostedStart)
	r.now.Store(int64(since))
	r.server.SetDown(since >= r.down[0] && since < r.down[1])
	return Subject{
		CanaryPods: []string{"canary-1", "canary-2"}, StablePods: []string{"stable-1"}, CanaryRevision: "canary", StableRevision: "stable",
		Since: hostedStart, Until: hostedStart.Add(r.sched.Duration), Shortest: r.sched.MinDuration,
	}, nil, nil
}

func (r *hostedRun) Wait(ctx context.Context, d time.Duration) error { return sleep(ctx, d) }

// run begins after a while, as a rerun does.
func (r *hostedRun) run(after time.Duration) (outcome Outcome) {
	synctest.Test(r.T, func(t *testing.T) {
		time.Sleep(time.Until(hostedStart.Add(after)))
		checks, err := NewChecks(nil, r.spec)
		if r.sched.Began = hostedStart; err == nil {
			outcome, err = checks.Run(t.Context(), r.sched, r, func(time.Duration, []Finding) {
				for _, q := range r.server.Asked() {
					if q.To.Sub(q.From) < lookBack {
						r.questions = append(r.questions, q)
					} else {
						r.searches++
					}
					if q.To.After(time.Now().Add(-r.delay)) {
						t.Errorf("at %s it asks up to %s", time.Now(), q.To)
					}
				}
			})
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	return outcome
}

func (r *hostedRun) want(verdict Verdict, says string) Outcome {
	r.Helper()
	got := r.run(0)
	if got.Verdict != verdict || !strings.Contains(got.Message, says) {
		r.Errorf("got %s: %s; want %s: %s", got.Verdict, got.Message, verdict, says)
	}
	return got
}

// hostedData gives the requests or errors of one second. at is since the start, and now is the time of the question.
type hostedData func(canary, errors bool, at, now time.Duration) (float64, bool)

func forHosted(t *testing.T, data hostedData, test func(r *hostedRun)) {
	for name, delay := range map[string]time.Duration{"datadog": 2 * time.Minute, "newrelic": time.Minute, "cloudwatch": 3 * time.Minute, "endpoint": 0} {
		t.Run(name, func(t *testing.T) {
			r := &hostedRun{T: t, delay: delay, sched: Schedule{Duration: 10 * time.Minute, MinDuration: 30 * sec, Interval: 5 * sec}}
			r.server = hostedtest.Start(t, 20*sec, func(query string, at time.Time) (float64, bool) {
				return data(!strings.Contains(query, "stable"), strings.Contains(query, "errors"), at.Sub(hostedStart), time.Duration(r.now.Load()))
			})
			hostedtest.Setenv(t, r.server.URL)
			if r.spec = hostedSpecs(r.server.URL)[name]; name == "endpoint" {
				r.spec.CanarySeries, r.spec.StableSeries = "canary", "stable"
			}
			test(r)
		})
	}
}

// forThresholds allows no error, for the whole duration.
func forThresholds(t *testing.T, data hostedData, test func(r *hostedRun)) {
	forHosted(t, data, func(r *hostedRun) {
		r.spec = Spec{Source: strings.Replace(r.spec.Source, "<<.Series>>", "canary", 1), Query: r.spec.Errors, Max: new(0.0)}
		r.sched.MinDuration = 0
		test(r)
	})
}

// errorsAt has one error at each of the times.
func errorsAt(times ...time.Duration) hostedData {
	return func(_, _ bool, at, _ time.Duration) (float64, bool) {
		return map[bool]float64{true: 1}[slices.Contains(times, at)], true
	}
}

func TestAHostedThresholdReadsEachClosedBucketOfTheStepOnce(t *testing.T) {
	forThresholds(t, errorsAt(-sec), func(r *hostedRun) {
		r.want(Pass, "")
		next := hostedStart.Add(35 * sec)
		for _, q := range r.questions {
			if !q.From.Equal(next) || q.To.Sub(q.From) != time.Minute {
				r.Fatalf("it asks about %s to %s, and not the minute from %s", q.From, q.To, next)
			}
			next = q.To
		}
		if left := hostedStart.Add(10*time.Minute - r.delay).Sub(next); left >= time.Minute {
			r.Errorf("the last %s were not read", left)
		}
	})
}

func TestAHostedThresholdMissesNoBucketInAnOutage(t *testing.T) {
	forThresholds(t, errorsAt(100*sec), func(r *hostedRun) {
		r.down = [2]time.Duration{0, 8 * time.Minute}
		r.want(Fail, "is above the maximum 0, in the 1m0s from 00:02:00 UTC")
		if most := 2*8 + 2; len(r.questions) > most {
			r.Errorf("it asked %d times", len(r.questions))
		}
	})
}

func TestAFailedBucketCountsOnceTowardsTheLimit(t *testing.T) {
	forThresholds(t, errorsAt(40*sec, 100*sec), func(r *hostedRun) {
		r.spec.FailureLimit = 2
		r.want(Pass, "")
		r.spec.FailureLimit = 1
		r.want(Fail, "failure 2")
	})
}

func TestNoHostedDataPassesNothing(t *testing.T) {
	onlyBefore := func(_, _ bool, at, _ time.Duration) (float64, bool) { return 0, at < 0 }
	forThresholds(t, onlyBefore, func(r *hostedRun) {
		r.want(Inconclusive, "no data")
		r.spec.Max, r.spec.FailureCondition = nil, "result == 1"
		r.want(Inconclusive, "no data")
	})
	forHosted(t, onlyBefore, func(r *hostedRun) { r.want(Inconclusive, "counts nothing") })
}

func TestHostedConditionsSeeTheResultAsArgoRolloutsGivesIt(t *testing.T) {
	forThresholds(t, errorsAt(100*sec), func(r *hostedRun) {
		condition := map[byte]string{'d': "default(result, 0) < N", 'n': "result.count < N", 'c': "all(result[0].Values, {# < N})", 'h': "result < N"}[r.spec.Source[0]]
		r.spec.Max, r.spec.SuccessCondition = nil, strings.Replace(condition, "N", "2", 1)
		r.want(Pass, "")
		r.spec.SuccessCondition = strings.Replace(condition, "N", "1", 1)
		r.want(Fail, "does not meet")
	})
}

// traffic is 20 requests a second to the new pods and 80 to the stable ones, of which a share fails. Some failed
// five hours ago.
func traffic(canaryShare, stableShare float64) hostedData {
	return func(canary, errors bool, at, _ time.Duration) (float64, bool) {
		rate, share := 80.0, stableShare
		if canary {
			rate, share = 20, canaryShare
		}
		if errors && (canary || at != -5*time.Hour) {
			rate *= share
		}
		return rate, true
	}
}

func TestHostedCountsAreComparedAndCountedOnce(t *testing.T) {
	forHosted(t, traffic(0, 0), func(r *hostedRun) {
		first := r.want(Pass, "").Findings[0].Comparison
		minutes := float64(len(first.Periods))
		if first.Canary.Requests != 1200*minutes || first.Stable.Requests != 4800*minutes {
			r.Errorf("it counts %s and %s in %g minutes", first.Canary, first.Stable, minutes)
		}
		// A rerun reads the same window, and no more than the first run could have.
		again := r.run(time.Hour)
		if whole := int((10*time.Minute - r.delay - 35*sec).Minutes()); again.Verdict != Pass || len(again.Looks) != 1 || again.Findings[0].Comparison.Canary.Requests != float64(1200*whole) {
			r.Errorf("the rerun gives %s", again.Findings[0].Detail)
		}
	})
	forHosted(t, traffic(0.25, 0), func(r *hostedRun) {
		r.want(Fail, "25% of its requests failed (300 of 1200), against 0% for stable (0 of 4800)")
	})
	forHosted(t, traffic(1, 1), func(r *hostedRun) { r.want(Inconclusive, "nearly every request") })
}

func TestAHostedComparisonPassesNothingThatItHasNotSeen(t *testing.T) {
	t.Run("an outage", func(t *testing.T) {
		forHosted(t, traffic(0, 0), func(r *hostedRun) {
			r.down = [2]time.Duration{100 * sec, time.Hour}
			r.want(Inconclusive, "502")
		})
	})
	t.Run("errors that give no number", func(t *testing.T) {
		forHosted(t, func(_, errors bool, _, _ time.Duration) (float64, bool) {
			return map[bool]float64{false: 100}[errors], !errors
		}, func(r *hostedRun) {
			r.want(Inconclusive, "--errors")
			if r.spec.SourceTrustZero = true; !strings.HasPrefix(r.spec.Source, "newrelic") { // NRQL gives 0.
				r.want(Inconclusive, "--errors")
			}
		})
	})
	t.Run("an endpoint without the new pods' errors", func(t *testing.T) {
		forHosted(t, func(canary, errors bool, at, now time.Duration) (float64, bool) {
			n, _ := traffic(0, 0.001)(canary, errors, at, now)
			return n, !canary || !errors
		}, func(r *hostedRun) {
			if r.spec.Errors = strings.Replace(r.spec.Errors, "result.", "result?.", 1); r.delay == 0 {
				r.want(Inconclusive, "--errors gives no number")
			} else {
				r.want(Pass, "") // A service leaves out a count of zero.
			}
		})
	})
	t.Run("one side for both", func(t *testing.T) {
		forHosted(t, func(_, errors bool, at, now time.Duration) (float64, bool) {
			return traffic(0.25, 0)(true, errors, at, now)
		}, func(r *hostedRun) {
			r.want(Inconclusive, "very same counts")
		})
	})
	t.Run("errors that come later than the delay", func(t *testing.T) {
		forHosted(t, func(canary, errors bool, at, now time.Duration) (float64, bool) {
			return traffic(map[bool]float64{true: 0.25}[now-at > 5*time.Minute], 0)(canary, errors, at, now)
		}, func(r *hostedRun) {
			if r.sched.MinDuration = 9 * time.Minute; r.delay > 0 { // An endpoint is asked about a bucket once.
				r.want(Fail, "of its requests failed")
			}
		})
	})
}

// withDefault has a query give 0 for what the source does not find.
func withDefault(source, query string) string {
	form := map[byte]string{'d': "default_zero(Q)", 'n': "Q", 'c': "FILL(Q, 0)", 'h': "result?.errors ?? 0"}[source[0]]
	return strings.Replace(form, "Q", query, 1)
}

func TestZerosOfAQueryThatFindsNothingPassNothing(t *testing.T) {
	noErrors := func(canary, errors bool, at, now time.Duration) (float64, bool) {
		n, _ := traffic(0, 0)(canary, false, at, now)
		return map[bool]float64{false: n}[errors], !errors
	}
	forHosted(t, noErrors, func(r *hostedRun) {
		r.spec.Errors = withDefault(r.spec.Source, r.spec.Errors)
		if r.want(Inconclusive, "--errors has given nothing but 0"); r.searches != 2 {
			r.Errorf("it asked about the last day %d times", r.searches)
		}
		r.spec.SourceTrustZero = true
		r.want(Pass, "")
	})
	zeros := func(bool, bool, time.Duration, time.Duration) (float64, bool) { return 0, true }
	for want, data := range map[Verdict]hostedData{Inconclusive: zeros, Pass: traffic(0, 0)} {
		forThresholds(t, data, func(r *hostedRun) {
			if r.spec.Query = withDefault(r.spec.Source, r.spec.Query); r.delay > 0 {
				r.want(want, map[Verdict]string{Inconclusive: "--query has given nothing but 0"}[want])
			}
			r.spec.SourceTrustZero = true
			r.want(Pass, "")
		})
	}
}

func TestAPodThatIsUpdatedInPlaceLeavesTheStableSide(t *testing.T) {
	forHosted(t, traffic(0, 0.01), func(r *hostedRun) {
		ledger := only(r.T, r.spec).(bucketComparison).ledger
		for _, s := range []Subject{{CanaryPods: []string{"c"}, StablePods: []string{"a", "b"}}, {CanaryPods: []string{"b"}, StablePods: []string{"a"}}} {
			s.Since, s.Until, s.CanaryRevision, s.StableRevision = time.Now(), time.Now(), "canary", "stable"
			if err := ledger.update(r.Context(), s); err != nil {
				r.Fatal(err)
			}
		}
		if !slices.Equal(ledger.pods[canarySide], []string{"b", "c"}) || !slices.Equal(ledger.pods[stableSide], []string{"a"}) {
			r.Errorf("the sides are %q", ledger.pods)
		}
	})
}

func TestHostedQueriesAreTriedBeforeARelease(t *testing.T) {
	forHosted(t, traffic(0.25, 0.01), func(r *hostedRun) {
		threshold := Spec{Source: strings.Replace(r.spec.Source, "<<.Series>>", "stable", 1), Query: r.spec.Requests, Min: new(1.0)}
		subject, _, _ := r.Observe(r.Context())
		r.down = [2]time.Duration{}
		if doubts, err := TryQueries(r.Context(), nil, []Spec{r.spec, threshold}, subject); len(doubts) > 0 || err != nil {
			r.Errorf("got %+v, %v", doubts, err)
		}
		if asked := slices.DeleteFunc(r.server.Asked(), func(q hostedtest.Question) bool { return q.To.Sub(q.From) >= lookBack }); len(asked) != 5 {
			r.Errorf("it asked %+v", asked)
		}
		for _, variable := range []string{"DD_APP_KEY", "NEW_RELIC_API_KEY", "AWS_SECRET_ACCESS_KEY"} {
			r.Setenv(variable, "wrong")
		}
		if _, err := TryQueries(r.Context(), nil, []Spec{r.spec}, subject); r.delay > 0 && fault.Of(err) != fault.Invalid {
			r.Errorf("with a wrong key: got %v", err)
		}
	})
}

func TestAReleaseIDCannotChangeAHostedQuery(t *testing.T) {
	forThresholds(t, errorsAt(), func(r *hostedRun) {
		if r.spec.Query += " <<.Release>>"; r.delay == 0 {
			return
		}
		if _, err := TryQueries(r.Context(), nil, []Spec{r.spec}, Subject{Release: "a' OR 'b", StableRevision: "stable"}); fault.Of(err) != fault.Invalid || len(r.server.Asked()) > 0 {
			r.Errorf("got %v", err)
		}
	})
}
