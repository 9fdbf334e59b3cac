package routertest

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// FuzzMarker holds that, whatever became of its marker, a route can be cleaned of the canary, unless the marker is of a
// newer format, or says that the canary is a subset and not a Service. seeds are markers to start from.
func FuzzMarker(f *testing.F, subjects []Subject, seeds ...string) {
	edited := func(seed uint64) (Subject, *unstructured.Unstructured) {
		s := subjects[seed%uint64(len(subjects))]
		obj, _ := s.Apply(s.Generate(rand.New(rand.NewPCG(seed, 1))), WebSplit(), router.Traffic{Weight: 20}) // A refusal gives nil.
		return s, obj
	}
	for seed := range uint64(12) {
		if _, obj := edited(seed); obj != nil {
			own := obj.GetAnnotations()[edit.MarkerKey(obj, WebSplit())]
			zeroed := regexp.MustCompile(`("scaled":\[?)\d+`).ReplaceAllString(own, "${1}0")
			short := regexp.MustCompile(`("original":\[)[^\]]*`).ReplaceAllString(own, "${1}")
			for _, text := range append([]string{own, zeroed, short, `{"formatVersion":2}`, `{"formatVersion":3}`, "{"}, seeds...) {
				f.Add(seed, text)
			}
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		s, obj := edited(seed)
		if obj == nil {
			return
		}
		key := edit.MarkerKey(obj, WebSplit())
		obj.SetAnnotations(map[string]string{key: text})
		if m, _ := edit.ReadMarker[struct{ Dialect string }](obj, key); m != nil && m.Undo.Dialect != "" {
			return
		}
		s.Read(obj, WebSplit())
		if _, err := s.Apply(obj, APISplit(), router.Traffic{Weight: 10}); err != nil && fault.Of(err) != fault.Invalid {
			t.Fatalf("not a refusal: %v", err)
		}
		out, err := s.Apply(obj, WebSplit(), router.Traffic{})
		if fault.Of(err) == fault.Invalid && strings.Contains(err.Error(), "newer canary-step") {
			return
		} else if err != nil || strings.Contains(edit.Encode(out.Object), WebSplit().Canary) || out.GetAnnotations()[key] != "" {
			t.Fatalf("got %v, %v", out, err)
		}
	})
}
