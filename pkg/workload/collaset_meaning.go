package workload

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/kube"
)

// The meanings of a CollaSet's partition: which pods it counts. That was reversed with no change of the API's version.
const (
	countsUpdated = "updated" // up to Kuperator v0.4.0
	countsKept    = "kept"    // from Kuperator v0.5.0
)

// PartitionMeaning returns what a release in a style must record: the given meaning, or else the one in the cluster's
// schema. It is empty but for a CollaSet's partition.
func (r Ref) PartitionMeaning(ctx context.Context, view *kube.View, style Style, given string) (string, error) {
	needed := r.Type.Kind == collaSetName && style == partitionStyle
	switch {
	case given != "" && given != countsUpdated && given != countsKept:
		return "", fault.Invalid.Errorf("unknown --partition-means %q; use updated or kept", given)
	case given != "" && !needed:
		return "", fault.Invalid.Errorf("--partition-means is only for a CollaSet with --style partition; leave it out")
	case given != "" || !needed:
		return given, nil
	}
	const fix = "use --style label, or add --partition-means updated (Kuperator up to v0.4.0) or kept (from v0.5.0)"
	document, err := view.OpenAPI(ctx, r.Type)
	if fault.Of(err) == fault.Invalid {
		return "", fault.Invalid.Errorf("%w; %s", err, fix)
	} else if err != nil {
		return "", err
	}
	if meaning := meaningIn(document); meaning != "" {
		return meaning, nil
	}
	return "", fault.Invalid.Errorf("the cluster's schema does not say whether a CollaSet's partition counts the pods to update or those to keep; %s", fix)
}

type openAPISchema struct {
	Description string                   `json:"description"`
	Properties  map[string]openAPISchema `json:"properties"`
}

// meaningIn reads the partition's description in an OpenAPI document. It is empty unless exactly one meaning fits.
func meaningIn(document []byte) string {
	var api struct {
		Components struct {
			Schemas map[string]openAPISchema `json:"schemas"`
		} `json:"components"`
	}
	if json.Unmarshal(document, &api) != nil {
		return ""
	}
	schema := api.Components.Schemas["io.kusionstack.apps.v1alpha1."+collaSetName]
	for _, name := range byPartition.path() {
		schema = schema.Properties[name]
	}
	text := strings.Join(strings.Fields(schema.Description), " ")
	switch updated, kept := strings.Contains(text, "how many pods should be updated"), strings.Contains(text, "number of pods in old revisions"); {
	case updated == kept:
		return ""
	case updated:
		return countsUpdated
	}
	return countsKept
}
