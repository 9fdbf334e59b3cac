package prometheus

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/safehttp"
)

// No part of the path starts with a dot, so none leads out of the Service's proxy.
var serviceSyntax = regexp.MustCompile(`^service/([a-z0-9-]+)/((?:https?:)?[a-z0-9-]+:[a-z0-9-]+)((?:/[\w~-][\w.~-]*)*)/?$`)

// Any other parameter could be a credential, which the API server would log.
var serviceParameters = regexp.MustCompile(`^(?:(?:latency_offset|deny_partial_response)=[\w.]+(?:&|$))+$`)

// service is a Prometheus behind the API server's proxy. Its name has the port, and may have a scheme.
type service struct{ namespace, name, path string }

func (s *service) String() string { return "service/" + s.namespace + "/" + s.name + s.path }

func newProxied(c metrics.Config) (metrics.Source, error) {
	address, parameters, _ := strings.Cut(c.Address, "?")
	if parameters != "" && !serviceParameters.MatchString(parameters) {
		return nil, fault.Invalid.Errorf("--prometheus has a parameter that cannot pass through the API server\nKeep only latency_offset and deny_partial_response.")
	}
	parts := serviceSyntax.FindStringSubmatch(address)
	if parts == nil {
		return nil, fault.Invalid.Errorf("--prometheus is not a Service's port\nWrite it as service/NAMESPACE/[https:]NAME:PORT[/PATH]")
	}
	header, err := safehttp.ParseHeaders("--prometheus-header", c.Headers)
	if err != nil {
		return nil, err
	}
	given := [][2]string{
		{"--prometheus-token-file", c.TokenFile},
		{"--prometheus-user", c.User},
		{"--prometheus-auth", c.Auth},
		{"--prometheus-ca", c.CAFile},
		{"--prometheus-cert", c.CertFile},
	}
	for name := range header {
		if name == "Authorization" || name == "Host" || strings.HasPrefix(name, "Impersonate-") {
			given = append(given, [2]string{"--prometheus-header " + name, name})
		}
	}
	for _, option := range given {
		if option[1] != "" {
			return nil, fault.Invalid.Errorf("%s cannot pass through the API server to %s\nLeave it out, or give --prometheus a URL.", option[0], c.Address)
		}
	}
	s := &service{parts[1], parts[2], parts[3]}
	if c.APIServer == nil {
		return &source{service: s}, nil
	}
	base, transport, err := c.APIServer()
	if err != nil {
		return nil, err
	}
	base = base.JoinPath("/api/v1/namespaces", s.namespace, "services", s.name, "proxy", s.path)
	base.RawQuery = parameters
	return &source{service: s, client: metrics.NewProxiedClient(base, header, transport)}, nil
}

// explain returns an error for an answer that means something else behind the proxy, and nil for any other.
func (s *service) explain(status int, body []byte, hidden safehttp.Secrets) error {
	var answer struct{ Kind, Message string }
	if json.Unmarshal(body, &answer) != nil || answer.Kind != "Status" {
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			return fault.Invalid.Errorf("Prometheus at %s answered %d, and no credentials pass through the API server\nGive --prometheus a URL.", s, status)
		}
		return nil
	}
	answered := fmt.Sprintf("the API server answered %d for %s (%s)", status, s, hidden.Scrub(answer.Message))
	switch status {
	case http.StatusForbidden:
		return fault.Invalid.Errorf("%s\nBind a Role in namespace %s with the rule {apiGroups: [\"\"], resources: [services/proxy], resourceNames: [%q], verbs: [get]}.",
			answered, s.namespace, s.name)
	case http.StatusUnauthorized:
		return fault.Invalid.Errorf("%s\nCheck the kubeconfig's credentials.", answered)
	case http.StatusNotFound, http.StatusBadRequest:
		return fault.Invalid.Errorf("%s\nCheck the namespace, name and port in --prometheus.", answered)
	}
	return metrics.TransientError(answered)
}
