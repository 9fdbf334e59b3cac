package steps_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/deploy"
	"github.com/canary-step/canary-step/test/memory"
)

const onIngressRoute = " --route ingressroute/" + memory.Name

// traefikRoute has the Service, with more of its fields.
func traefikRoute(path, fields string) string {
	return "{match: 'PathPrefix(`" + path + "`)', services: [{name: " + memory.Name + ", port: 80" + fields + "}]}"
}

// addIngressRoutes creates one for each list of routes. The first has the app's name.
func addIngressRoutes(t *testing.T, c *memory.Cluster, routes ...string) {
	t.Helper()
	kind := schema.GroupVersionKind{Group: "traefik.io", Version: "v1alpha1", Kind: "IngressRoute"}
	c.Serve(kind, "ingressroutes")
	for i, list := range routes {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, spec: {routes: ["+list+"]}}"), obj); err != nil {
			t.Fatal(err)
		}
		obj.SetName(memory.Name + strings.Repeat("-other", i))
		c.Create(obj)
	}
}

func TestAnIngressRouteThatIsNotNamedChangesNothing(t *testing.T) {
	for _, olderRole := range []bool{false, true} {
		memory.Test(t, memory.App{Route: memory.NoRoute}, func(t *testing.T, c *memory.Cluster) {
			addIngressRoutes(t, c, traefikRoute("/", ""))
			if rules, err := memory.Rules(deploy.Role); err != nil {
				t.Fatal(err)
			} else if olderRole {
				c.SetRole(slices.DeleteFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.APIGroups, "traefik.io") }))
			}
			result := c.Must(0, "scale-batch --replicas 1 --image "+memory.Image("v2"))
			selector := memory.Get[*corev1.Service](c, memory.Name).Spec.Selector
			if selector["pod-template-hash"] != "" || len(result.Routes)+len(result.Warnings) > 0 {
				t.Errorf("the Service selects %v, with the routes %v and the warnings %q", selector, result.Routes, result.Warnings)
			}
			if result := c.Must(10, "set-weight --weight 20"); !strings.Contains(result.Message, "--route") {
				t.Errorf("nothing says how to name it: %s", result.Message)
			}
			c.Must(0, "finalize")
		})
	}
}

// The script adds a service with no regard for the route's settings, which the built-in provider would refuse.
func TestAScriptHasAnIngressRouteAsItWouldACustomKind(t *testing.T) {
	script := filepath.Join(t.TempDir(), "route.lua")
	const source = "table.insert(obj.data.spec.routes[1].services, {name = obj.canaryService, port = 80, weight = obj.canaryWeight})\nreturn obj.data"
	if err := os.WriteFile(script, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	memory.Test(t, memory.App{Route: memory.NoRoute}, func(t *testing.T, c *memory.Cluster) {
		addIngressRoutes(t, c, traefikRoute("/", ", middlewares: [{name: auth}], sticky: {cookie: {name: pod}}"))
		c.Must(0, start+" --route ingressroute.traefik.io/"+memory.Name+" --route-script "+script)
		if text := memory.Get[*corev1.ConfigMap](c, memory.RecordName(memory.Deployment)).Data["record.json"]; !strings.HasPrefix(text, `{"formatVersion":1`) {
			t.Errorf("the record is %.40s", text)
		}
		memory.Edit(c, c.Pods("v2")[0].Name, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/slow"} })
		began := time.Now()
		c.Must(0, "abort")
		if took := time.Since(began).Round(time.Second); took != 3*time.Second {
			t.Errorf("the abort took %s, want the settle time of a custom kind", took)
		}
	})
}

func TestAWeightMustNotCostAnIngressRouteItsSettings(t *testing.T) {
	const secure, beside = ", scheme: https", "}, {name: old, port: 80"
	plain := traefikRoute("/", "")
	for _, c := range []struct {
		routes []string
		want   string
	}{
		{[]string{traefikRoute("/", ", middlewares: [{name: auth}]")}, "has middlewares"},
		{[]string{traefikRoute("/", ", nodePortLB: true")}, "nodePortLB"},
		{[]string{plain + "," + traefikRoute("/admin", secure)}, "use one for both"},
		{[]string{plain, traefikRoute("/admin", secure+beside)}, "use one for both"},
		{[]string{plain, traefikRoute("/admin", secure)}, ""},
		{[]string{traefikRoute("/", secure) + "," + traefikRoute("/admin", secure+", weight: 3"+beside)}, ""},
	} {
		memory.Test(t, memory.App{Route: memory.NoRoute}, func(t *testing.T, cluster *memory.Cluster) {
			if addIngressRoutes(t, cluster, c.routes...); c.want == "" {
				cluster.Must(0, start+onIngressRoute)
			} else if result := cluster.Must(10, start+onIngressRoute); len(result.Writes) > 0 || !strings.Contains(result.Message, c.want) {
				t.Errorf("%s: %s, after %v", c.routes, result.Message, result.Writes)
			}
		})
	}
}
