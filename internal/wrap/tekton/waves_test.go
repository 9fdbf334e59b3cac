package tekton

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
)

func TestWavesAreMatricesThatTektonAdmits(t *testing.T) {
	const waves = "waves: [{targets: [a], bake: 1h}, {name: eu, targets: [b, c, d], parallel: 2}]\n"
	for _, keys := range []string{"", "deliver: {command: [helm, <<.Image>>], onAbort: [helm, rollback], image: helm}"} {
		text := example + waves + keys
		p, err := plan.Parse("web.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		out, err := RenderWaves(wrap.Fleet{Plan: p, Settings: wrap.Settings{Image: "example.test/step:1"}, Text: text})
		var pipeline v1.Pipeline
		if err == nil {
			err = yaml.UnmarshalStrict(out, &pipeline)
		}
		if pipeline.SetDefaults(t.Context()); err != nil || pipeline.Validate(t.Context()) != nil {
			t.Fatalf("%v, %v in\n%s", err, pipeline.Validate(t.Context()), out)
		}
		var got []string
		for _, task := range pipeline.Spec.Tasks {
			if got = append(got, fmt.Sprint(task.RunAfter, task.Name)); task.IsMatrixed() {
				got = append(got, fmt.Sprint(task.Matrix.Params[0].Value.ArrayVal))
			}
		}
		const want = "[]wave-1 [a] [wave-1]after-wave-1 [after-wave-1]part-1-of-wave-eu [b c] [part-1-of-wave-eu]part-2-of-wave-eu [d] [part-2-of-wave-eu]after-wave-eu"
		if strings.Join(got, " ") != want {
			t.Errorf("the tasks are %v", got)
		}
		abort := pipeline.Spec.Finally[0]
		if abort.When[0].Input != "$(tasks.after-wave-eu.status)" || (len(abort.Workspaces) > 0) != (keys != "") || (abort.Retries == 0) != (keys != "") {
			t.Errorf("with %q, the last task is %+v", keys, abort)
		}
	}
}
