package steps_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/canary-step/canary-step/test/memory"
)

const awsPrefix = "alb.ingress.kubernetes.io/"

var startOnAWS = start + " --ingress-dialect aws"

func behindAWS(t *testing.T, test func(*testing.T, *memory.Cluster)) {
	memory.Test(t, memory.App{Route: memory.Ingress}, func(t *testing.T, c *memory.Cluster) {
		ingress := memory.Get[*networkingv1.Ingress](c, memory.Name)
		ingress.Annotations["kubernetes.io/ingress.class"], ingress.Finalizers = "alb", []string{"ingress.k8s.aws/resources"}
		c.Update(ingress)
		test(t, c)
	})
}

func TestAWSLearnsOfTheCanaryBeforeItsTrafficAndForgetsItBeforeItGoes(t *testing.T) {
	for _, end := range []string{"abort", "finalize"} {
		behindAWS(t, func(t *testing.T, c *memory.Cluster) {
			at := func(result memory.Result, resource, method, body string) time.Time {
				for _, w := range result.Accepted() {
					if w.Resource == resource && w.Method == method && strings.Contains(string(w.Body), body) {
						return w.At
					}
				}
				t.Fatalf("no %s of %s has %s: %v", method, resource, body, result.Writes)
				return time.Time{}
			}
			first := c.Must(0, startOnAWS+" --sticky")
			if gap := at(first, "ingresses", "PATCH", `\"weight\":30`).Sub(at(first, "ingresses", "PATCH", `\"weight\":0`)); gap < time.Minute {
				t.Errorf("the canary got its traffic %s after it was named", gap)
			}
			twice(t, c, "stage --replicas 2 --weight 50 --sticky --keep-match --header a=b")
			if got := c.Must(0, "status").Routes[0].Traffic; got != "50% (sticky) or header a=b" || len(memory.List[*networkingv1.Ingress](c)) != 1 {
				t.Errorf("the Ingress has %s, or a second one", got)
			}
			c.Must(0, "verify --duration 5s")
			last := c.Must(0, end)
			if gap := at(last, "services", "DELETE", "").Sub(at(last, "ingresses", "PATCH", `actions.`+memory.Name+`":null`)); gap < time.Minute {
				t.Errorf("the canary Service went %s after its action", gap)
			}
			ingress := memory.Get[*networkingv1.Ingress](c, memory.Name)
			ingress.Annotations["kubernetes.io/ingress.class"] = "nginx" // Traces compares with what was deployed.
			if c.Update(ingress); len(c.Traces()) > 0 {
				t.Errorf("%s leaves %q", end, c.Traces())
			}
		})
	}
}

func TestAWSRefusesAServiceWhoseSettingsASplitWouldBreak(t *testing.T) {
	for key, value := range map[string]string{"auth-type": "oidc", "target-group-attributes": "stickiness.enabled=true"} {
		behindAWS(t, func(t *testing.T, c *memory.Cluster) {
			service := memory.Get[*corev1.Service](c, memory.Name)
			service.Annotations = map[string]string{awsPrefix + key: value}
			c.Update(service)
			if result := c.Must(10, startOnAWS); len(result.Writes) > 0 || !strings.Contains(result.Message, key) {
				t.Errorf("%s, after %v", result.Message, result.Writes)
			}
		})
	}
}

func TestAWSRefusesTheOwnersOwnSplit(t *testing.T) {
	behindAWS(t, func(t *testing.T, c *memory.Cluster) {
		memory.Edit(c, memory.Name, func(ingress *networkingv1.Ingress) {
			ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Port = networkingv1.ServiceBackendPort{Name: "use-annotation"}
			ingress.Annotations[awsPrefix+"actions."+memory.Name] = `{"type":"forward","forwardConfig":{"targetGroups":[` +
				`{"serviceName":"echoserver","servicePort":80,"weight":100},{"serviceName":"echoserver-canary","servicePort":80,"weight":0}]}}`
		})
		if result := c.Must(10, startOnAWS); len(result.Writes) > 0 || !strings.Contains(result.Message, "an action of your own") {
			t.Errorf("%s, after %v", result.Message, result.Writes)
		}
	})
}

func TestAnAWSIngressIsLeftOutWithoutTheDialect(t *testing.T) {
	behindAWS(t, func(t *testing.T, c *memory.Cluster) {
		result := c.Must(0, start)
		if c.Traffic("v2") == "" || len(result.Routes) > 0 || !strings.Contains(strings.Join(result.Warnings, "\n"), "--ingress-dialect aws") {
			t.Errorf("the canary has %q, with the routes %v and the warnings %q", c.Traffic("v2"), result.Routes, result.Warnings)
		}
	})
}

func TestTheDialectAWSLeavesAnotherControllersIngressToItsOwn(t *testing.T) {
	memory.Test(t, memory.App{Route: memory.Ingress}, func(t *testing.T, c *memory.Cluster) {
		c.Must(0, startOnAWS)
		canary(t, c, 1, "30%")
	})
}
