package plan

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const beforeWaves = "workload: deployment/web\nsteps: [{replicas: 1}]\n"

func TestWavesAreRead(t *testing.T) {
	p := mustParse(t, beforeWaves+`parallel: 2
onFail: undo
approvalTimeout: 2h
waves:
  - {targets: staging, bake: 30m}
  - name: eu
    approve: true
    targets: ["arn:aws:eks:eu-west-1:1:cluster/a", {context: b, namespace: shop}, {namespace: outlet}]
  - {parallel: "1", targets: [{name: us, context: "the US"}, ap]}
`)
	want := Waves{Undo: true, List: []Wave{
		{Name: "1", Bake: 30 * time.Minute, Targets: []Target{{"staging", "staging", ""}}},
		{Name: "eu", Parallel: 2, ApprovalTimeout: 2 * time.Hour, Targets: []Target{
			{"arn:aws:eks:eu-west-1:1:cluster/a", "arn:aws:eks:eu-west-1:1:cluster/a", ""}, {"b/shop", "b", "shop"}, {"outlet", "", "outlet"},
		}},
		{Name: "3", Parallel: 1, Targets: []Target{{"us", "the US", ""}, {"ap", "ap", ""}}},
	}}
	if diff := cmp.Diff(want, p.Waves); diff != "" {
		t.Error(diff)
	}
	if plain := mustParse(t, beforeWaves); p.ID != plain.ID {
		t.Errorf("the waves changed the id from %s to %s, so an edit of them would restart a target's step", plain.ID, p.ID)
	}
}

func TestMistakesInWavesNameTheirLine(t *testing.T) {
	const one = "waves: [{targets: [a]}]\n"
	for text, want := range map[string]string{
		"waves:":                          "3: waves: there is no value",
		"waves: []":                       "3: waves: there is no value",
		"waves: {targets: [a]}":           "3: .*list",
		"waves: [~]":                      "3: ",
		"waves: [[a, b]]":                 "3: ",
		"waves: [{name: a}]":              "3: .*from 1 to 256 targets",
		"waves: [{targets: [a, ~]}]":      "3: .*names no place",
		"waves: [{targets: [{name: a}]}]": "3: .*names no place",
		"waves: [{targets: [{context: '', namespace: a}]}]": "3: .*there is no value",
		"waves: [{targets: [a], approve: }]":                "3: .*there is no value",
		"waves: [{targets: [a], bake: ''}]":                 "3: .*there is no value",
		"waves: [{targets: [a], bake: 30}]":                 "3: .*not a time",
		"waves: [{targets: [a], bakes: 1m}]":                `3: .*Did you mean "bake"`,
		"waves: [{targets: [a], name: EU}]":                 "3: .*not a wave's name",
		"waves: [{targets: [a], parallel: 0}]":              "3: .*not a number of targets",
		"waves: [{targets: [a], parallel: 50%}]":            "3: .*not a number of targets",
		"waves: [{targets: ['$(a)']}]":                      "3: .*cannot name a target",
		"waves: [{targets: [{namespace: A_}]}]":             "3: .*not a DNS label",
		"waves:\n- targets: [a]\n- targets: [a]":            "5: .*target a is on line 4 too",
		"waves:\n- targets: [a]\n- {name: 1, targets: b}":   "5: .*wave 1 is on line 4 too",
		"waves: [{targets: [a, {name: b, context: a}]}]":    "3: .*the place a/ is on line 3 too",
		"parallel: 2":            "3: parallel: this key is for waves",
		"onFail: undo":           "3: onFail: this key is for waves",
		one + "onFail: abort":    "4: .*Use stop or undo",
		one + "promotion: owner": "3: .*no wave would end",
		one + "onFail: undo\npromote: [helm, upgrade]": "4: .*undo cannot take back",
		one + "onFail: undo\nwithConfig: true":         "4: .*undo cannot take back",
	} {
		refused(t, beforeWaves+text, want)
	}
}
