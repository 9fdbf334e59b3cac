package ingress

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

var (
	nginxController = regexp.MustCompile(`^k8s\.io/.*ingress-nginx`)
	// F5's controller has the class nginx, and AWS's the class alb, by default too. These tell them apart by their traces.
	f5Trace      = regexp.MustCompile(`^(nginx-ingress$|([a-z0-9.-]+\.)?(nginx\.org|nginx\.com|f5\.com)/)`)
	alibabaTrace = regexp.MustCompile(`^ingress\.k8s\.alibaba|\.alb\.aliyuncs[a-z]*\.com$`)
)

// Class returns the name of an Ingress's class, or "".
func Class(obj *unstructured.Unstructured) string {
	return cmp.Or(edit.StringOr(edit.Child(obj.Object, "spec"), "ingressClassName", ""), obj.GetAnnotations()["kubernetes.io/ingress.class"])
}

// DialectOf finds the dialect by the controller of the Ingress's class or, if that is not known and so empty,
// by the name of the class. Without a dialect, it says why.
func DialectOf(obj *unstructured.Unstructured, controller string) (dialect router.Dialect, whyNot string) {
	switch class := Class(obj); {
	case nginxController.MatchString(controller):
		return Nginx, ""
	case controller == "ingress.k8s.alibabacloud/alb":
		return ALB, ""
	case controller != "":
		return "", "no dialect is known for its controller, " + controller
	case class == "nginx" && hasTrace(obj, f5Trace):
		return "", "its class nginx seems to be F5's controller, which has no canary annotations"
	case class == "nginx":
		return Nginx, ""
	case class == "alb" && hasTrace(obj, alibabaTrace):
		return ALB, ""
	case class == "alb":
		return "", "its class alb may be AWS's controller, which has no canary annotations, as well as Alibaba Cloud's"
	case class == "":
		return "", "it has no class"
	default:
		return "", fmt.Sprintf("no dialect is known for its class %q", class)
	}
}

// servedByTraefik reports whether Traefik has published the Ingress's address. Nothing else tells it from ingress-nginx,
// whose class it takes. Before 3.7.5 it sends any request of such an Ingress to terminating pods too.
func servedByTraefik(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "traefik" })
}

// hasTrace looks at annotation keys, finalizers, field managers and the load balancer's host names.
func hasTrace(obj *unstructured.Unstructured, trace *regexp.Regexp) bool {
	texts := slices.AppendSeq(obj.GetFinalizers(), maps.Keys(obj.GetAnnotations()))
	for _, entry := range obj.GetManagedFields() {
		texts = append(texts, entry.Manager)
	}
	for _, address := range edit.Children(edit.Child(edit.Child(obj.Object, "status"), "loadBalancer"), "ingress") {
		texts = append(texts, strings.ToLower(edit.StringOr(address, "hostname", "")))
	}
	return slices.ContainsFunc(texts, trace.MatchString)
}
