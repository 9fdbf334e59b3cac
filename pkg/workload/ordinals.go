package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/canary-step/canary-step/internal/kube"
)

// ordinals is how a StatefulSet numbers its pods. A partition counts pods from the first, whatever its ordinal.
type ordinals struct {
	start int
	// reserved counts the ordinals from start and below a given one that are skipped.
	reserved func(below int) int
	// unordered is true if the partition is a number of pods, not a place among them.
	unordered bool
	// current is the revision in which pods below the partition come back.
	current string
}

func (o ordinals) facts() facts {
	return facts{
		revisionLabel: appsv1.ControllerRevisionHashLabelKey,
		hold:          hold{rollingPartition}, closed: []setting{{rollingPartition, beyondAll}}, limit: o.limit, push: o.unblock,
	}
}

func (o ordinals) rank(pod *Pod) int {
	ordinal, _ := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:]) // The controller names them so.
	if o.reserved != nil {
		return ordinal - o.start - o.reserved(ordinal)
	}
	return ordinal - o.start
}

// partition returns the partition that leaves behind pods lagging. Pods are updated from the top, so on the way
// forward the laggards are the lowest; on the way back they are wherever the release had got to.
func (o ordinals) partition(s *set, behind int) int {
	if !s.reverting() || o.unordered || behind == 0 {
		return behind
	}
	if len(s.laggards) == 0 {
		return 0
	}
	lowest := slices.SortedFunc(slices.Values(s.laggards), func(a, b *Pod) int { return cmp.Compare(o.rank(a), o.rank(b)) })
	return o.rank(lowest[min(behind, len(lowest))-1]) + 1
}

func (o ordinals) limit(s *set, behind int) []setting {
	return []setting{{rollingPartition, int64(o.partition(s, behind))}}
}

// unblock deletes the unready pods of a revision that is being rolled back. The controller would wait for ever for
// them to become ready first. A disruption budget could refuse to evict them, and they serve nobody.
func (o ordinals) unblock(s *set, behind int) (changes []kube.Change) {
	if !s.reverting() {
		return nil
	}
	partition := o.partition(s, behind)
	for _, pod := range s.laggards {
		if !pod.Ready() && (o.current == s.update || o.rank(pod) >= partition) {
			changes = append(changes, kube.Delete(kube.Pods, pod.object(), "delete it, since it is broken and holds up the rollback")...)
		}
	}
	return changes
}
