package workload

import (
	"context"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/kube"
)

// kind describes one kind of workload.
type kind struct {
	// name is the spelling in records and markers, so it never changes.
	name    string
	aliases []string
	typ     kube.Type
	styles  []Style // the first is the default
	needs   func(Style) []kube.Need
	observe observer
}

type observer func(context.Context, *kube.View, Ref, Rollout) (Workload, error)

// kinds has the native ones first, so that they are meant where no group is given.
func kinds() []*kind {
	return []*kind{deploymentKind(), statefulSetKind(), daemonSetKind(), cloneSetKind(), advancedStatefulSetKind(), advancedDaemonSetKind(), collaSetKind()}
}

func (k *kind) spelled(text string) bool {
	word, group, qualified := strings.Cut(text, ".")
	if qualified && group != k.typ.Group && group != k.typ.Version+"."+k.typ.Group {
		return false
	}
	return word == k.name || word == strings.ToLower(k.typ.Kind) || word == k.typ.Resource || slices.Contains(k.aliases, word)
}
