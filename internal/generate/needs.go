package main

import (
	"slices"

	"github.com/canary-step/canary-step/internal/companion/companions"
	"github.com/canary-step/canary-step/internal/configs"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/policy"
	"github.com/canary-step/canary-step/internal/router/providers"
	"github.com/canary-step/canary-step/pkg/workload"
)

// purpose is one section of a Role.
type purpose struct {
	comment string
	needs   []kube.Need
}

// purposes are all that the Role is for. Only the steps' own needs are written here; the others come from their lists.
func purposes() []purpose {
	return []purpose{
		{"The release record, the ConfigMaps that the pods use, and the canary's copies of them.", []kube.Need{kube.Read(kube.ConfigMaps), configs.Needs(kube.ConfigMaps)}},
		{"Events on the workload.", []kube.Need{{Type: kube.Events, Verbs: []string{"create"}}}},
		{"The endpoints of both sides.", []kube.Need{kube.Read(kube.EndpointSlices)}},
		{"The Services, and what else is made for the canary.", companions.Needs().Required},
		{"Autoscalers and disruption budgets, to see how they bear on a release.", []kube.Need{
			{Type: kube.Autoscalers, Verbs: []string{"list"}},
			{Type: kube.NewType("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget"), Verbs: []string{"list"}},
		}},
		{"Workloads. A pod is patched for its labels, and deleted or evicted only to be replaced.", workload.Needs()},
		{"Routes.", providers.Needs()},
		{"Optional: the requests of --load-path, which go to the pods through the API server. See docs/load.md.", []kube.Need{
			{Type: kube.NewType("", "v1", "pods/proxy", "PodProxyOptions"), Verbs: []string{"get"}},
		}},
		{"Optional: policies, to see that they cover the canary, and to copy those that may be. See docs/copies.md.", companions.Needs().Optional},
		{"Optional: what selects pods by their labels, to see that it selects a canary whose owner promotes. See docs/gitops.md.", podPolicyNeeds()},
	}
}

// podPolicyNeeds are those that the policies on Services do not cover already.
func podPolicyNeeds() (needs []kube.Need) {
	for _, kind := range policy.PodKinds() {
		if !slices.Contains(policy.Resources(), kind.GroupResource) {
			needs = append(needs, kube.Need{Type: kube.Type{GroupVersionResource: kind.WithVersion("")}, Verbs: []string{"list"}})
		}
	}
	return needs
}
