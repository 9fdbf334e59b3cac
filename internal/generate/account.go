package main

import (
	"github.com/canary-step/canary-step/deploy"
	"github.com/canary-step/canary-step/internal/wrap"
)

// account copies the Role to where the engines' kustomizations can include it. Kustomize refuses both a file above a
// kustomization and a parent directory as a base.
func account() ([]wrap.File, error) {
	return []wrap.File{
		{Path: "deploy/account/role.yaml", Content: []byte("# " + wrap.Generated + "\n# A copy of ../role.yaml.\n" + deploy.Role)},
		wrap.Kustomization("deploy/account", "role.yaml"),
	}, nil
}
