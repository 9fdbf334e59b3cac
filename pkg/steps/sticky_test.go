package steps_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/canary-step/canary-step/test/memory"
)

// startStage is start by the command that takes a match too.
var startStage = strings.Replace(start, "scale-batch", "stage", 1)

func addAffinity(c *memory.Cluster) {
	memory.Edit(c, memory.Name, func(ingress *networkingv1.Ingress) {
		ingress.Annotations["nginx.ingress.kubernetes.io/affinity"] = "cookie"
	})
}

// publish leaves the trace of a controller that has written the Ingress's address.
func publish(c *memory.Cluster, manager string) {
	memory.Edit(c, memory.Name, func(ingress *networkingv1.Ingress) {
		ingress.ManagedFields = append(ingress.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager, Operation: "Update", Subresource: "status"})
	})
}

func TestCopiesMustNotTakeAnotherRoutesRequests(t *testing.T) {
	memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
		admin := &gatewayv1.HTTPRoute{Spec: memory.Get[*gatewayv1.HTTPRoute](c, memory.Name).Spec}
		admin.Name, admin.Spec.Rules[0].BackendRefs[0].Name = "admin", "admin"
		admin.Spec.Rules[0].Matches[0].QueryParams = []gatewayv1.HTTPQueryParamMatch{{Name: "admin", Value: "1"}}
		c.Create(admin)
		for _, flags := range []string{" --sticky", " --keep-match --header a=b"} {
			if result := c.Must(10, startStage+flags); len(result.Writes) > 0 || !strings.Contains(result.Message, "shop/admin") {
				t.Errorf("%s: %s, after %v", flags, result.Message, result.Writes)
			}
		}
		c.Must(0, start)
		if warnings := c.Must(0, "match-headers --header a=b").Warnings; !strings.Contains(strings.Join(warnings, "\n"), "shop/admin") {
			t.Errorf("a match has the warnings %q", warnings)
		}
	})
}

// A finalizer keeps the new pod terminating and ready for ever.
func TestAServiceStaysPinnedWhileRequestsCanReachATerminatingPod(t *testing.T) {
	behindTraefik := func(t *testing.T, c *memory.Cluster) string {
		addIngressRoutes(t, c, traefikRoute("/", ", sticky: {cookie: {name: pod}}"))
		return onIngressRoute
	}
	withAffinity := func(_ *testing.T, c *memory.Cluster) string { addAffinity(c); return "" }
	publishedBy := func(manager string) func(*testing.T, *memory.Cluster) string {
		return func(_ *testing.T, c *memory.Cluster) string { publish(c, manager); return "" }
	}
	for name, test := range map[string]struct {
		prepare func(*testing.T, *memory.Cluster) string
		flags   string
		want    time.Duration
	}{
		"nginx":           {withAffinity, "", 30 * time.Second},
		"an IngressRoute": {behindTraefik, "", 30 * time.Second},
		"a short timeout": {withAffinity, " --timeout 20s", 5 * time.Second},
		"forced":          {withAffinity, " --force", 0},
		"no affinity":     {publishedBy("nginx-ingress-controller"), "", 0},
		"Traefik's nginx": {publishedBy("traefik"), "", 30 * time.Second},
	} {
		memory.Test(t, memory.App{Route: memory.Ingress}, func(t *testing.T, c *memory.Cluster) {
			c.Must(0, start+test.prepare(t, c))
			memory.Edit(c, c.Pods("v2")[0].Name, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/slow"} })
			var stopped, unpinned time.Time
			for _, w := range c.Must(0, "abort"+test.flags).Accepted() {
				if w.Resource == "deployments" && w.Method == "DELETE" {
					stopped = w.At
				} else if w.Resource == "services" && strings.Contains(string(w.Body), `"pod-template-hash":null`) {
					unpinned = w.At
				}
			}
			if got := unpinned.Sub(stopped).Round(time.Second); got != test.want || stopped.IsZero() {
				t.Errorf("%s: the Service was unpinned %s after the pod was stopped, want %s", name, got, test.want)
			}
		})
	}
}

// A route keeps its edit for a moment after the record has dropped the traffic, and for good if the record is lost.
func TestABinaryOfFormat1RefusesTheNewEditsToTheEnd(t *testing.T) {
	formats := func(t *testing.T, c *memory.Cluster, when, want string) {
		t.Helper()
		for what, text := range map[string]string{
			"record":           memory.Get[*corev1.ConfigMap](c, memory.RecordName(memory.Deployment)).Data["record.json"],
			"Service's marker": memory.Get[*corev1.Service](c, memory.Name).Annotations["canary-step.dev/release.deployment."+memory.Name],
		} {
			if !strings.HasPrefix(text, `{"formatVersion":`+want) {
				t.Errorf("%s, the %s is %.40s", when, what, text)
			}
		}
	}
	check := func(t *testing.T, c *memory.Cluster, flags, want string) {
		c.Must(0, startStage+flags)
		formats(t, c, "after"+flags, want)
		c.Start("reject", memory.Fault{At: memory.Nth(1), Do: memory.KillAfter}).Wait()
		formats(t, c, "after"+flags+" and half a reject", want)
	}
	for flags, want := range map[string]string{" --sticky": "2", " --keep-match --header a=b": "2", onIngressRoute: "2", " --keep-match": "1"} {
		memory.Test(t, deployment, func(t *testing.T, c *memory.Cluster) {
			addIngressRoutes(t, c, traefikRoute("/", ""))
			check(t, c, flags, want)
		})
	}
	behindAWS(t, func(t *testing.T, c *memory.Cluster) { check(t, c, " --ingress-dialect aws", "2") })
}
