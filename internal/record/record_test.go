package record

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/pkg/route"
	"github.com/canary-step/canary-step/pkg/workload"
)

func deployment(t *testing.T, name string) workload.Ref {
	t.Helper()
	ref, err := workload.Parse("shop", "deployment/"+name)
	if err != nil {
		t.Fatal(err)
	}
	return ref
}

func TestFencesOutlastTheHistory(t *testing.T) {
	const total = maxFenced + 5
	var r Record
	for i := range total {
		r.Release = &Release{ID: strconv.Itoa(i), Ending: Aborted, Verdict: &Verdict{Verdict: "fail"}}
		r.End(time.Time{}, false)
	}
	if len(r.History) != maxHistory || len(r.Fenced) != maxFenced || r.Epoch != total || r.Release != nil {
		t.Fatalf("%d entries, %d fences, epoch %d", len(r.History), len(r.Fenced), r.Epoch)
	}
	for i, entry := range r.History {
		if want := (Entry{ID: strconv.Itoa(total - 1 - i), Phase: Aborted, Verdict: "fail"}); !cmp.Equal(entry, want) {
			t.Errorf("entry %d is %+v", i, entry)
		}
	}
	for i := range total {
		if got := r.Ended(strconv.Itoa(i)); got != (i >= 5) {
			t.Errorf("Ended(%d) = %v", i, got)
		}
	}
}

func TestALostReleaseEndsOnce(t *testing.T) {
	const id = "org/repo #7"
	var r Record
	r.Fence(id, "")
	if _, fenced := r.IsFenced(names.Label(id)); !fenced || r.Ended(id) {
		t.Errorf("a run that lost is fenced, also by its label, and has not ended: %v", r.Fenced)
	}
	for _, ending := range []Phase{Succeeded, Aborted} { // The second only removes leftovers.
		r.Release = &Release{ID: id, Ending: ending}
		r.End(time.Time{}, false)
	}
	if how, _ := r.IsFenced(id); how != Succeeded || len(r.Fenced) != 1 || len(r.History) != 1 || r.Phase() != Succeeded {
		t.Errorf("got %+v", r)
	}
}

func TestPhase(t *testing.T) {
	if got := (&Record{}).Phase(); got != Idle {
		t.Errorf("an empty record is %s", got)
	}
	for ending, want := range map[Phase]Phase{"": Progressing, Succeeded: Promoting, Aborted: Aborting, HandedBack: Aborting} {
		if got := (&Record{Release: &Release{Ending: ending}}).Phase(); got != want {
			t.Errorf("ending %q: got %s, want %s", ending, got, want)
		}
	}
}

func TestRoundTripKeepsWholeNumbers(t *testing.T) {
	ref, owner := deployment(t, "web"), kube.Deployments.New("shop", "web")
	template := workload.Template{"spec": map[string]any{"port": int64(8080), "large": int64(1<<53 + 1), "ratio": 0.5}}
	release := &Release{
		ID: "one", Started: time.Unix(1e9, 0).UTC(), Rollout: workload.Rollout{Stable: template, New: template},
		Batches: []Batch{{Replicas: "20%", Weight: new(0)}}, Traffic: route.Traffic{Weight: 20},
	}
	edit := func(r *Record) error { r.Release = release; return nil }
	changes, err := Update(ref, owner, nil, edit)
	if err != nil || len(changes) != 1 {
		t.Fatal(changes, err)
	}
	stored := changes[0].After
	if stored.GetName() != "canary-step.deployment.web" || len(stored.GetOwnerReferences()) != 1 {
		t.Errorf("stored as %v", stored.Object["metadata"])
	}
	got, err := Read(stored)
	if diff := cmp.Diff(&Record{FormatVersion: 1, Workload: "deployment/web", Release: release}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if again, err := Update(ref, owner, stored, edit); err != nil || len(again) > 0 {
		t.Errorf("the same edit writes again: %v, %v", again, err)
	}
}

func TestUnreadableRecordsAreNotRewritten(t *testing.T) {
	for _, tc := range []struct{ label, text, want string }{
		{"true", `{"formatVersion":3,"epoch":"another type"}`, "Use a newer canary-step"},
		{"true", `{"formatVersion":1,"epoch":"another type"}`, "damaged"},
		{"true", `{"formatVersion":1`, "damaged"},
		{"true", `{}`, "damaged"},
		{"", `{"formatVersion":1}`, "not ours"},
	} {
		stored := kube.ConfigMaps.New("shop", "record")
		kube.SetLabel(stored, recordLabel, tc.label)
		kube.Set(stored, tc.text, "data", dataKey)
		changes, err := Update(deployment(t, "web"), nil, stored, func(r *Record) error { r.Epoch++; return nil })
		if len(changes) > 0 || fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, %v", tc.text, changes, err)
		}
	}
}

func TestLongNamesStayValid(t *testing.T) {
	ref := deployment(t, strings.Repeat("w", 253))
	if problems := append(validation.IsDNS1123Subdomain(Ref(ref).Name), validation.IsQualifiedName(markerKey(ref.ID()))...); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestMarkersShareAnObject(t *testing.T) {
	obj := kube.Services.New("shop", "web")
	clean := obj.DeepCopy()
	a := Marker{
		FormatVersion: 1, Workload: "deployment/a", Release: "org/repo #7", Epoch: 3, StableRevision: "abc",
		Network: Network{Services: []string{"web"}},
	}
	b := Marker{FormatVersion: 1, Workload: "deployment/b"}
	b.Put(obj)
	a.Put(obj)
	b.Remove(obj)
	if got, err := MarkerOn(obj, a.Workload); err != nil || !cmp.Equal(got, &a) || obj.GetLabels()[Marked] == "" {
		t.Errorf("got %+v, %v on %v", got, err, obj)
	}
	a.Remove(obj)
	if diff := cmp.Diff(clean, obj); diff != "" {
		t.Error(diff)
	}
	for text, want := range map[string]string{`{"formatVersion":3,"epoch":"x"}`: "Use a newer", `{`: "damaged"} {
		kube.SetAnnotation(obj, markerKey(a.Workload), text)
		if _, err := MarkerOn(obj, a.Workload); fault.Of(err) != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAWorkloadIsMarkedWithLabelsOnly(t *testing.T) {
	obj := kube.Deployments.New("shop", "web")
	clean := obj.DeepCopy()
	Marker{Release: "org/repo #7", Epoch: 3, StableRevision: "abc"}.PutOnWorkload(obj)
	got, err := MarkerOn(obj, "deployment/web")
	if err != nil || !SameID(got.Release, "org/repo #7") || got.Epoch != 3 || got.StableRevision != "abc" || obj.GetAnnotations() != nil {
		t.Errorf("got %+v, %v on %v", got, err, obj)
	}
	RemoveFromWorkload(obj)
	if diff := cmp.Diff(clean, obj); diff != "" {
		t.Error(diff)
	}
}

func TestTheRecordGetsTheWorkloadsMetadataOnlyWithAWriteOfItsOwn(t *testing.T) {
	ref, err := workload.Parse("shop", "deployment/web")
	if err != nil {
		t.Fatal(err)
	}
	owner := kube.Deployments.New("shop", "web")
	created, _ := Update(ref, owner, nil, func(*Record) error { return nil })
	kube.SetLabel(owner, "team", "a")
	if changes, err := Update(ref, owner, created[0].After, func(*Record) error { return nil }); len(changes) > 0 || err != nil {
		t.Errorf("want no write for a label alone, got %v, %v", changes, err)
	}
	changes, err := Update(ref, owner, created[0].After, func(r *Record) error { r.Release = &Release{Ending: Aborted}; return nil })
	if err != nil || changes[0].After.GetLabels()["team"] != "" {
		t.Errorf("want no new label in a rollback's write, got %v, %v", changes, err)
	}
	changes, err = Update(ref, owner, created[0].After, func(r *Record) error { r.Epoch++; return nil })
	if err != nil || !maps.Equal(changes[0].After.GetLabels(), map[string]string{"team": "a", recordLabel: "true"}) {
		t.Errorf("want the workload's label beside ours, got %v, %v", changes, err)
	}
}

func TestAMatchIsRememberedWhenItIsTakenOff(t *testing.T) {
	of, err := workload.Parse("shop", "deployment/web")
	if err != nil {
		t.Fatal(err)
	}
	match := route.Traffic{Matches: []route.Match{{{Type: route.Header, Name: "x", Value: "y"}}}}
	var stored *kube.Object
	for _, edit := range []func(*Record){
		func(r *Record) {
			r.Release = &Release{Traffic: match, Network: Network{Routes: []Route{{Kind: "HTTPRoute"}, {Kind: "Ingress"}}}}
		},
		func(r *Record) { r.Release.Traffic = route.Traffic{} },
	} {
		changes, err := Update(of, nil, stored, func(r *Record) error { edit(r); return nil })
		if err != nil {
			t.Fatal(err)
		}
		stored = changes[0].After
	}
	record, err := Read(stored)
	if err != nil {
		t.Fatal(err)
	}
	if routes := record.Release.Network.Routes; routes[0].Sent == nil || !routes[0].Sent.Equal(match) || routes[1].Sent != nil {
		t.Errorf("got %+v", routes)
	}
}
