package steps

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload"
)

// configVersions notes the versions of the ConfigMaps and Secrets that a template's pods read, where we may see them.
func (s *session) configVersions(ctx context.Context, template workload.Template) map[string]string {
	versions := map[string]string{}
	var secretsChecked, secretsDenied bool
	for _, ref := range template.Configs(s.ref.Namespace) {
		// Asking first keeps denied reads of Secrets out of the audit log.
		if ref.Type == kube.Secrets && !secretsChecked {
			missing, err := s.view.Missing(ctx, ref.Namespace, []kube.Need{{Type: kube.Secrets, Verbs: []string{"get"}}})
			secretsChecked, secretsDenied = true, err != nil || len(missing) > 0
		}
		if ref.Type == kube.Secrets && secretsDenied {
			continue
		}
		if version, err := s.view.Version(ctx, ref); err == nil && version != "" {
			versions[ref.String()] = version
		}
	}
	return versions
}

// noticeConfigs warns of changes that reach the stable pods without passing through the canary.
func (s *session) noticeConfigs(ctx context.Context) {
	for _, key := range slices.Sorted(maps.Keys(s.configs)) {
		kind, name, _ := strings.Cut(key, "/")
		ref := kube.ConfigMaps.Ref(s.ref.Namespace, name)
		if kind == kube.Secrets.Kind {
			ref.Type = kube.Secrets
		}
		if version, err := s.view.Version(ctx, ref); err == nil && version != s.configs[key] {
			s.warnf("%s, which the stable pods use, was changed or deleted during the release. That escapes the canary, and abort cannot "+
				"bring it back; give each version of it a name of its own", key)
		}
	}
}
