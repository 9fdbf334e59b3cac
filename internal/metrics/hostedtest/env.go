// Package hostedtest has stand-ins for Datadog, New Relic, CloudWatch and a JSON endpoint, written from the services'
// API references. They listen on loopback.
package hostedtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// The credentials that the stand-ins take.
const (
	Key       = "stand-in-key-7f3a"
	AppKey    = "stand-in-app-key-91c2"
	AccessKey = "AKIDSTANDIN"
)

// Sources gives a --source for each hosted service.
func Sources() map[string]string {
	return map[string]string{"datadog": "datadog/datadoghq.eu", "newrelic": "newrelic/1234567", "cloudwatch": "cloudwatch/eu-west-1"}
}

// Env leads every service and every cloud's credential chain to one server, and away from any metadata address.
func Env(server string) []string {
	return []string{
		"DD_HOST=" + server, "DD_API_KEY=" + Key, "DD_APP_KEY=" + AppKey,
		"NEW_RELIC_NERDGRAPH_URL=" + server + "/graphql", "NEW_RELIC_API_KEY=" + Key,
		"AWS_ENDPOINT_URL_CLOUDWATCH=" + server, "AWS_ENDPOINT_URL_STS=" + server, "AWS_ENDPOINT_URL=" + server,
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + Key,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server,
		"GCE_METADATA_HOST=" + strings.TrimPrefix(server, "http://"),
	}
}

// Setenv sets Env for a test, and hides the credentials of whoever runs it.
func Setenv(t *testing.T, server string) {
	t.Helper()
	setEnv(t.Setenv, append(Env(server), "HOME="+t.TempDir(), "APPDATA="+t.TempDir()))
}

// Main runs a package's tests. Whatever they would send to a service, a cloud or any host but loopback goes to a server
// that refuses it, and fails the run.
func Main(m *testing.M) {
	var escaped atomic.Value
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		escaped.Store(r.Host + r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	setEnv(func(name, value string) {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}, append(Env(refuser.URL), "HTTP_PROXY="+refuser.URL, "HTTPS_PROXY="+refuser.URL, "NO_PROXY=localhost"))
	code := m.Run()
	if refuser.Close(); escaped.Load() != nil {
		fmt.Println("a test tried to reach", escaped.Load())
		code = 1
	}
	os.Exit(code)
}

func setEnv(set func(name, value string), pairs []string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range []string{"AWS_", "DD_", "NEW_RELIC_", "GOOGLE_"} {
			if strings.HasPrefix(name, prefix) {
				set(name, "")
			}
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		set(name, value)
	}
}
