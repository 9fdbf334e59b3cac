package verification

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/safehttp"
)

// showLog is the annotation of a Job whose log may be shown although its pods have a Secret.
const showLog = names.Prefix + "show-log"

const credentialWord = `(?i:token|secret|password|passwd|credentials?|authorization|cookie|header|[_-]key|apikey)`

var (
	credentialName = regexp.MustCompile(credentialWord + `$`)
	// credentialForms find a credential by what stands around it. Each keeps its groups.
	credentialForms = []*regexp.Regexp{
		regexp.MustCompile(`(` + credentialWord + `["']?\s*[=:]\s*)(?:(?i:Basic|Bearer) +)?(?:"[^"]*"|'[^']*'|\S+)`),
		regexp.MustCompile(`(\b(?i:Bearer) +)\S+`),
		regexp.MustCompile(`(://)[^/\s]+(@)`),
		regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]*`),
	}
)

// withheld says why a container's log is not shown, if it is not. A Secret cannot be masked, since steps may not read it.
func withheld(annotations map[string]string, c container) string {
	if annotations[showLog] == "true" || !hasSecret(c.pod.Spec) {
		return ""
	}
	return fmt.Sprintf("the log is not shown, since the pod has a Secret: run kubectl logs -n %s %s -c %s, or annotate --job with %s: \"true\"",
		c.pod.Namespace, c.pod.Name, c.name, showLog)
}

// hasSecret looks at the whole pod, since its containers can pass values on.
func hasSecret(pod corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.Secret != nil || v.CSI != nil ||
			v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(s corev1.VolumeProjection) bool { return s.Secret != nil })
	}) || slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.EnvFrom, func(e corev1.EnvFromSource) bool { return e.SecretRef != nil }) ||
			slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil })
	})
}

// masked returns the lines of a pod's log without the credentials that can be told.
func masked(log string, pod corev1.PodSpec) (lines []string) {
	hidden := credentialsOf(pod)
	for line := range strings.Lines(log) {
		for _, form := range credentialForms {
			line = form.ReplaceAllString(line, "${1}***${2}")
		}
		if line = hidden.Scrub(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// credentialsOf returns the values that have the name of a credential: in the pod's variables and flags, and in the step's
// own variables, whose Secret the Job may share.
func credentialsOf(pod corev1.PodSpec) (hidden safehttp.Secrets) {
	const shortest = 4
	pairs := os.Environ()
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, variable := range c.Env {
			pairs = append(pairs, variable.Name+"="+variable.Value)
		}
		words := strings.Fields(strings.Join(slices.Concat(c.Command, c.Args), " "))
		for i, word := range words {
			if strings.HasPrefix(word, "-") && !strings.Contains(word, "=") && i+1 < len(words) {
				word += "=" + words[i+1]
			}
			pairs = append(pairs, word)
		}
	}
	for _, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); credentialName.MatchString(name) {
			_, ofHeader, _ := strings.Cut(value, "=")
			for _, part := range strings.Fields(value + " " + ofHeader) {
				hidden = append(hidden, strings.Trim(part, `"';`))
			}
		}
	}
	return slices.DeleteFunc(hidden, func(part string) bool { return len(part) < shortest })
}
