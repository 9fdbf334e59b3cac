// Package together tests releases of several workloads against the cluster in memory.
package together

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/canary-step/canary-step/test/memory"
)

func TestMain(m *testing.M) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800) // As in test/fast.
	}
	os.Exit(m.Run())
}

// The API and the front end are behind one route, and the worker has no Service. The front end is the cluster's app.
const (
	api, worker, web = "api", "worker", memory.Name
	replicas         = 2
)

func names() []string { return []string{api, worker, web} }

// version is what the cluster calls a workload's image with a tag.
func version(name, tag string) string {
	if name == web {
		return tag
	}
	return name + "-" + tag
}

// shop is a cluster with the three workloads.
type shop struct {
	*memory.Cluster
	t *testing.T
}

// planWith is a plan for the three, with more keys.
func planWith(keys string) string {
	text := "settle: 1s\nworkloads:\n"
	for _, name := range names() {
		text += fmt.Sprintf("  - {workload: deployment/%s, image: %q}\n", name, memory.Image(version(name, "<<.Image>>")))
	}
	return text + keys + "\n"
}

const (
	twoSteps = "steps: [{weight: 50, verify: {duration: 2s}}, {weight: 100}]"
	oneStep  = "steps: [{weight: 50, verify: {duration: 2s}}]"
	gated    = "steps: [{weight: 50, approve: true}]"
)

func deployment(name, tag string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: memory.Container, Image: memory.Image(version(name, tag)), Ports: []corev1.ContainerPort{{ContainerPort: 8080}},
			}}},
		}},
	}
}

// inShop runs a test on the three workloads at v1.
func inShop(t *testing.T, test func(shop)) {
	t.Helper()
	memory.Test(t, memory.App{Replicas: replicas}, func(t *testing.T, c *memory.Cluster) {
		ports := memory.Get[*corev1.Service](c, web).Spec.Ports
		c.Create(deployment(api, "v1"), deployment(worker, "v1"),
			&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: api}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": api}, Ports: ports}})
		c.Settle()
		memory.Edit(c, web, func(route *gatewayv1.HTTPRoute) {
			rule := route.Spec.Rules[0].DeepCopy()
			rule.Matches[0].Path.Value, rule.BackendRefs[0].Name = new("/api"), api
			route.Spec.Rules = append(route.Spec.Rules, *rule)
		})
		c.Settle()
		shop{c, t}.try(test)
	})
}

// from runs a test on a copy of a saved cluster.
func from(t *testing.T, saved *memory.Snapshot, test func(shop)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { shop{memory.Restore(t, saved), t}.try(test) })
}

// try fails a test in which a backend had traffic and no ready endpoint.
func (s shop) try(test func(shop)) {
	if test(s); len(s.Outages()) > 0 {
		s.t.Errorf("requests were lost:\n%s", strings.Join(s.Outages(), "\n"))
	}
}

// line is the command that runs a plan for v2, as release r1.
func (s shop) line(plan string) string {
	return "run --release r1 --image v2 -f " + s.File("plan.yaml", plan)
}

// on gives a command one of the workloads.
func on(name, line string) string { return line + " --workload deployment/" + name }

func (s shop) tag(name string) string {
	return strings.TrimPrefix(memory.Get[*appsv1.Deployment](s.Cluster, name).Spec.Template.Spec.Containers[0].Image, memory.Image(version(name, "")))
}

// allRun checks that each workload has all its pods at a tag and no other, and that nothing is left of any release.
func (s shop) allRun(tag string) {
	s.t.Helper()
	s.Settle()
	for _, name := range names() {
		if got, ready := s.tag(name), s.Ready(version(name, tag)); got != tag || ready != replicas {
			s.t.Errorf("%s is at %s with %d pods ready at %s, want %d", name, got, ready, tag, replicas)
		}
	}
	if pods := memory.List[*corev1.Pod](s.Cluster); len(pods) != replicas*len(names()) {
		s.t.Errorf("%d pods are left", len(pods))
	}
	for _, rule := range memory.Get[*gatewayv1.HTTPRoute](s.Cluster, web).Spec.Rules {
		if len(rule.BackendRefs) != 1 {
			s.t.Errorf("the route is still split: %v", rule.BackendRefs)
		}
	}
	// The cluster takes the two other workloads, their records and the API's rule for traces too.
	if traces := slices.DeleteFunc(s.Traces(), func(trace string) bool {
		return strings.HasPrefix(trace, "ConfigMap/canary-step.") || strings.Contains(trace, ", and was ") && !strings.Contains(trace, "canary") && !strings.Contains(trace, "pod-template-hash")
	}); len(traces) > 0 {
		s.t.Errorf("traces are left:\n%s", strings.Join(traces, "\n"))
	}
	for _, status := range s.Must(0, "status -n shop --workload deployment/"+api).Workloads {
		if status.Step > 0 || strings.HasSuffix(status.Phase, "ing") {
			s.t.Errorf("%s is still %s", status.Workload, status.Phase)
		}
	}
}

func (s shop) says(result memory.Result, words ...string) {
	s.t.Helper()
	for _, word := range words {
		if !strings.Contains(result.Message, word) {
			s.t.Errorf("the message lacks %q: %s", word, result.Message)
		}
	}
}

// ends waits for a process, which must exit with a code.
func (s shop) ends(p *memory.Process, exit int) memory.Result {
	s.t.Helper()
	result := p.Wait()
	if result.Exit != exit {
		s.t.Fatalf("got exit %d, want %d: %s", result.Exit, exit, result.Message)
	}
	return result
}

// start starts each workload by a plain step, as release r1.
func (s shop) start(more string, which ...string) {
	s.t.Helper()
	for _, name := range which {
		s.Must(0, on(name, "scale-batch --release r1 --weight 50 --settle 1s --image "+memory.Image(version(name, "v2"))+
			" --together deployment/api --together deploy/worker --together deployment/"+web+" "+more))
	}
}
