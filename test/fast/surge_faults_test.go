package fast

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/test/memory"
)

func TestAbortWithNoRecordAtAnyWriteOfAPromotion(t *testing.T) {
	t.Parallel()
	for _, style := range []string{"surge", "surge --allow-overlap", "canary --allow-overlap"} {
		before := prepare(t, memory.App{Replicas: replicas}, func(r *rig) {
			if strings.Contains(style, "overlap") {
				r.recreate()
			}
			r.run(0, live+" --style "+style)
		})
		_, kills := matrix{Scenario{Line: "finalize --release a"}, expectation{ends: func(r *rig) { r.running(New, replicas) }}, before}.record(t)
		for _, k := range kills {
			t.Run(fmt.Sprint(style, " ", k.name), func(t *testing.T) {
				from(t, k.left, func(r *rig) {
					r.Settle()
					r.Delete(memory.Get[*corev1.ConfigMap](r.Cluster, memory.RecordName(memory.Deployment)))
					r.run(0, "abort")
					r.Settle()
					r.running(r.Version(), replicas)
				})
			})
		}
	}
}

func TestTheOldPodsServeAgainIfTheNewOnesFailWhileTheGatewaySettles(t *testing.T) {
	t.Parallel()
	before := prepare(t, memory.App{Replicas: replicas, Style: "surge"}, func(r *rig) { r.run(0, live) })
	// Not through from: the requests at the moment of the failure are lost.
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Cluster: memory.Restore(t, before), t: t}
		promotion := r.Start("finalize --settle 10s --timeout 30s", memory.Fault{})
		time.Sleep(3 * time.Second)
		r.reaches(Stable, "")
		r.SetReady(New, false)
		time.Sleep(time.Second)
		r.reaches(Stable, "100%")
		if result := promotion.Wait(); result.Exit != exitNotReady {
			t.Errorf("exit %d: %s", result.Exit, result.Message)
		}
		r.running(Stable, replicas)
		r.abort("", Stable)
	})
}

// keepStarting gives the new pods that are made in the next half second an image that never gets ready.
func (r *rig) keepStarting(others []*corev1.Pod) {
	r.SetReady(Newer, false)
	for range 500 {
		for _, pod := range r.Pods(New) {
			if !slices.ContainsFunc(others, func(other *corev1.Pod) bool { return other.UID == pod.UID }) {
				memory.Edit(r.Cluster, pod.Name, func(p *corev1.Pod) { p.Spec.Containers[0].Image = memory.Image(Newer) })
			}
		}
		time.Sleep(time.Millisecond)
	}
	if len(r.Pods(Newer)) == r.Ready(Newer) {
		r.t.Fatal("no pod is still starting")
	}
}

func TestPrestartedPodsDoNotRaiseTheFailureThreshold(t *testing.T) {
	t.Parallel()
	surging(t, 10, func(r *rig) {
		const batch = "scale-batch --image {new} --weight 20 --failure-threshold 20%"
		r.run(0, batch)
		serving := r.Pods(New)
		r.run(0, batch+" --prestart 100%")
		r.keepStarting(serving)
		verify := r.start("verify --duration 20s", memory.Fault{})
		time.Sleep(3 * time.Second)
		r.Crash(New)
		if result := verify.Wait(); result.Exit != exitFailed {
			r.t.Errorf("both serving pods crashed, and verify exits %d: %s", result.Exit, result.Message)
		}
	})
}

func TestVerifyDoesNotWaitForAnAutoscalersPods(t *testing.T) {
	t.Parallel()
	surging(t, 4, func(r *rig) {
		r.run(0, "scale-batch --image {new} --weight 25")
		serving, verify := r.Pods(New), r.start("verify --duration 60s", memory.Fault{})
		time.Sleep(58 * time.Second)
		r.scale(5)
		r.keepStarting(serving)
		if result := verify.Wait(); result.Exit != 0 {
			r.t.Errorf("exit %d: %s", result.Exit, result.Message)
		}
	})
}

func TestPrestartedPodsGoBeforeTheTrafficIsShared(t *testing.T) {
	t.Parallel()
	for _, style := range []string{"surge", "canary"} {
		from(t, prepare(t, memory.App{Replicas: 10, Style: style}, func(*rig) {}), func(r *rig) {
			r.run(0, "scale-batch --image {new} --weight 10 --prestart 100%")
			r.Settle()
			r.running(New, 10)
			sharing := r.start("scale-batch --replicas 20% --traffic share", memory.Fault{At: memory.To("services", memory.Name), Do: memory.Hold})
			sharing.Reached()
			r.running(New, 2)
			if sharing.Release(); sharing.Wait().Exit != 0 {
				r.t.Error(sharing.Wait().Message)
			}
			r.running(New, 2)
		})
	}
}

// Many charts have a Deployment whose selector fits the pods of another.
func TestNoOtherDeploymentAdoptsTheNewPods(t *testing.T) {
	t.Parallel()
	surging(t, replicas, func(r *rig) {
		r.EditTemplate(func(p *corev1.PodTemplateSpec) { p.Labels = map[string]string{"app": memory.Name, "instance": "shop"} })
		r.Settle()
		other := &appsv1.Deployment{Spec: r.Workload().(*appsv1.Deployment).Spec}
		other.Name, other.Spec.Template.Spec.Containers[0].Image = "other", memory.Image("other")
		other.Spec.Selector.MatchLabels = map[string]string{"instance": "shop"}
		other.Spec.Template.Labels = other.Spec.Selector.MatchLabels
		r.Create(other)
		r.Settle()
		r.run(0, live)
		r.Settle()
		r.inRelease(Stable, New, 1, "50%")
	})
}

func TestAReleaseSupersedesOneInAnotherStyle(t *testing.T) {
	t.Parallel()
	styles := []string{"canary", "surge", "partition"}
	for _, older := range styles {
		before := prepare(t, memory.App{Replicas: replicas}, func(r *rig) { r.run(0, live+" --style "+older) })
		for _, style := range styles {
			t.Run(older+" by "+style, func(t *testing.T) {
				from(t, before, func(r *rig) {
					r.run(0, newer+" --style "+style)
					r.running(New, 0)
					r.reaches(Newer, "50%")
					r.run(0, "finalize")
					r.atRest(Newer)
				})
			})
		}
	}
}
