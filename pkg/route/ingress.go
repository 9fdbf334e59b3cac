package route

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/ingress"
)

// The dialects of an Ingress.
const (
	Nginx         Dialect = "nginx"
	ALB           Dialect = "alb"
	ALBConditions Dialect = "alb-conditions"
	AWS           Dialect = "aws"
)

// IngressClass returns the name of an Ingress's class, or "".
func IngressClass(obj *unstructured.Unstructured) string {
	return ingress.Class(obj)
}

// IngressDialect finds the dialect by the controller of the Ingress's class or, if that is not known and so empty,
// by the name of the class. Without a dialect, it says why.
func IngressDialect(obj *unstructured.Unstructured, controller string) (dialect Dialect, whyNot string) {
	found, whyNot := ingress.DialectOf(obj, controller)
	return Dialect(found), whyNot
}

// VetTwin checks that the twin that Apply made of an Ingress can work among the other Ingresses of its namespace.
func VetTwin(others []*unstructured.Unstructured, obj, twin *unstructured.Unstructured, dialect Dialect, s Split, t Traffic) error {
	return ingress.ValidateCanary(others, obj, twin, router.Dialect(dialect), s, t)
}
