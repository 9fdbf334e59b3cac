package script

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/lua"
	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

const (
	// noWeight is the weight that a script gets with a match.
	noWeight = -1
	// cookieHeader is the header name by which Ingress scripts know a cookie. Its value is the cookie's name.
	cookieHeader = "canary-by-cookie"
	// cookieValue is the only value of a cookie that such a script sends to the canary.
	cookieValue = "always"
)

// scriptCall is a script with the object to run it on.
type scriptCall struct {
	scripted
	name  string
	data  object
	split router.Split
}

func (c scriptCall) refuse(format string, args ...any) error {
	return fault.Invalid.Errorf("the script for %s %s", c.name, fmt.Sprintf(format, args...))
}

// checked returns the data as the script leaves it, unless the script leaves it the same for a different request.
func (c scriptCall) checked(t router.Traffic) (object, error) {
	if c.source == "" {
		return nil, c.refuse("is empty, or was lost with the release record\nAbort, and start again with --route-script.")
	}
	if t.Mirror != 0 {
		return nil, c.refuse("has no input for a mirror\nUse set-weight or match-headers.")
	}
	if t.Combines() {
		return nil, c.refuse("gets either a weight or a match\nLeave out --keep-match.")
	}
	if t.Sticky != nil {
		return nil, c.refuse("has no input for sticky sessions\nLeave out --sticky.")
	}
	weight, matches := t.Weight, edit.DistinctMatches(t.Matches) // A script is right to ignore a repetition.
	if len(matches) > 0 {
		weight = noWeight
	}
	out, err := c.run(weight, matches)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(out, c.data) {
		return nil, c.refuse("changes nothing for %s\nCheck that the object points at Service/%s where the script looks.", t, c.split.Stable)
	}
	for _, other := range nearbyRequests(weight, matches) {
		// A script that fails for the other request has told the two apart.
		got, err := c.run(other.weight, other.matches)
		if err != nil && fault.Of(err) != fault.Invalid {
			return nil, err
		}
		if reflect.DeepEqual(got, out) {
			return nil, c.refuse("ignores %s: its result is the same without it\nChange the script or the step.", other.lacks)
		}
	}
	return out, nil
}

// nearbyRequest is a request that lacks one part of the real one.
type nearbyRequest struct {
	weight  int
	matches []router.Match
	lacks   string
}

func nearbyRequests(weight int, matches []router.Match) (nearby []nearbyRequest) {
	if len(matches) == 0 {
		return []nearbyRequest{{lacks: "the weight"}}
	}
	for i, m := range matches {
		add := func(lacks string, instead router.Match) {
			others := slices.Clone(matches)
			if others[i] = instead; len(instead) == 0 {
				others = slices.Delete(others, i, i+1)
			}
			nearby = append(nearby, nearbyRequest{weight, others, lacks})
		}
		for j, condition := range m {
			add(condition.Text(), slices.Delete(slices.Clone(m), j, j+1))
			if condition.Type == router.HeaderRegex {
				literal := slices.Clone(m)
				literal[j].Type = router.Header
				add("the type RegularExpression of header "+condition.Name, literal)
			}
		}
	}
	return nearby
}

func (c scriptCall) run(weight int, matches []router.Match) (object, error) {
	input, err := c.input(weight, matches)
	if err != nil {
		return nil, err
	}
	output, err := lua.Run(c.source, []byte(edit.Encode(input)))
	if _, own := errors.AsType[lua.Error](err); own {
		return nil, c.refuse("failed: %s", err)
	} else if err != nil {
		return nil, fmt.Errorf("run the script for %s: %w", c.name, err)
	}
	result := edit.DecodeObject(output)
	if result == nil && string(output) != "null" {
		return nil, c.refuse("returned a list\nReturn a table with names for keys.")
	}
	out := maps.Clone(c.data)
	if c.copyOf != nil {
		out["annotations"], err = c.metadata("annotations", result)
		return out, err
	}
	if spec, had := c.data["spec"]; result["spec"] != nil {
		out["spec"] = fromLua(spec, result["spec"])
	} else if had && throughLua(spec) != nil {
		return nil, c.refuse("returned no spec\nEnd it with: return obj.data.")
	}
	for _, field := range scriptMetadata() {
		if out[field], err = c.metadata(field, result[field]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// metadata checks the labels or annotations that a script returned.
func (c scriptCall) metadata(field string, value any) (object, error) {
	entries, ok := value.(object)
	if !ok && value != nil {
		return nil, c.refuse("returned %s that are not a table with names for keys", field)
	}
	out := object{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if edit.IsOurKey(key) {
			return nil, c.refuse("sets %s, but keys under %s are reserved\nUse another.", key, names.Prefix)
		}
		if out[key], ok = entries[key].(string); !ok {
			return nil, c.refuse("returned %s whose %q is not a string\nUse tostring.", field, key)
		}
	}
	return out, nil
}

// input is the script's obj.
func (c scriptCall) input(weight int, matches []router.Match) (object, error) {
	input := object{"canaryService": c.split.Canary}
	if c.copyOf != nil {
		input["annotations"], input["weight"] = c.data["annotations"], strconv.Itoa(weight)
	} else {
		data := maps.Clone(c.data)
		for _, field := range scriptMetadata() {
			if len(edit.Child(data, field)) == 0 {
				delete(data, field)
			}
		}
		input["data"], input["stableService"] = data, c.split.Stable
		input["canaryWeight"], input["stableWeight"] = weight, 100-weight
	}
	var forms []map[string][]object
	for _, m := range matches {
		form := map[string][]object{}
		for _, condition := range m {
			field, test, err := c.condition(condition)
			if err != nil {
				return nil, err
			}
			form[field] = append(form[field], test)
		}
		forms = append(forms, form)
	}
	input["matches"] = forms
	return input, nil
}

// condition returns a condition's form, and the field of a match that lists it.
func (c scriptCall) condition(condition router.Condition) (string, object, error) {
	field, test := "headers", object{"type": "Exact", "name": condition.Name, "value": condition.Value}
	switch condition.Type {
	case router.Header, router.HeaderRegex:
		if c.copyOf != nil && condition.Name == cookieHeader {
			return "", nil, c.refuse("would take the header %s for a cookie\nUse --cookie NAME=always, or another header.", cookieHeader)
		}
		if condition.Type == router.HeaderRegex {
			test["type"] = "RegularExpression"
		}
	case router.QueryParam:
		field = "queryParams"
	case router.Cookie:
		if c.copyOf == nil {
			return "", nil, c.refuse("has no input for a cookie\nUse --header-regex cookie=PATTERN.")
		}
		if condition.Value != cookieValue {
			return "", nil, c.refuse("has no input for a cookie's value\nUse --cookie %s=always.", condition.Name)
		}
		test["name"], test["value"] = cookieHeader, condition.Name
	default:
		return "", nil, c.refuse("has no input for --%s\nMatch a header or a query parameter.", condition.Type)
	}
	return field, test, nil
}
