// Package aws moves traffic on an Ingress of the AWS Load Balancer Controller. That has no canary Ingress, so the owner's
// is edited: its paths to the Service lead to an action, which an annotation defines.
package aws

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/internal/router/edit"
)

// object is a piece of an unstructured object.
type object = map[string]any

const (
	prefix = "alb.ingress.kubernetes.io/"
	// The name of a backend follows each of these.
	actionsKey    = prefix + "actions."
	conditionsKey = prefix + "conditions."
	transformsKey = prefix + "transforms."
	// maxActionName is what is left of the 63 characters that a key may have after its prefix.
	maxActionName = 63 - len("actions.")
	// byAnnotation is the port name that makes a backend's name that of an action.
	byAnnotation = "use-annotation"
	// stickySeconds is a day, as on other routes.
	stickySeconds = 86400
)

// action is the value of actionsKey, as far as it forwards.
type action struct {
	Type    string  `json:"type"`
	Forward forward `json:"forwardConfig"`
}

type forward struct {
	Groups     []targetGroup `json:"targetGroups"`
	Stickiness stickiness    `json:"targetGroupStickinessConfig,omitzero"`
}

// targetGroup has the port as the owner spelled it. Another spelling would replace the group without draining it.
type targetGroup struct {
	Service string             `json:"serviceName"`
	Port    intstr.IntOrString `json:"servicePort"`
	Weight  int                `json:"weight"`
}

type stickiness struct {
	Enabled bool `json:"enabled"`
	Seconds int  `json:"durationSeconds"`
}

// splitIn returns the Service's action if that shares out between it and its canary, in that order.
func splitIn(annotations map[string]string, s router.Split) (f forward, found bool) {
	var a action
	if json.Unmarshal([]byte(annotations[actionsKey+s.Stable]), &a) != nil {
		return f, false
	}
	groups := a.Forward.Groups
	return a.Forward, len(groups) == 2 && groups[0].Service == s.Stable && groups[1].Service == s.Canary
}

// copyStem begins the name of each action for a match. It marks them as ours, so no marker is needed to remove them.
func copyStem(s router.Split) string { return "canary-step-" + edit.Digest(s.Stable) + "-" }

func copyName(s router.Split, match int) string { return fmt.Sprint(copyStem(s), match+1) }

// stickyTargets reports whether the annotations keep a client on one pod. AWS then refuses an action with two target
// groups that does not also keep it on one group.
func stickyTargets(annotations map[string]string) bool {
	return strings.Contains(strings.ReplaceAll(annotations[prefix+"target-group-attributes"], " ", ""), "stickiness.enabled=true")
}
