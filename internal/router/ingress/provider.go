// Package ingress moves traffic with a canary Ingress, which stands beside the owner's and has the annotations that its
// controller reads.
package ingress

import (
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/aws"
)

// object is a piece of an unstructured object.
type object = map[string]any

// settle is longer than the default, because no Ingress controller reports what it has seen.
const settle = 5 * time.Second

// The dialects of an Ingress.
const (
	Nginx         router.Dialect = "nginx"
	ALB           router.Dialect = "alb"
	ALBConditions router.Dialect = "alb-conditions"
	// AWS edits the Ingress itself. It is never chosen unasked.
	AWS router.Dialect = "aws"
)

var classes = kube.NewType(networkingv1.GroupName, "v1", "ingressclasses", "IngressClass")

// Provider returns the entry for the list of providers.
func Provider() router.Provider {
	return router.Provider{
		Name: "ingress",
		Kinds: []router.Kind{{
			Name: "Ingress", Short: "ing", Resource: networkingv1.SchemeGroupVersion.WithResource("ingresses"),
			Writes: []string{"create", "patch", "delete"}, Settle: settle,
			Copy: CanaryCopy, Editor: ingress{}, Router: ingressRouter{},
			Dialects: map[router.Dialect]router.Editor{
				Nginx:         annotated{dialect: Nginx, annotator: nginx{}},
				ALB:           annotated{dialect: ALB, annotator: alb{}},
				ALBConditions: annotated{dialect: ALBConditions, annotator: alb{conditions: true}},
				AWS:           aws.Editor{},
			},
		}},
		ClusterReads: []kube.Need{{Type: classes, Verbs: []string{"get"}}},
	}
}
