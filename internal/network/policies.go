package network

import (
	"context"

	"github.com/canary-step/canary-step/internal/companion"
	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/internal/reconcile"
	"github.com/canary-step/canary-step/internal/router"
	"github.com/canary-step/canary-step/pkg/route"
)

// ValidatePolicies checks that traffic which is to be added meets the policies that it meets on its way to the stable pods.
func ValidatePolicies(ctx context.Context, snap *reconcile.Snapshot, traffic route.Traffic) error {
	if traffic.IsZero() || traffic.Weight > 0 && traffic.Weight < snap.Release.Traffic.Weight && !traffic.Widens(snap.Release.Traffic) {
		return nil
	}
	if err := ValidateRulePolicies(ctx, snap, traffic); err != nil {
		return err
	}
	if err := ValidateServicePolicies(ctx, snap); err != nil {
		return err
	}
	return forValidators(ctx, snap, func(c validatingCompanion, s companion.Scope) error {
		return snap.Try(ctx, func(ctx context.Context, _ *reconcile.Snapshot) (kube.Move, error) { return c.Ensure(ctx, s) })
	})
}

// ValidateServicePolicies checks that what protects the Services will protect their canaries too.
func ValidateServicePolicies(ctx context.Context, snap *reconcile.Snapshot) error {
	return forValidators(ctx, snap, func(c validatingCompanion, s companion.Scope) error { return c.Validate(ctx, s) })
}

// ValidateRulePolicies refuses a match or sticky sessions whose requests would take a new rule, and so skip a policy of the old one.
func ValidateRulePolicies(ctx context.Context, snap *reconcile.Snapshot, traffic route.Traffic) error {
	if len(traffic.Matches) == 0 && traffic.Sticky == nil {
		return nil
	}
	routes, err := Routes(ctx, snap)
	for _, r := range routes {
		if validator, ok := r.Kind.Router.(router.PolicyValidator); ok && err == nil {
			err = validator.ValidatePolicies(ctx, scopeOf(snap), r, traffic)
		}
	}
	return err
}
