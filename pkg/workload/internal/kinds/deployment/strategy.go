package deployment

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
	"github.com/canary-step/canary-step/pkg/workload/internal/hold"
)

const (
	paused         hold.Field = "paused"
	strategyType   hold.Field = "strategy.type"
	rollingUpdate  hold.Field = "strategy.rollingUpdate"
	maxSurge       hold.Field = "strategy.rollingUpdate.maxSurge"
	maxUnavailable hold.Field = "strategy.rollingUpdate.maxUnavailable"

	recreate = string(appsv1.RecreateDeploymentStrategyType)
	// defaultSurge is that of Kubernetes.
	defaultSurge = "25%"
)

// letGo gives the owner back every field that we hold.
func letGo(obj *kube.Object) {
	hold.Fields{paused, maxSurge, maxUnavailable, strategyType}.Restore(obj)
	if strategyType.Live(obj) == recreate {
		rollingUpdate.Put(obj, nil) // The server refuses the two together.
	}
}

// rollInstead has a Deployment with the strategy Recreate roll until it is let go, and keep all its pods available.
func rollInstead(obj *kube.Object) {
	if strategyType.Live(obj) == recreate {
		hold.Take(strategyType.To(string(appsv1.RollingUpdateDeploymentStrategyType)))(obj)
		maxSurge.Put(obj, defaultSurge)
		maxUnavailable.Put(obj, int64(0))
	}
}

// ownersSurge is how many pods above its replicas the Deployment runs in a rollout of ours.
func (d *deployment) ownersSurge() int {
	limit := intstr.FromString(defaultSurge)
	if owners, _, _ := maxSurge.Values(d.object); !d.recreates() {
		switch value := hold.Decode(owners).(type) {
		case int64:
			return int(value)
		case string:
			limit = intstr.FromString(value)
		}
	}
	count, _ := intstr.GetScaledValueFromIntOrPercent(&limit, replicasOf(d.object), true) // The server has checked it.
	return count
}

// heldStyle is the style that a Deployment's labels show, for a release with no record. Only partition takes the surge away.
func (d *deployment) heldStyle() core.Style {
	if _, ours, held := maxSurge.Values(d.object); held && ours == hold.Encode(0) {
		return core.PartitionStyle
	}
	return ""
}
