package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/steps"
	"github.com/canary-step/canary-step/pkg/workload"
)

// member is one of a plan's workloads.
type member struct {
	// own are its workload, Services and routes, and images what its first stage releases.
	own, images Args
	// batch, checks and watching take the place of the plan's. The last two are by step.
	batch            Args
	checks, watching []Args
	// verify is its own key of that name.
	verify yamldoc.Doc
}

// ofRelease reports whether a flag is the same for all the workloads of a stage, although keys for one can have it.
func ofRelease(flag string) bool {
	return flag == "promotion" || flag == "with-config" || flag == "report"
}

// networkKeys say which objects a workload is. A plan with several has none at its top.
func networkKeys() []key {
	return slices.DeleteFunc(commonKeys(), func(k key) bool { return !slices.Contains([]string{"workload", "service", "route"}, k.flag.Name) })
}

func forOne(keys []key) []key {
	return slices.DeleteFunc(keys, func(k key) bool { return ofRelease(k.flag.Name) })
}

func memberKeys() []key { return slices.Concat(networkKeys(), forOne(batchKeys())) }

// readWorkloads reads the key workloads, and makes the first one the plan's workload. The steps that end a
// release find the others in its record.
func readWorkloads(r *reader, doc yamldoc.Doc, d *draft) {
	list := doc.Get("workloads")
	if list.Node == nil {
		return
	}
	if n := len(list.Items()); n < 2 || n > steps.MaxWorkloads {
		r.failf(list, "there must be from 2 to %d workloads\nList them in the order of promotion. For one, use the key workload.", steps.MaxWorkloads)
		return
	}
	checkForSeveral(r, doc, *d)
	lines := map[string]int{}
	for _, item := range list.Items() {
		m := readMember(r, doc, item, *d)
		if id := m.own.Get("workload"); lines[id] > 0 {
			r.failf(item, "%s is also on line %d\nKeep one.", id, lines[id])
		} else {
			lines[id] = item.Line
		}
		d.members = append(d.members, m)
	}
	d.common = append(Args{{"workload", d.members[0].own.Get("workload")}}, d.common...)
}

// checkForSeveral refuses the top-level keys that are for one workload.
func checkForSeveral(r *reader, doc yamldoc.Doc, d draft) {
	for _, k := range networkKeys() {
		if at := doc.Get(k.name); at.Node != nil {
			r.failf(at, "this is for one workload, and the plan has several\nMove it into an item of workloads.")
		}
	}
	switch {
	case d.delivery.Given():
		r.failf(cmp.Or(doc.Get("deliver"), doc.Get("expectImage")), "a hold is for one workload, and the plan has several\nUse manifest and promote.")
	case d.batch.Get("with-config") == "true" && d.batch.Get("promotion") != byOwner:
		r.failf(doc.Get("withConfig"), "promoted configuration cannot be undone if a later workload fails\nUse promote, which also tests the configuration.")
	}
}

func readMember(r *reader, doc, item yamldoc.Doc, d draft) (m member) {
	at, text := item, peek(item) // KIND/NAME alone is short for the key workload.
	if item.IsMapping() {
		r.check(item.Only(append(namesOf(memberKeys()), "image", "verify")))
		at, text = cmp.Or(item.Get("workload"), item), r.text(item.Get("workload"))
	}
	ref, err := workload.Parse("", text)
	if err != nil {
		r.failf(cmp.Or(at, doc), "%v", err)
		return m
	}
	m.own = r.flags(networkKeys(), item).Under(Args{{"workload", ref.ID()}})
	m.batch = append(r.flags(forOne(batchKeys()), doc, item), d.batch.Without(func(name string) bool { return !ofRelease(name) })...)
	m.images = Args{}.with("image", readImages(r, item.Get("image"), d)...)
	own := item.Get("verify")
	if own.Node != nil && r.check(own.Only(namesOf(forOne(verifyKeys())))) {
		r.flags(verifyKeys(), own) // A value is checked even if no step uses it.
	}
	used := false
	for _, s := range d.steps {
		m.checks, used = append(m.checks, r.flags(verifyKeys(), doc.Get("verify"), s.at.Get("verify"), own)), used || s.verify
		m.watching = append(m.watching, readWatchChecks(r, doc, s, own))
	}
	if m.verify = own; own.Given() && !used && !goOn(doc, own, d.steps) {
		r.notef(`the checks on line %d never run: add "verify: true" to the steps that they are for`, own.Line)
	}
	return m
}

func readImages(r *reader, doc yamldoc.Doc, d draft) []string {
	images := r.list(doc)
	if doc.Node != nil && len(images) == 0 {
		r.failf(doc, "there is no value\nGive one, or remove the key.")
	}
	for _, name := range variable.FindAllString(strings.Join(images, "\n"), -1) {
		if name != ImageVariable {
			r.failf(doc, "%.64q is not known in an image\nUse %s.", name, ImageVariable)
		} else if d.manifest.Uses(ImageVariable) {
			r.failf(doc, "the manifest's command has %s, and so gives each workload its image\nRemove this key.", ImageVariable)
		}
	}
	return images
}

// stagesTogether returns the stages of a plan with several workloads. Each has the flags that the step itself gives, and
// the flag member for each workload.
func stagesTogether(d draft) []Stage {
	stages := make([]Stage, len(d.steps))
	for n, m := range d.members {
		alone := d
		alone.members, alone.batch, alone.steps = nil, m.batch, slices.Clone(d.steps)
		for i := range alone.steps {
			alone.steps[i].checks, alone.steps[i].watching = m.checks[i], m.watching[i]
		}
		for i, own := range alone.stages() {
			if n == 0 {
				stages[i] = own
				stages[i].Args = own.Args.Without(ofMember)
			}
			flags := slices.Concat(m.own, own.Args.Without(func(name string) bool { return !ofMember(name) }))
			if i == 0 {
				flags = append(flags, m.images...)
			}
			stages[i].Args, stages[i].Takes = stages[i].Args.with("member", encodeMember(flags)), max(stages[i].Takes, own.Takes)
		}
	}
	return stages
}

// ofMember reports whether a flag of stage can differ between the workloads.
func ofMember(flag string) bool {
	return flag == "image" || flag == "prestart" || flag == watchFlag || slices.ContainsFunc(append(memberKeys(), forOne(verifyKeys())...), func(k key) bool { return k.flag.Name == flag })
}

func encodeMember(flags Args) string {
	values := map[string]string{}
	for _, arg := range flags.Joined() {
		values[arg.Name] = arg.Value
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(values) // Plain data always encodes.
	return strings.TrimSpace(text.String())
}

// ParseMember reads the value of --member. The items of a list are on a line each.
func ParseMember(text string) (flags Args, err error) {
	var values map[string]string
	if json.Unmarshal([]byte(text), &values) != nil || values["workload"] == "" { // The error could quote a credential.
		return nil, fault.Invalid.Errorf("--member is not a JSON object of strings with a workload\n" + `Write it like {"workload":"deployment/api","image":"api:2"}.`)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !ofMember(name) {
			return nil, fault.Invalid.Errorf("--member cannot have %.64q\nGive it the workload, image, service, route, style and checks, by the names of their flags.", name)
		}
		flags = flags.with(name, values[name])
	}
	return flags, nil
}

// workloadsOf returns the names of a plan's workloads, and all their images.
func workloadsOf(d draft) (ids, images []string) {
	for _, m := range d.members {
		ids = append(ids, m.own.Get("workload"))
		for _, arg := range m.images {
			images = append(images, arg.Value)
		}
	}
	return ids, images
}

// workloadsProperty describes the key workloads.
func workloadsProperty() object {
	name := object{"type": "string", "pattern": "^[^/]+/[^/]+$", "description": stageKey("", "workload").flag.Usage}
	keys := properties(memberKeys())
	maps.Copy(keys, object{
		"workload": name,
		"image":    described(stageKey("", "image").schema(), "Its new image, as [CONTAINER=]REF, or a list. "+ImageVariable+" is the text of --image."),
		"verify":   described(closed(properties(forOne(verifyKeys()))), "Its own checks. These keys override those of the plan and of its steps."),
	})
	item := closed(keys)
	item["required"] = []string{"workload"}
	return object{
		"description": "The workloads that are released together, in the order of promotion.",
		"type":        "array", "minItems": 2, "maxItems": steps.MaxWorkloads, "items": object{"anyOf": []object{name, item}},
	}
}
