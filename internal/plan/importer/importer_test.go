package importer_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/plan/importer"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// A translation is a file, and what must come of it.
type translation struct {
	name, file string
	// want has the plan's keys to compare, by paths such as steps.0.verify. noted and refused are patterns.
	want, noted, refused string
}

func translate(file string) (importer.Result, error) {
	docs, err := yamldoc.Parse("in.yaml", []byte(file))
	if err != nil || len(docs) == 0 || !importer.Takes(docs[0]) {
		return importer.Result{}, fault.Invalid.Errorf("the first document cannot be translated: %v", err)
	}
	return importer.Translate(docs[0], docs[1:], importer.Options{})
}

var placed = regexp.MustCompile(`^in\.yaml:[1-9]\d*: `)

func check(t *testing.T, cases []translation) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			got, err := translate(tc.file)
			if tc.refused != "" {
				if fault.Of(err) != fault.Invalid || !placed.MatchString(err.Error()) || !regexp.MustCompile(tc.refused).MatchString(err.Error()) {
					t.Fatalf("got %v and\n%s\nwant a refusal with its line and %q", err, got.Plan, tc.refused)
				}
				return
			}
			if err == nil {
				_, err = plan.Parse("in.yaml", []byte(tc.file))
			}
			if err != nil {
				t.Fatalf("%v in\n%s", err, got.Plan)
			}
			for _, note := range got.Notes {
				if !placed.MatchString(note) {
					t.Errorf("the note %q names no line", note)
				}
			}
			if !regexp.MustCompile(tc.noted).MatchString(strings.Join(got.Notes, "\n")) {
				t.Errorf("want a note with %q, got %q", tc.noted, got.Notes)
			}
			has(t, got.Plan, tc.want)
		})
	}
}

func has(t *testing.T, text []byte, paths string) {
	t.Helper()
	var whole any
	var want map[string]any
	if errText, errWant := yaml.Unmarshal(text, &whole), yaml.Unmarshal([]byte("{"+paths+"}"), &want); errText != nil || errWant != nil {
		t.Fatal(errText, errWant)
	}
	for path, value := range want {
		got := whole
		for part := range strings.SplitSeq(path, ".") {
			fields, _ := got.(map[string]any)
			items, _ := got.([]any)
			got = fields[part]
			for i, item := range items {
				if fmt.Sprint(i) == part {
					got = item
				}
			}
		}
		if diff := cmp.Diff(value, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s\nin\n%s", path, diff, text)
		}
	}
}

func example(t testing.TB, names ...string) string {
	t.Helper()
	var files []string
	for _, name := range names {
		text, err := os.ReadFile("../../../examples/import/" + name)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, string(text))
	}
	return strings.Join(files, "---\n")
}

// Any one value may be of the wrong shape, or missing. That gives a plan or a refusal with a line, and never a panic.
func TestEveryValueMayBeWrong(t *testing.T) {
	value := regexp.MustCompile(`(?m)(\w+: )([^{\[|\n][^,}\n]*|\{.*\}$|\[.*\]$)|(\w+:)\n((?: {4,}.*\n)+)`)
	tried := 0
	for _, file := range []string{example(t, "rollout.yaml", "analysis.yaml"), example(t, "canary.yaml")} {
		for line := range strings.Lines(file) {
			start := strings.Index(file, line)
			at := value.FindStringSubmatchIndex(file[start:])
			for _, wrong := range []string{"null", "[]", "[null]", "{}", "{a: b}", "-1", `""`} {
				if at == nil {
					continue
				}
				edited := file[:start+max(at[3], at[7])] + " " + wrong + map[bool]string{true: "\n"}[at[7] > 0] + file[start+at[1]:]
				if _, err := plan.Parse("in.yaml", []byte(edited)); err != nil && !placed.MatchString(err.Error()) {
					t.Errorf("%v names no line, for\n%s", err, edited)
				}
				tried++
			}
		}
	}
	if tried < 500 {
		t.Errorf("only %d files were tried", tried)
	}
}
