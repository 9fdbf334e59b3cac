package plan

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/steps"
)

const (
	maxWaves = 50
	// maxTargets is the most jobs in one matrix, on GitHub and by default on Tekton.
	maxTargets = 256
)

// Names pass through every engine as they are, and a list of them can be written with commas or spaces.
var (
	waveName   = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$`)
	targetName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@-]{0,199}$`)
)

// Waves are the groups of targets that a plan runs in, in order.
type Waves struct {
	List []Wave
	// Undo is onFail: undo.
	Undo bool
}

// Given reports whether the plan has waves.
func (w Waves) Given() bool { return len(w.List) > 0 }

// UsesContexts reports whether some target names a context, and so needs a kubeconfig.
func (w Waves) UsesContexts() bool {
	for _, wave := range w.List {
		for _, target := range wave.Targets {
			if target.Context != "" {
				return true
			}
		}
	}
	return false
}

// Wave is a group of targets that run side by side, and the wait that follows it.
type Wave struct {
	Name    string
	Targets []Target
	// Parallel is how many run at once, if that is fewer than all.
	Parallel int
	Bake     time.Duration
	// ApprovalTimeout is set if the wave ends with an approval.
	ApprovalTimeout time.Duration
}

// Names lists the wave's targets.
func (w Wave) Names() (names []string) {
	for _, target := range w.Targets {
		names = append(names, target.Name)
	}
	return names
}

// Target is a kubeconfig context and a namespace. Either may be left to the run.
type Target struct{ Name, Context, Namespace string }

func waveKeys() []string { return []string{"waves", "parallel", "onFail"} }

func readWaves(r *reader, doc yamldoc.Doc, d draft) (w Waves) {
	list := doc.Get("waves")
	if list.Node == nil {
		for _, key := range waveKeys() {
			if doc.Get(key).Node != nil {
				r.failf(doc.Get(key), "this key is for waves, and the plan has none\nRemove it. What a failed check does is onFail under verify.")
			}
		}
		return w
	}
	requireValues(r, doc, waveKeys())
	var items []yamldoc.Doc
	if list.Given() && r.check(list.Decode(&items)) && len(items) > maxWaves {
		r.failf(list, "a plan has at most %d waves\nUse fewer.", maxWaves)
	}
	if r.err != nil {
		return w
	}
	parallel, lines := readParallel(r, doc.Get("parallel")), map[string]int{}
	for i, item := range list.Items() {
		w.List = append(w.List, readWave(r, item, Wave{Name: strconv.Itoa(i + 1), Parallel: parallel}, d, lines))
	}
	onFail, owner := r.text(doc.Get("onFail")), d.batch.Get("promotion") == byOwner
	switch w.Undo = onFail == "undo"; {
	case !w.Undo && onFail != "" && onFail != "stop":
		r.failf(doc.Get("onFail"), "%.64q is not known\nUse stop or undo.", onFail)
	case owner && !d.promote.Given():
		r.failf(list, "no wave would end, since the plan leaves the promotion to its owner\nAdd promote, with the owner's command.")
	case w.Undo && (owner || d.batch.Get("with-config") == "true"):
		r.failf(doc.Get("onFail"), "undo cannot take back a promotion by the owner, or one with withConfig\nUse stop, and release the old version to go back.")
	}
	return w
}

// requireValues keeps a value that a template left out from removing a gate, or from aiming at the current context.
func requireValues(r *reader, doc yamldoc.Doc, keys []string) {
	for _, key := range keys {
		if value := doc.Get(key); value.Node != nil && (!value.Given() || len(value.Node.Content) == 0 && strings.TrimSpace(peek(value)) == "") {
			r.failf(value, "there is no value\nGive one, or remove the key.")
		}
	}
}

// readWave fills in a wave that has the plan's defaults. lines has the line of each name and place that is taken.
func readWave(r *reader, doc yamldoc.Doc, wave Wave, d draft, lines map[string]int) Wave {
	keys := []string{"name", "targets", "parallel", "bake", "approve"}
	if !r.check(doc.Only(keys)) {
		return wave
	}
	requireValues(r, doc, keys)
	once := func(at yamldoc.Doc, what string) {
		if line, taken := lines[what]; taken {
			r.failf(at, "%s is on line %d too\nList each once, under a name of its own.", what, line)
		}
		lines[what] = at.Line
	}
	if wave.Name = cmp.Or(r.text(doc.Get("name")), wave.Name); !waveName.MatchString(wave.Name) {
		r.failf(doc.Get("name"), "%.64q is not a wave's name\nUse at most 30 lower-case letters, digits and dashes.", wave.Name)
	}
	once(doc, "wave "+wave.Name)
	items := doc.Get("targets").Items()
	if len(items) == 0 || len(items) > maxTargets {
		r.failf(cmp.Or(doc.Get("targets"), doc), "a wave has from 1 to %d targets\nWrite them as in \"targets: [{context: eu-1, namespace: shop}]\".", maxTargets)
		return wave
	}
	for _, item := range items {
		target := readTarget(r, cmp.Or(item, doc))
		once(cmp.Or(item, doc), "target "+target.Name)
		once(cmp.Or(item, doc), "the place "+target.Context+"/"+cmp.Or(target.Namespace, d.common.Get("namespace")))
		wave.Targets = append(wave.Targets, target)
	}
	if wave.Parallel = cmp.Or(readParallel(r, doc.Get("parallel")), wave.Parallel); wave.Parallel >= len(wave.Targets) {
		wave.Parallel = 0
	}
	if wave.Bake = r.duration(doc.Get("bake")); r.on(doc.Get("approve")) {
		wave.ApprovalTimeout = cmp.Or(d.approvalTimeout, steps.DefaultApprovalTimeout)
	}
	return wave
}

func readTarget(r *reader, doc yamldoc.Doc) (t Target) {
	if keys := []string{"name", "context", "namespace"}; !doc.IsMapping() {
		t.Context = r.text(doc)
	} else if r.check(doc.Only(keys)) {
		requireValues(r, doc, keys)
		t = Target{r.text(doc.Get("name")), r.text(doc.Get("context")), r.text(doc.Get("namespace"))}
	}
	switch t.Name = cmp.Or(t.Name, path.Join(t.Context, t.Namespace)); {
	case t.Context == "" && t.Namespace == "":
		r.failf(doc, "the target names no place\nGive it a context, a namespace or both.")
	case strings.ContainsFunc(t.Context, unicode.IsControl):
		r.failf(doc, "%.64q is not a context\nWrite its name on one line.", t.Context)
	case t.Namespace != "" && len(validation.IsDNS1123Label(t.Namespace)) > 0:
		r.failf(doc.Get("namespace"), "%.64q is not a DNS label\nUse at most 63 lower-case letters, digits and dashes.", t.Namespace)
	case !targetName.MatchString(t.Name):
		r.failf(doc, "%.64q cannot name a target\nGive it a name of letters, digits and . _ : / @ -", t.Name)
	}
	return t
}

func readParallel(r *reader, doc yamldoc.Doc) int {
	text := r.text(doc)
	n, err := strconv.Atoi(whole.ReplaceAllString(text, "$1$2"))
	if text != "" && (err != nil || n < 1) {
		r.failf(doc, "%.64q is not a number of targets\nWrite a whole number from 1, or remove the key to run all at once.", text)
	}
	return n
}

func waveProperties() object {
	text := func(description string, pattern *regexp.Regexp) object {
		schema := object{"type": []string{"string", "integer"}, "minLength": 1, "description": description}
		if pattern != nil {
			schema["pattern"] = pattern.String()
		}
		return schema
	}
	parallel := func(description string) object {
		return object{"type": []string{"integer", "string"}, "minimum": 1, "pattern": `^\s*\+?0*[1-9][0-9]*(\.00?)?\s*$`, "description": description}
	}
	target := closed(object{
		"name":      text("What logs, --skip and --target call it. Default: CONTEXT/NAMESPACE, or the one that is given.", targetName),
		"context":   text("A context of the kubeconfig. Default: the run's.", nil),
		"namespace": text("Default: the plan's, or else the context's.", nil),
	})
	target["anyOf"] = []object{{"required": []string{"context"}}, {"required": []string{"namespace"}}}
	either := []object{text("A context of the kubeconfig.", targetName), target}
	wave := closed(object{
		"name": text("Default: its number, from 1.", waveName),
		"targets": object{
			"description": "The clusters and namespaces that are released side by side.",
			"anyOf":       append([]object{{"type": "array", "minItems": 1, "maxItems": maxTargets, "items": object{"anyOf": either}}}, either...),
		},
		"parallel": parallel("How many of its targets run at once. Default: the plan's."),
		"bake":     described(duration(), "The time from its last promotion to the next wave."),
		"approve":  described(boolean(), "Wait for a person before the next wave."),
	})
	wave["required"] = []string{"targets"}
	return object{
		"waves":    object{"type": "array", "minItems": 1, "maxItems": maxWaves, "items": wave, "description": "The groups of targets that the plan runs in, in order."},
		"parallel": parallel("How many targets of a wave run at once. Default: all."),
		"onFail":   object{"enum": []string{"stop", "undo"}, "description": "What a failure in one target does: stop the later waves, or also undo this release's promotions. Default: stop."},
	}
}
