package verification

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func podOf(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestTheLogOfAPodWithASecretIsShownOnlyIfAskedFor(t *testing.T) {
	for spec, secret := range map[string]bool{
		"containers: [{env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a}}}]}]": true,
		"initContainers: [{envFrom: [{secretRef: {name: s}}]}]":                          true,
		"volumes: [{secret: {secretName: s}}]":                                           true,
		"volumes: [{projected: {sources: [{secret: {name: s}}]}}]":                       true,
		"volumes: [{csi: {driver: secrets-store.csi.k8s.io}}]":                           true,
		"volumes: [{projected: {sources: [{serviceAccountToken: {path: token}}]}}]":      false,
		"containers: [{env: [{name: A, value: b}], envFrom: [{configMapRef: {}}]}]":      false,
	} {
		c := container{pod: podOf(t, spec)}
		if why := withheld(nil, c); strings.Contains(why, "kubectl logs") != secret {
			t.Errorf("%s: got %q", spec, why)
		}
		if why := withheld(map[string]string{"canary-step.dev/show-log": "true"}, c); why != "" {
			t.Errorf("%s, with the annotation: got %q", spec, why)
		}
	}
}

func TestCredentialsInALogAreMasked(t *testing.T) {
	t.Setenv("DD_APP_KEY", "of-the-step")
	t.Setenv("CANARY_STEP_SOURCE_HEADER", "X-Auth=in-a-header")
	pod := podOf(t, `containers: [{env: [{name: API_TOKEN, value: in-a-variable}, {name: TARGET, value: web-canary}],
  command: [sh, -c, "smoke --password 'after-a-flag' --api-key=in-a-flag --users 1000"]}]`)
	for line, want := range map[string]string{
		"sent in-a-variable to web-canary for 1000 users":  "sent *** to web-canary for 1000 users",
		"after-a-flag in-a-flag of-the-step in-a-header":   "*** *** *** ***",
		"> Authorization: Basic dXNlcjpwYXNz":              "> Authorization: ***",
		"with bearer abc123 it is refused":                 "with bearer *** it is refused",
		`{"access_token": "a b", "status": 500}`:           `{"access_token": ***, "status": 500}`,
		"dial postgres://shop:p@ss@db:5432/shop":           "dial postgres://***@db:5432/shop",
		"it is eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln":  "it is ***",
		"--- FAIL: TestCheckout (0.01s) at http://web/a@b": "--- FAIL: TestCheckout (0.01s) at http://web/a@b",
		strings.Repeat("x", 195) + "in-a-variable":         strings.Repeat("x", 195) + "***",
	} {
		if got := masked(line+"\r\n\n", pod.Spec); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
