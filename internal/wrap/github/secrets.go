package github

import (
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/plan"
)

const notifySecret = "CANARY_STEP_NOTIFY"

// optionalSecrets are those that a calling workflow may give any of ours.
func optionalSecrets(p *plan.Plan) mapping {
	optional := mapping{set("required", false)}
	secrets := mapping{set("KUBECONFIG", optional), set(notifySecret, optional)}
	for _, key := range keyVariables(p) {
		secrets = append(secrets, set(key.key, optional))
	}
	return secrets
}

func notifyInput() field { return set("notify", expression("secrets."+notifySecret)) }

// keyVariables gives a step the keys of the hosted services that the plan may ask. A checks file could name any.
func keyVariables(p *plan.Plan) (env mapping) {
	for _, key := range [][2]string{{"datadog", "DD_API_KEY"}, {"datadog", "DD_APP_KEY"}, {"newrelic", "NEW_RELIC_API_KEY"}} {
		if slices.ContainsFunc(p.Checks(), func(flags plan.Args) bool {
			checks := flags.Get("checks")
			return strings.Contains(flags.Get("source")+checks, key[0]) || checks != "" && !plan.Inline(checks)
		}) {
			env = append(env, set(key[1], expression("secrets."+key[1])))
		}
	}
	return env
}
