package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestMeaningIn(t *testing.T) {
	for description, want := range map[string]string{
		"It says how many pods\nshould be updated.":                        countsUpdated,
		"The number of pods in old revisions.":                             countsKept,
		"how many pods should be updated; number of pods in old revisions": "",
		"": "",
	} {
		schema := openAPISchema{Description: description}
		for _, name := range slices.Backward(byPartition.path()) {
			schema = openAPISchema{Properties: map[string]openAPISchema{name: schema}}
		}
		text, err := json.Marshal(schema)
		if err != nil {
			t.Fatal(err)
		}
		if got := meaningIn(fmt.Appendf(nil, `{"components":{"schemas":{"io.kusionstack.apps.v1alpha1.CollaSet":%s}}}`, text)); got != want {
			t.Errorf("%q means %q, want %q", description, got, want)
		}
	}
}

// collaPods makes a pod, named by its place, for each letter: r is ready, u unready, l labelled, and p replaces pod 0.
func collaPods(letters string) (pods Pods) {
	for i, letter := range letters {
		pod := &Pod{}
		pod.Name, pod.Labels = fmt.Sprint(i), map[string]string{availableLabel: "1"}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: collaSetName, Controller: new(true)}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		switch letter {
		case 'u':
			delete(pod.Labels, availableLabel)
		case 'l':
			pod.Labels[includedLabel] = "true"
		case 'p':
			pod.Labels[originLabel] = "0"
		}
		pods = append(pods, pod)
	}
	return pods
}

func TestInclude(t *testing.T) {
	for _, c := range []struct {
		updated, laggards string
		behind, spare     int
		want              string
	}{
		{"", "rrrr", 0, 2, "0 1"},
		{"", "rrrr", 3, 2, "0"},
		{"", "rlrr", 3, 2, ""},
		{"r", "lrr", 0, 2, "1"},
		{"u", "rrr", 0, 1, ""},
		{"", "rruu", 0, 1, "2 3"},
		{"", "rrr", 0, 1, ""}, // One pod is missing.
		{"rr", "rr", 3, 1, ""},
	} {
		var got []string
		for _, change := range include(&set{facts: facts{replicas: 4}, updated: collaPods(c.updated), laggards: collaPods(c.laggards)}, c.behind, c.spare) {
			got = append(got, change.Ref().Name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: labelled %v", c, got)
		}
	}
}

func TestAPairCountsAsOneUnreadyPod(t *testing.T) {
	counted := withoutOrigins(collaPods("rrp"))
	if !slices.Equal(counted.Names(), []string{"1", "2"}) || !slices.Equal(counted.Ready().Names(), []string{"1"}) {
		t.Errorf("counted %v, of which %v are ready", counted.Names(), counted.Ready().Names())
	}
}
