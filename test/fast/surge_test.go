package fast

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/test/memory"
)

func surging(t *testing.T, size int32, test func(*rig)) {
	t.Helper()
	from(t, prepare(t, memory.App{Replicas: size, Style: "surge"}, func(*rig) {}), test)
}

// peak returns the most pods that the ReplicaSets have been meant to have since the call.
func (r *rig) peak() func() int32 {
	sizes, most := map[string]int32{}, int32(0)
	see := func(_, after memory.Object) {
		if set, ok := after.(*appsv1.ReplicaSet); ok {
			var total int32
			sizes[set.Name] = *set.Spec.Replicas
			for _, size := range sizes {
				total += size
			}
			most = max(most, total)
		}
	}
	for _, set := range memory.List[*appsv1.ReplicaSet](r.Cluster) {
		see(nil, set)
	}
	r.OnWrite(see)
	return func() int32 {
		r.Settle()
		return most
	}
}

func (r *rig) keeps(verified []*corev1.Pod) {
	r.t.Helper()
	for _, pod := range verified {
		if !slices.ContainsFunc(r.Pods(New), func(p *corev1.Pod) bool { return p.UID == pod.UID }) {
			r.t.Errorf("the verified pod %s is gone", pod.Name)
		}
	}
}

func (r *rig) scale(replicas int32) {
	memory.Edit(r.Cluster, memory.Name, func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

func (r *rig) recreate() {
	memory.Edit(r.Cluster, memory.Name, func(d *appsv1.Deployment) {
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	})
	r.Settle()
}

func TestCheckGivesThePeakThatAReleaseReaches(t *testing.T) {
	t.Parallel()
	for _, size := range []int32{1, 2, 5, 8} {
		for _, flags := range []string{"1", "50%", "100%", "1 --max-surge 1", "1 --max-surge 3", "50% --max-surge 1", "2 --max-surge 50%"} {
			t.Run(fmt.Sprint(size, " replicas, batch ", flags), func(t *testing.T) {
				surging(t, size, func(r *rig) {
					peak, said := r.peak(), r.run(0, "check --image {new} --replicas "+flags).PeakPods
					r.run(0, "scale-batch --image {new} --replicas "+flags)
					verified := r.Pods(New)
					r.run(0, "finalize")
					r.keeps(verified)
					r.running(New, int(size))
					if got := peak(); int(got) != said || len(r.Traces()) > 0 {
						r.t.Errorf("check said %d pods, and there were %d; traces: %v", said, got, r.Traces())
					}
				})
			})
		}
	}
}

// The other matrices end at any pods of the right version, and have neither a limit nor the strategy Recreate.
func TestAKilledPromotionKeepsTheVerifiedPods(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--max-surge 1", "--allow-overlap", "--allow-overlap --max-surge 1"} {
		var verified []*corev1.Pod
		var strategy string
		before := prepare(t, memory.App{Replicas: replicas, Style: "surge"}, func(r *rig) {
			if strings.Contains(flags, "overlap") {
				r.recreate()
			}
			strategy = r.Workload().(*appsv1.Deployment).Spec.Strategy.String()
			r.run(0, live+" "+flags)
			verified = r.Pods(New)
		})
		promotion := matrix{Scenario{Line: "finalize --release a"}, expectation{ends: func(r *rig) { r.keeps(verified) }}, before}
		_, kills := promotion.record(t)
		for _, k := range kills {
			for _, sequel := range []string{"finalize --release a", "abort"} {
				t.Run(fmt.Sprint(flags, " ", k.name, " then ", sequel), func(t *testing.T) {
					from(t, k.left, func(r *rig) {
						if r.run(0, sequel).Phase == "succeeded" {
							r.keeps(verified)
							r.running(New, replicas)
						} else {
							r.running(Stable, replicas)
							r.running(New, 0)
						}
						if got := r.Workload().(*appsv1.Deployment).Spec.Strategy.String(); got != strategy {
							r.t.Errorf("the strategy is %s, and was %s", got, strategy)
						}
					})
				})
			}
		}
	}
}

func TestTheNewPodsGetNoMoreTrafficUntilAllAreReady(t *testing.T) {
	t.Parallel()
	surging(t, replicas, func(r *rig) {
		r.run(0, live)
		killed := r.start("finalize --release a", memory.Fault{At: func(w memory.Write) bool { return strings.Contains(w.Point.Target, "replicasets") }, Do: memory.KillAfter}).Wait()
		if r.Settle(); killed.Exit != memory.Killed {
			r.t.Fatalf("the promotion wrote no ReplicaSet: %v", killed.Writes)
		}
		r.inRelease(Stable, New, replicas, "50%")
		// Nothing is to be restored, so the rollback takes the traffic off first, and gives the new pods none through the Service.
		r.start("abort", memory.Fault{At: memory.To("deployments", memory.Name), Do: memory.KillBefore}).Wait()
		r.Settle()
		r.reaches(New, "")
		r.abort("", Stable)
	})
}

func TestTheCanaryFollowsTheReplicasWhileAStepWaits(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"verify --duration 20s", "wait --for 20s"} {
		for batch, want := range map[string][]int{"25% --weight 25": {3, 1}, "1 --weight 50": {3, 1}, "50% --traffic share": {6, 1}} {
			t.Run(line+" after "+batch, func(t *testing.T) {
				surging(t, 4, func(r *rig) {
					r.run(0, "scale-batch --image {new} --replicas "+batch)
					step := r.start(line, memory.Fault{})
					for i, size := range []int32{12, 2} {
						r.scale(size)
						time.Sleep(5 * time.Second)
						r.running(New, want[i])
					}
					if result := step.Wait(); result.Exit != 0 {
						r.t.Errorf("exit %d: %s", result.Exit, result.Message)
					}
				})
			})
		}
	}
}

func TestAFreezeKeepsTheCanarysSize(t *testing.T) {
	t.Parallel()
	surging(t, 4, func(r *rig) {
		r.run(0, "scale-batch --image {new} --weight 25")
		r.run(0, "freeze")
		r.scale(12)
		r.run(0, "verify --duration 5s")
		r.running(New, 1)
	})
}

func TestPrestart(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		style, flags, traffic, warning string
		pods                           int
	}{
		{"surge", "--weight 25 --prestart 3", "25%", "", 3},
		{"canary", "--weight 25 --prestart 3", "25%", "", 3},
		{"surge", "--weight 25 --prestart 100% --max-surge 2", "25%", "", 2},
		{"surge", "--replicas 1 --prestart 3", "100%", "traffic follows the number of pods", 1},
		{"partition", "--weight 25 --prestart 3", "25%", "replace stable ones", 1},
	} {
		t.Run(tc.style+" "+tc.flags, func(t *testing.T) {
			from(t, prepare(t, memory.App{Replicas: 4, Style: tc.style}, func(*rig) {}), func(r *rig) {
				line := "stage --image {new} --duration 1s " + tc.flags
				warnings := strings.Join(r.run(0, line).Warnings, "\n")
				r.Settle()
				r.running(New, tc.pods)
				r.reaches(New, tc.traffic)
				if strings.Contains(warnings, "prestart") != (tc.warning != "") || !strings.Contains(warnings, tc.warning) {
					r.t.Errorf("got the warnings %q, want %q", warnings, tc.warning)
				}
				if again := r.run(0, line); len(again.Writes) > 0 {
					r.t.Errorf("a rerun wrote %v", again.Writes)
				}
			})
		})
	}
}

func TestAPartitionGoesBackInBatchesOfAnySize(t *testing.T) {
	t.Parallel()
	for size := 2; size <= 6; size++ {
		for moved := 1; moved <= size; moved++ {
			before := prepare(t, memory.App{Replicas: int32(size), Style: "partition"}, func(r *rig) {
				r.run(0, fmt.Sprint("scale-batch --traffic share --image {new} --replicas ", moved))
			})
			for back := 1; back <= moved; back++ {
				t.Run(fmt.Sprintf("%d of %d of %d", back, moved, size), func(t *testing.T) {
					from(t, before, func(r *rig) {
						line := fmt.Sprint("scale-batch --rollback --replicas ", back)
						r.run(0, line)
						r.Settle()
						// A tie between the ReplicaSets can be passed only with one more.
						left := len(r.Pods(New))
						if r.running(Stable, size-left); left != moved-back && (left != moved-back-1 || 2*(moved-back) != size-1) {
							r.t.Errorf("%d new pods are left", left)
						}
						if again := r.run(0, line); len(again.Writes) > 0 {
							r.t.Errorf("a rerun wrote %v", again.Writes)
						}
						r.run(0, []string{"abort", "finalize"}[back%2])
						r.Settle()
						if r.running(Stable, size); len(r.Traces()) > 0 {
							r.t.Errorf("traces: %v", r.Traces())
						}
					})
				})
			}
		}
	}
}
