package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
)

// watchFlag carries a watch's checks beside those of the stage's verification.
const watchFlag = "watch-with"

// Bake is the checking that follows a plan's promotion.
type Bake struct {
	// Args are flags of finalize.
	Args Args
	// Takes is the longest that it is meant to take.
	Takes time.Duration
}

// Given reports whether the plan has a bake time.
func (b Bake) Given() bool { return len(b.Args) > 0 }

func keysOf(flags []command.Flag) []key {
	return slices.DeleteFunc(verifyKeys(), func(k key) bool { return !command.Has(flags, k.flag.Name) })
}

func watchKeys() []key { return keysOf(command.WatchFlags()) }

func bakeKeys() []key { return keysOf(command.BakeFlags()) }

// sizeKeys are those by which a step has pods and traffic of its own, and waitKeys those that a step can do with alone.
func sizeKeys() []string { return []string{"replicas", "weight", "match", "traffic"} }

func waitKeys() []string { return []string{"pause", "approve", "verify"} }

// keepPlace gives a step that only waits or verifies the pods and traffic of the one before it.
func keepPlace(r *reader, all []step) {
	for i := range all {
		s := &all[i]
		has := func(key string) bool { return s.at.Get(key).Node != nil }
		if slices.ContainsFunc(sizeKeys(), has) || !slices.ContainsFunc(waitKeys(), has) {
			continue
		} else if i == 0 {
			r.failf(s.at, "the first step has no size, and there is none before it to keep\nAdd a weight or replicas.")
			return
		}
		before := all[i-1]
		s.replicas, s.weight, s.traffic = before.replicas, before.weight, before.traffic
		s.matches, s.keepMatch, s.sticky = before.matches, before.keepMatch, before.sticky
	}
}

// onlyCheckKeys is Doc.Only, but says why a key of verify has no place in a watch or a bake.
func onlyCheckKeys(r *reader, doc yamldoc.Doc, what string, valid []key) {
	for _, k := range verifyKeys() {
		if at := doc.Get(k.name); at.Node != nil && !slices.Contains(namesOf(valid), k.name) {
			r.failf(at, "%s cannot have %s\nGive it to a step's verify.", what, k.name)
		}
	}
	if r.check(doc.Only(namesOf(valid))) {
		r.flags(valid, doc) // A value is checked even if nothing uses it.
	}
}

// watches reads the key watch, of the plan or of a step.
func watches(r *reader, doc yamldoc.Doc) bool {
	if doc.IsMapping() {
		onlyCheckKeys(r, doc, "a watch", watchKeys())
		return true
	}
	return r.on(doc)
}

// readWatches says which steps are watched, and with which checks.
func readWatches(r *reader, doc yamldoc.Doc, all []step) {
	top := doc.Get("watch")
	if top.Node != nil && (len(top.Items()) == 0 || !top.IsMapping() && r.text(top) == "") {
		r.failf(top, "there is no value\nGive one, or remove the key.")
	}
	planned, used := watches(r, top), false
	for i := range all {
		s := &all[i]
		own, waits := s.at.Get("watch"), s.pause > 0 || s.approve
		if own.Node == nil {
			s.watch, used = planned && waits, used || waits
		} else if s.watch = watches(r, own); s.watch && !waits {
			s.watch = false
			r.notef("the watch on line %d never runs: its step has no pause or approval", own.Line)
		}
		if s.watching = readWatchChecks(r, doc, *s, yamldoc.Doc{}); s.watch && !checksMore(s.watching) && checksMore(s.checks) && doc.Get("workloads").Node == nil {
			r.notef("the step on line %d is watched only for its pods' health: a watch takes its checks from the top-level verify, not from a step's, and runs no Job", s.at.Line)
		}
	}
	if planned && !used {
		r.notef("the watch on line %d never runs: it needs a step with a pause or an approval, and no watch of its own", top.Line)
	}
}

// checksMore reports whether flags of verify check more than the pods' health.
func checksMore(flags Args) bool { return flags.has("checks") || len(flags.Without(OfRun)) > 0 }

// readWatchChecks returns the checks of a step's watch. own is the verify of one of several workloads.
func readWatchChecks(r *reader, doc yamldoc.Doc, s step, own yamldoc.Doc) Args {
	if !s.watch {
		return nil
	}
	keys := s.at.Get("watch")
	if !keys.IsMapping() && doc.Get("watch").Node != nil { // A step's "true" must not take the plan's checks away.
		keys = doc.Get("watch")
	}
	return withNoJob(r, keys, r.flags(watchKeys(), doc.Get("verify"), keys, own))
}

// withNoJob refuses a Job in a list of checks that is written in the plan. One in a file is refused by the step that reads it.
func withNoJob(r *reader, at yamldoc.Doc, flags Args) Args {
	if list := flags.Get("checks"); Inline(list) {
		checks, _, _ := ReadChecks(list, nil, flags.Without(OfRun)) // The step reports what else is wrong.
		if slices.ContainsFunc(checks, func(c Check) bool { return c.Args.has("job") }) {
			r.failf(at, "%s", analysis.ErrJobInWatch)
		}
	}
	return flags
}

// withWatch adds a step's watch to its stage.
func withWatch(stage Stage, s step, d draft) Stage {
	if !s.watch {
		return stage
	}
	// Only the abort that ends a release runs onAbort, so with that key no watch rolls back by itself.
	if len(d.delivery.OnAbort) > 0 && s.watching.Get("on-fail") == string(steps.Abort) {
		s.watching = s.watching.Under(Args{{"on-fail", string(steps.Cut)}})
	}
	watch := withInconclusiveWait(Stage{Args: slices.Clone(s.watching), Takes: overtime(s.watching)}, d.approvalTimeout)
	stage.Args = stage.Args.with(watchFlag, encodeMember(watch.Args))
	for _, waits := range []bool{s.pause > 0, s.approve} {
		if waits {
			stage.Takes += watch.Takes
		}
	}
	return stage
}

// overtime is the longest that checks go on after their wait, for want of data.
func overtime(checks Args) time.Duration {
	longest, _ := time.ParseDuration(checks.Get("duration")) // Both have been checked, and none reads as 0.
	shortest, _ := time.ParseDuration(checks.Get("min-duration"))
	return cmp.Or(longest, max(shortest, steps.DefaultComparisonDuration))
}

// ParseWatch reads the value of --watch-with. The items of a list are on a line each.
func ParseWatch(text string) (flags Args, err error) {
	var values map[string]string
	if json.Unmarshal([]byte(text), &values) != nil || values == nil { // The error could quote a credential.
		return nil, fault.Invalid.Errorf("--watch-with is not a JSON object of strings\n" + `Write it like {"load-path":"/items"}.`)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !command.Has(command.WatchFlags(), name) {
			return nil, fault.Invalid.Errorf("--watch-with cannot have %.64q\nGive it flags of verify, other than job and report.", name)
		}
		flags = flags.with(name, values[name])
	}
	return flags, nil
}

// Watch returns the stage's watch as flags of wait, or none if it is not watched.
func (s Stage) Watch() (flags Args) {
	for _, arg := range s.Args { // This package has written them, so they parse.
		switch arg.Name {
		case watchFlag:
			checks, _ := ParseWatch(arg.Value)
			return append(Args{{"watch", "true"}}, checks...)
		case "member":
			if own, _ := ParseMember(arg.Value); own.has(watchFlag) {
				checks, _ := ParseWatch(own.Get(watchFlag))
				flags = flags.with("member", encodeMember(checks.with("workload", own.Get("workload"))))
			}
		}
	}
	if len(flags) == 0 {
		return nil
	}
	return append(Args{{"watch", "true"}}, flags...)
}

// Checks returns the flags of every stage, watch and bake, and those that each workload has in them.
func (p *Plan) Checks() []Args {
	all := []Args{p.Bake.Args}
	for _, s := range p.Stages {
		all = append(all, s.Args, s.Watch())
	}
	for _, arg := range slices.Concat(all...) {
		if arg.Name == "member" {
			own, _ := ParseMember(arg.Value) // This package has written it.
			all = append(all, own)
		}
	}
	return all
}

// readBake reads the key bake, once the workloads are known.
func readBake(r *reader, doc yamldoc.Doc, d draft) (bake Bake) {
	at := doc.Get("bake")
	if at.Node == nil {
		return bake
	}
	length := at
	if at.IsMapping() {
		onlyCheckKeys(r, at, "a bake", bakeKeys())
		length = at.Get("duration")
	}
	lasts := r.duration(length)
	switch {
	case lasts == 0:
		r.failf(cmp.Or(length, at), "the bake has no time\nWrite \"bake: 10m\", or give its mapping a duration.")
	case d.batch.Get("promotion") == byOwner || d.batch.Get("with-config") == "true":
		r.failf(at, "a bake undoes a bad promotion, and undo cannot take back one by the owner, or one with withConfig\nRemove bake, and watch a pause after the last step instead.")
	}
	// The bake's own duration is its length. That of verify keeps the meaning that it has for a watch.
	isDuration := func(k key) bool { return k.name == "duration" }
	checksOf := func(own yamldoc.Doc) Args {
		checks := append(r.flags(slices.DeleteFunc(bakeKeys(), isDuration), doc.Get("verify"), at, own), r.flags([]key{stageKey("duration", "duration")}, doc.Get("verify"), own)...)
		bake.Takes = max(bake.Takes, lasts+overtime(checks))
		if !checksMore(checks) && (own.Get("job").Given() || slices.ContainsFunc(d.steps, func(s step) bool { return checksMore(s.checks) })) {
			r.notef("the bake on line %d checks only the pods' health: it takes its checks from the top-level verify, not from a step's, and runs no Job", at.Line)
		}
		return withNoJob(r, at, checks)
	}
	var checks Args
	if len(d.members) == 0 {
		checks = checksOf(yamldoc.Doc{})
	}
	for _, m := range d.members {
		checks = checks.with("member", encodeMember(checksOf(m.verify).with("workload", m.own.Get("workload"))))
	}
	bake.Args = append(Args{{"bake", spell(lasts)}}, checks...)
	return bake
}

// goOn reports whether the checks of a verify run in a watch or a bake. A Job does not.
func goOn(doc, verify yamldoc.Doc, all []step) bool {
	return !verify.Get("job").Given() && (doc.Get("bake").Given() || slices.ContainsFunc(all, func(s step) bool { return s.watch }))
}

func watchProperty(description string) object {
	return described(object{"anyOf": []object{boolean(), {"$ref": "#/$defs/watch"}}}, description)
}

func bakeProperty() object {
	keys := properties(bakeKeys())
	keys["duration"] = described(duration(), "How long the checks go on after the promotion.")
	long := closed(keys)
	long["required"] = []string{"duration"}
	return described(object{"anyOf": []object{duration(), long}},
		"Go on checking for this long after the promotion, and undo it if a check fails. A mapping has the duration, and overrides keys of verify.")
}

// anyKey is the schema of a mapping that has at least one of the keys.
func anyKey(keys ...string) (choices []object) {
	for _, key := range keys {
		choices = append(choices, object{"required": []string{key}})
	}
	return choices
}
