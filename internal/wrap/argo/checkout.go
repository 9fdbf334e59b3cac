package argo

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/internal/plan"
)

const revision = "revision"

func revisionParameter() parameter {
	return parameter{Name: revision, Value: new(""), Description: "The commit, tag or branch to check out. If empty: the default branch."}
}

// checkOut puts a clone or a claim in place of the ConfigMap at filesDir, for the stages, the checks and the user's
// commands. A rollback does not wait for either.
func checkOut(templates []template, checkout plan.Checkout) {
	if checkout.Git == "" && checkout.Claim == "" {
		return
	}
	for i := range templates {
		t := &templates[i]
		checks := slices.ContainsFunc(t.Inputs.Parameters, named("watch")) || slices.ContainsFunc(t.Inputs.Parameters, named("bake"))
		if t.Container == nil || t.Name != "stage" && !checks && t.Container.WorkingDir != filesDir {
			continue
		}
		c := t.Container
		t.Volumes = slices.DeleteFunc(t.Volumes, func(v corev1.Volume) bool { return v.Name == "files" })
		c.WorkingDir, c.VolumeMounts = filesDir, slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "files" })
		if checkout.Git != "" {
			t.Inputs.Artifacts = []artifact{{Name: "checkout", Path: filesDir, Git: clone(checkout)}}
			continue
		}
		claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: checkout.Claim}}
		t.Volumes = append(t.Volumes, corev1.Volume{Name: "files", VolumeSource: claim})
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "files", MountPath: filesDir})
	}
}

func clone(checkout plan.Checkout) gitArtifact {
	git := gitArtifact{Repo: checkout.Git, Revision: global(revision)}
	if checkout.Secret != "" {
		secret := corev1.LocalObjectReference{Name: checkout.Secret}
		git.UsernameSecret = &corev1.SecretKeySelector{LocalObjectReference: secret, Key: corev1.BasicAuthUsernameKey}
		git.PasswordSecret = &corev1.SecretKeySelector{LocalObjectReference: secret, Key: corev1.BasicAuthPasswordKey}
	}
	return git
}
