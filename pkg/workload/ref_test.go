package workload

import (
	"strings"
	"testing"

	"github.com/canary-step/canary-step/internal/fault"
)

func TestParse(t *testing.T) {
	for _, kind := range []string{"deployment", "Deployment", "DEPLOY", "deployments.apps", "deployment.v1.apps"} {
		if ref, err := Parse("shop", kind+"/web.v2"); err != nil || ref.ID() != "deployment/web.v2" || ref.Namespace != "shop" {
			t.Errorf("%s: got %v, %v", kind, ref, err)
		}
	}
	for text, want := range map[string]string{
		"web": "KIND/NAME", "deployment/": "KIND/NAME", "deployment/Web": "not valid", "deployment/a/b": "not valid",
		"/web": "unknown workload kind", "job/web": "unknown workload kind", "deployments.example.com/web": "unknown workload kind",
	} {
		if _, err := Parse("shop", text); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
