package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/kube"
)

// setOf builds a held set from a letter for each pod: U is updated and L lags. Lower case is not ready.
func setOf(letters string, start int, reverting bool) *set {
	s := &set{facts: facts{replicas: len(letters)}, update: "new", state: State{Held: true, StableRevision: "stable"}}
	if reverting {
		s.update = "stable"
	}
	for i, letter := range letters {
		pod := &Pod{podMeta: podMeta{Name: fmt.Sprint("web-1-", start+i)}}
		if letter == 'U' || letter == 'L' {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		switch letter {
		case 'U', 'u':
			s.updated = append(s.updated, pod)
		case 'L', 'l':
			s.laggards = append(s.laggards, pod)
		default:
			continue // The pod is missing.
		}
		s.state.Own = append(s.state.Own, pod)
	}
	return s
}

func ordinalsIn(changes []kube.Change) string {
	var names []string
	for _, change := range changes {
		names = append(names, strings.TrimPrefix(change.Before.GetName(), "web-1-"))
	}
	return strings.Join(names, " ")
}

func TestPartitionOnTheWayBackLeavesSoManyLaggards(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		letters := make([]byte, 1+random.IntN(14))
		for i := range letters {
			letters[i] = "ULl"[random.IntN(3)]
		}
		o, behind := ordinals{start: random.IntN(12)}, random.IntN(len(letters)+1)
		s := setOf(string(letters), o.start, true)
		slices.SortFunc(s.laggards, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) }) // As the server lists them.
		partition := o.partition(s, behind)
		if left := partition - strings.Count(string(letters[:partition]), "U"); left != min(behind, len(s.laggards)) {
			t.Fatalf("%s from %d: partition %d leaves %d laggards, want %d", letters, o.start, partition, left, behind)
		}
		if got := o.partition(setOf(string(letters), o.start, false), behind); got != behind {
			t.Fatalf("%s from %d: the partition going forward is %d, want %d", letters, o.start, got, behind)
		}
	}
}

func TestUnblockDeletesOnlyBrokenPodsThatComeBackStable(t *testing.T) {
	for _, tc := range []struct {
		pods, current string
		reverting     bool
		behind        int
		want          string
	}{
		{"UULl", "stable", true, 0, "3"},
		{"ullU", "stable", false, 0, ""},
		{"uUlL", "stable", true, 1, "2"},
		{"llll", "new", true, 2, "2 3"}, // Below the partition they would come back broken.
	} {
		if got := ordinalsIn(ordinals{current: tc.current}.unblock(setOf(tc.pods, 0, tc.reverting), tc.behind)); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestCountReserved(t *testing.T) {
	reserved := []intstr.IntOrString{intstr.FromInt32(1), intstr.FromString("3-5"), intstr.FromInt32(4), intstr.FromString("9 - 2000000000")}
	for _, tc := range [][3]int{{0, 1, 0}, {0, 2, 1}, {0, 5, 3}, {0, 9, 4}, {4, 9, 2}, {6, 9, 0}, {0, 11, 6}, {7, 3, 0}} {
		if got := countReserved(reserved, tc[0], tc[1]); got != tc[2] {
			t.Errorf("from %d and below %d: got %d, want %d", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestAsShareMeansExactlySoManyPods(t *testing.T) {
	for replicas := 1; replicas <= 300; replicas++ {
		for behind := range replicas {
			partition := intstr.Parse(fmt.Sprint(asShare(behind, replicas)))
			got, err := intstr.GetScaledValueFromIntOrPercent(&partition, replicas, true) // As Kruise reads it.
			if err != nil || got != behind || behind > 0 && replicas <= 100 && partition.Type != intstr.String {
				t.Fatalf("%d of %d: %s means %d (%v)", behind, replicas, &partition, got, err)
			}
		}
	}
}

func TestEvictions(t *testing.T) {
	for _, tc := range []struct {
		pods                   string
		behind, maxUnavailable int
		want                   string
	}{
		{"LLLL", 0, 1, "0"},
		{"LLLL", 0, 3, "0 1 2"},
		{"LLLL", 2, 3, "0 1"},
		{"uLLL", 0, 1, ""},
		{"-LLL", 0, 1, ""},
		{"-LLL", 0, 2, "1"},
		{"LLll", 0, 1, "2 3"},
		{"LLLl", 0, 2, "3 0"},
		{"LLll", 3, 1, "2"},
		{"UUUL", 2, 1, ""},
	} {
		if got := ordinalsIn(evictions(setOf(tc.pods, 0, false), tc.behind, tc.maxUnavailable)); got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}

	s := setOf("ULL", 0, false)
	s.minReady, s.updated[0].Status.Conditions[0].LastTransitionTime = 3600, metav1.NewTime(time.Now())
	if got := ordinalsIn(evictions(s, 0, 1)); got != "" {
		t.Errorf("before minReadySeconds have passed: got %q", got)
	}
	if s.minReady, s.state.Held = 0, false; len(evictions(s, 0, 1)) > 0 {
		t.Error("pods are evicted while the controller is rolling")
	}
}
