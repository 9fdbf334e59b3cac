package argo

import corev1 "k8s.io/api/core/v1"

// The types below are the part of Argo's API that is used here. Its own module would bring the whole controller along.

type workflowTemplate struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       spec     `json:"spec"`
}

type metadata struct {
	Name        string            `json:"name"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type spec struct {
	Entrypoint         string     `json:"entrypoint,omitempty"`
	OnExit             string     `json:"onExit,omitempty"`
	ServiceAccountName string     `json:"serviceAccountName,omitempty"`
	Arguments          parameters `json:"arguments,omitzero"`
	Templates          []template `json:"templates"`
}

type template struct {
	Name                  string                     `json:"name"`
	Inputs                parameters                 `json:"inputs,omitzero"`
	Synchronization       *synchronization           `json:"synchronization,omitempty"`
	Steps                 [][]step                   `json:"steps,omitempty"`
	DAG                   *dag                       `json:"dag,omitempty"`
	Parallelism           int                        `json:"parallelism,omitempty"`
	Suspend               *suspend                   `json:"suspend,omitempty"`
	InitContainers        []corev1.Container         `json:"initContainers,omitempty"`
	Container             *corev1.Container          `json:"container,omitempty"`
	Outputs               parameters                 `json:"outputs,omitzero"`
	ActiveDeadlineSeconds int                        `json:"activeDeadlineSeconds,omitempty"`
	RetryStrategy         *retryStrategy             `json:"retryStrategy,omitempty"`
	ServiceAccountName    string                     `json:"serviceAccountName,omitempty"`
	SecurityContext       *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	PodSpecPatch          string                     `json:"podSpecPatch,omitempty"`
	Volumes               []corev1.Volume            `json:"volumes,omitempty"`
}

type parameters struct {
	Parameters []parameter `json:"parameters,omitempty"`
	Artifacts  []artifact  `json:"artifacts,omitempty"`
}

type artifact struct {
	Name string      `json:"name"`
	Path string      `json:"path"`
	Git  gitArtifact `json:"git"`
}

type gitArtifact struct {
	Repo           string                    `json:"repo"`
	Revision       string                    `json:"revision"`
	UsernameSecret *corev1.SecretKeySelector `json:"usernameSecret,omitempty"`
	PasswordSecret *corev1.SecretKeySelector `json:"passwordSecret,omitempty"`
}

type parameter struct {
	Name        string     `json:"name"`
	Value       *string    `json:"value,omitempty"`
	Default     *string    `json:"default,omitempty"`
	Enum        []string   `json:"enum,omitempty"`
	ValueFrom   *valueFrom `json:"valueFrom,omitempty"`
	GlobalName  string     `json:"globalName,omitempty"`
	Description string     `json:"description,omitempty"`
}

type valueFrom struct {
	Path       string    `json:"path,omitempty"`
	Supplied   *struct{} `json:"supplied,omitempty"`
	Expression string    `json:"expression,omitempty"`
	Default    *string   `json:"default,omitempty"`
}

type step struct {
	Name        string       `json:"name"`
	When        string       `json:"when,omitempty"`
	Template    string       `json:"template,omitempty"`
	TemplateRef *templateRef `json:"templateRef,omitempty"`
	Arguments   parameters   `json:"arguments,omitzero"`
	ContinueOn  *continueOn  `json:"continueOn,omitempty"`
	WithItems   []string     `json:"withItems,omitempty"`
	// Depends is for the tasks of a DAG.
	Depends string `json:"depends,omitempty"`
}

type dag struct {
	Tasks []step `json:"tasks"`
}

type continueOn struct {
	Failed bool `json:"failed"`
	Error  bool `json:"error"`
}

type templateRef struct {
	Name     string `json:"name"`
	Template string `json:"template"`
}

type suspend struct {
	Duration string `json:"duration"`
}

type synchronization struct {
	Mutexes []mutex `json:"mutexes"`
}

type mutex struct {
	Name string `json:"name"`
}

type retryStrategy struct {
	Limit       string  `json:"limit"`
	RetryPolicy string  `json:"retryPolicy"`
	Expression  string  `json:"expression"`
	Backoff     backoff `json:"backoff"`
}

type backoff struct {
	Duration string `json:"duration"`
	Factor   string `json:"factor"`
}

func newWorkflowTemplate(name, description string, s spec) workflowTemplate {
	return workflowTemplate{
		APIVersion: "argoproj.io/v1alpha1", Kind: "WorkflowTemplate", Spec: s,
		Metadata: metadata{Name: name, Annotations: map[string]string{"workflows.argoproj.io/description": description}},
	}
}

func argument(name, value string) parameter { return parameter{Name: name, Value: &value} }
