// Package hostedtest has stand-ins for Datadog, New Relic, CloudWatch and a JSON endpoint, written from the services'
// API references. They listen on loopback.
package hostedtest

import (
	"os"
	"strings"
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
		"AWS_ENDPOINT_URL_CLOUDWATCH=" + server, "AWS_ENDPOINT_URL_STS=" + server, // The SDK's chain ignores AWS_ENDPOINT_URL.
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + Key,
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server,
		"GCE_METADATA_HOST=" + strings.TrimPrefix(server, "http://"),
	}
}

// Setenv sets Env for a test, and hides the credentials of whoever runs it.
func Setenv(t *testing.T, server string) {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range []string{"AWS_", "DD_", "NEW_RELIC_", "GOOGLE_"} {
			if strings.HasPrefix(name, prefix) {
				t.Setenv(name, "")
			}
		}
	}
	for _, pair := range append(Env(server), "HOME="+t.TempDir(), "APPDATA="+t.TempDir()) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}
