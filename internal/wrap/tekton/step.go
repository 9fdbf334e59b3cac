// Package tekton writes releases as Tekton Pipelines.
//
// It is linked into the program, and Tekton's Go types would add half to the image, with gRPC, CEL and OpenTelemetry.
// So it has a small schema of its own, which the tests and package catalog check against those types.
package tekton

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/internal/command"
)

const (
	// secretParam names a Secret whose keys become the step's environment.
	secretParam = "env-secret"
	// WorkingDir makes relative paths those of the files workspace. Without that workspace it is empty.
	WorkingDir = "$(workspaces.files.path)"
)

// Name is the name of a shipped Task, StepAction or Pipeline.
func Name(of string) string { return "canary-step-" + of }

// Ref stands for a parameter's value.
func Ref(param string) string { return "$(params." + param + ")" }

// FlagParam declares a flag as a parameter that is not given by default.
func FlagParam(flag command.Flag) Param {
	words := []string{flag.Usage}
	switch flag.Kind {
	case command.Switch:
		words = append(words, "true or false.")
	case command.List:
		words = append(words, "One "+flag.Value+" on each line.")
	case command.Text:
		words = append(words, "Takes "+flag.Value+".")
	}
	if flag.Default != "" {
		words = append(words, "Default: "+flag.Default+".")
	}
	return Param{Name: flag.Name, Type: "string", Description: strings.Join(words, " "), Default: new("")}
}

// Secret declares secretParam.
func Secret() Param {
	return Param{
		Name: secretParam, Type: "string", Default: new("canary-step"),
		Description: "A Secret, which need not exist. Its CANARY_STEP_<FLAG> keys stand in for empty parameters.",
	}
}

// EnvFrom reads the Secret. The kubelet does that, so the Role needs no access to it.
func EnvFrom() []corev1.EnvFromSource {
	return []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: Ref(secretParam)}, Optional: new(true),
	}}}
}

// Workspaces returns those of every task. They are outside /workspace, where a working directory would cost the pod
// another init container. A task that reports may write to files.
func Workspaces(reports bool) []Workspace {
	return []Workspace{
		{Name: "files", MountPath: "/files", ReadOnly: !reports, Optional: true, Description: "Manifests and plans. Relative paths start here."},
		{Name: "secrets", MountPath: "/secrets", ReadOnly: true, Optional: true, Description: "Tokens and certificates, at /secrets."},
	}
}

// Args runs a command with each flag taken from the parameter of its name. results is "results" in a Task, and
// "step.results" in a StepAction.
func Args(name string, flags []string, results string) []string {
	args := []string{name}
	for _, flag := range flags {
		args = append(args, "--"+flag+"="+Ref(flag))
	}
	// Tekton has a variable for each result's file, and none for their directory.
	return append(args, "--results-dir=$("+results+".phase.path)/..")
}

// SecurityContext meets the restricted Pod Security level. The user is the image's, or one that the cluster assigns.
func SecurityContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		ReadOnlyRootFilesystem:   new(true),
		RunAsNonRoot:             new(true),
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
