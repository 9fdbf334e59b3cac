package gateway

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/policy"
	"github.com/canary-step/canary-step/internal/router"
)

// rulePolicies is the part of the Router that knows of policies that name one rule of a route.
type rulePolicies struct{}

// ValidatePolicies refuses a match whose requests would skip a policy, because the rule that they take has another name
// or is in another route.
func (rulePolicies) ValidatePolicies(ctx context.Context, s router.Scope, r router.Route, t router.Traffic) error {
	if r.Kind.Streams || len(t.Matches) == 0 && t.Sticky == nil {
		return nil
	}
	for _, service := range s.Served(r) {
		copies, err := ruleCopies(r.Kind, r.Object, s.Split(service), t)
		if err == nil && len(copies) > 0 {
			err = validateRuleCopies(ctx, s, r, copies)
		}
		if err != nil {
			return err
		}
	}
	return validateNeighbours(ctx, s, r, t)
}

func validateRuleCopies(ctx context.Context, s router.Scope, r router.Route, copies []addedRule) error {
	sets, err := policy.ReadOrWarn(ctx, s.View, r.Namespace, policy.OnRule, s.Warnf)
	for _, set := range sets {
		for _, c := range copies {
			if gap := set.RuleGap(set.Owners, r.Object, c.original, c.name); gap != nil {
				return fault.Invalid.Errorf("%s/%s applies to rule %s of %s, and the matching requests would take a new rule, %s, and bypass it\n"+
					"Add sectionName %[5]s to its targets, or use a plain weight.", gap.GetKind(), gap.GetName(), c.original, r, c.name)
			}
		}
	}
	return err
}

// addedRule is a rule that we add to a route, for some of the requests of a named rule.
type addedRule struct{ name, original string }

// ruleCopies returns the rules that traffic adds for named ones. A copy's name starts with its original's, which may be
// cut short or be the start of others, so the edit is made a second time with names that cannot be confused.
func ruleCopies(editor router.Editor, obj *kube.Object, split router.Split, traffic router.Traffic) (copies []addedRule, err error) {
	owners, err := editor.Apply(obj, split, router.Traffic{})
	if err != nil {
		return nil, err
	}
	edited, err := editor.Apply(owners, split, traffic)
	if err != nil {
		return nil, err
	}
	tag := func(i int) string { return fmt.Sprintf("rule-%d-tag", i) }
	tagged := owners.DeepCopy()
	for i, rule := range rulesOf(tagged) {
		rule["name"] = tag(i)
	}
	if tagged, err = editor.Apply(tagged, split, traffic); err != nil {
		return nil, err
	}
	names := ruleNames(edited)
	for i, original := range ruleNames(owners) {
		for at, name := range ruleNames(tagged) {
			if original != "" && name != tag(i) && strings.HasPrefix(name, tag(i)) {
				copies = append(copies, addedRule{names[at], original})
			}
		}
	}
	return copies, nil
}

func ruleNames(obj *kube.Object) (names []string) {
	for _, rule := range rulesOf(obj) {
		name, _, _ := unstructured.NestedString(rule, "name")
		names = append(names, name)
	}
	return names
}
