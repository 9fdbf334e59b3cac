package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/canary-step/canary-step/internal/fault"
)

// Has reports whether the template runs an image, given as REF or CONTAINER=REF.
func (t Template) Has(image string) bool {
	name, ref, explicit := strings.Cut(image, "=")
	for _, field := range []string{"containers", "initContainers"} {
		for container, fields := range t.containers(field) {
			if !explicit && fields["image"] == image || explicit && container == name && fields["image"] == ref {
				return true
			}
		}
	}
	return false
}

// WithImages returns a copy with other images, each given as REF or CONTAINER=REF. A bare REF goes to the only
// container, or to the only one that runs an image of the same repository.
func (t Template) WithImages(images []string) (Template, error) {
	changed := Template(t.copy().Object)
	main := changed.containers("containers")
	all := changed.containers("initContainers")
	maps.Copy(all, main)
	given := map[string]string{}
	for _, text := range images {
		name, image, explicit := strings.Cut(strings.TrimSpace(text), "=")
		if !explicit {
			image, name = name, containerFor(main, name)
		}
		known := strings.Join(slices.Sorted(maps.Keys(all)), ", ")
		switch {
		case image == "" || strings.ContainsAny(image, " \t\r\n=\"'$<>{}(),") || strings.HasSuffix(image, ":") || strings.HasSuffix(image, "@"):
			return nil, fault.Invalid.Errorf("--image %q does not name an image; write REF or CONTAINER=REF", text)
		case !explicit && name == "":
			return nil, fault.Invalid.Errorf("--image %q could be for any container; write CONTAINER=REF with one of: %s", text, known)
		case all[name] == nil:
			return nil, fault.Invalid.Errorf("--image %q: there is no container %q; use one of: %s", text, name, known)
		case given[name] != "" && given[name] != image:
			return nil, fault.Invalid.Errorf("--image gives container %q both %s and %s; keep one", name, given[name], image)
		}
		given[name], all[name]["image"] = image, image
	}
	return changed, nil
}

func (t Template) containers(field string) map[string]map[string]any {
	list, _, _ := unstructured.NestedFieldNoCopy(t, "spec", field)
	byName, _ := named(list)
	containers := map[string]map[string]any{}
	for name, container := range byName {
		containers[name], _ = container.(map[string]any)
	}
	return containers
}

func containerFor(containers map[string]map[string]any, image string) string {
	var candidates []string
	for name, container := range containers {
		if len(containers) == 1 || repository(fmt.Sprint(container["image"])) == repository(image) {
			candidates = append(candidates, name)
		}
	}
	if len(candidates) != 1 {
		return ""
	}
	return candidates[0]
}

func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}
