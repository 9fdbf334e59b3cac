package plan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// key is a key of a plan that stands for a flag. The flag's description says how its value is read.
type key struct {
	name string
	flag command.Flag
}

type shape int

const (
	textShape shape = iota
	switchShape
	listShape
	pairsShape
	durationShape
	numberShape
	amountShape
	codesShape
	choiceShape
)

func (k key) shape() shape {
	switch value := k.flag.Value; {
	case k.flag.Kind == command.Switch:
		return switchShape
	case k.flag.Kind == command.List && strings.HasSuffix(value, "=VALUE"):
		return pairsShape
	case k.flag.Kind == command.List:
		return listShape
	case value == "DURATION":
		return durationShape
	case value == "NUMBER" || value == "FACTOR":
		return numberShape
	case value == "N|N%":
		return amountShape
	case value == "CODES":
		return codesShape
	case strings.Contains(value, "|") && value == strings.ToLower(value):
		return choiceShape
	}
	return textShape
}

func (k key) choices() []string { return strings.Split(k.flag.Value, "|") }

func camel(name string) string {
	words := strings.Split(name, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// stageKey describes a flag of the stage command as a key.
func stageKey(name, flag string) key {
	flags := command.Named("stage").Flags()
	return key{name, flags[slices.IndexFunc(flags, func(f command.Flag) bool { return f.Name == flag })]}
}

// commonKeys become Plan.Common.
func commonKeys() []key {
	return []key{
		stageKey("workload", "workload"), stageKey("namespace", "namespace"),
		stageKey("service", "service"), stageKey("services", "service"), stageKey("route", "route"), stageKey("routes", "route"),
		stageKey("settle", "settle"), stageKey("timeout", "timeout"), stageKey("ttl", "ttl"), stageKey("maxLoad", "max-load"),
	}
}

// CommonFlags names the flags that Plan.Common can hold.
func CommonFlags() (names []string) {
	for _, k := range commonKeys() {
		names = append(names, k.flag.Name)
	}
	return slices.Compact(names)
}

// batchKeys go to every stage, since any of them may be the one that starts the release.
func batchKeys() []key {
	return []key{
		stageKey("style", "style"), stageKey("partitionMeans", "partition-means"), stageKey("failureThreshold", "failure-threshold"),
		stageKey("canaryLabels", "canary-label"), stageKey("canaryAnnotations", "canary-annotation"),
		stageKey("ingressDialect", "ingress-dialect"), stageKey("routeScripts", "route-script"),
		stageKey("maxSurge", "max-surge"), stageKey("allowOverlap", "allow-overlap"),
		stageKey("withConfig", "with-config"), stageKey("promotion", "promotion"),
	}
}

func verifyKeys() (keys []key) {
	for _, flag := range command.VerifyFlags() {
		keys = append(keys, key{camel(flag.Name), flag})
	}
	return keys
}

func namesOf(keys ...[]key) (names []string) {
	for _, k := range slices.Concat(keys...) {
		names = append(names, k.name)
	}
	return names
}

// flags reads keys from layers of mappings. The last layer that has a key wins, even with an empty value.
func (r *reader) flags(keys []key, layers ...yamldoc.Doc) (args Args) {
	for _, k := range keys {
		var doc yamldoc.Doc
		for _, layer := range layers {
			if value := layer.Get(k.name); value.Node != nil {
				doc = value
			}
		}
		if doc.Given() {
			args = args.with(k.flag.Name, r.values(k, doc)...)
		}
	}
	return args
}

func (r *reader) values(k key, doc yamldoc.Doc) []string {
	if text := readInline(r, k, doc); text != "" {
		return []string{text}
	}
	switch k.shape() {
	case listShape:
		return r.list(doc)
	case pairsShape:
		return r.pairs(doc)
	case codesShape:
		return []string{strings.Join(r.list(doc), ",")}
	}
	text := r.text(doc)
	if text == "" {
		return nil
	}
	switch k.shape() {
	case switchShape:
		text = strconv.FormatBool(r.on(doc))
	case durationShape:
		text = spell(r.duration(doc))
	case numberShape:
		text = r.number(doc)
	case amountShape:
		text = string(r.amount(doc))
	case choiceShape:
		if !slices.Contains(k.choices(), text) {
			r.failf(doc, "%.64q is not known\nUse one of %s.", text, strings.Join(k.choices(), ", "))
		}
	default:
		if k.flag.Value == "TEXT" {
			text = r.verbatim(doc)
		}
	}
	return []string{text}
}
