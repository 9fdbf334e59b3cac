package sources

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
	"github.com/canary-step/canary-step/internal/metrics/hostedtest"
)

const issued = "issued-token-5d1e"

func TestMain(m *testing.M) { hostedtest.Main(m) }

// issuer is a server that hands out credentials. Every chain of the test leads to it.
func issuer(b backend, issue http.HandlerFunc) (address string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	address = b.serve(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		issue(w, r)
	})
	hostedtest.Setenv(b.t, address)
	return address, requests
}

func grant(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, issued)
}

// wantAccepted asks twice, of a Prometheus that echoes what accept was satisfied with.
func wantAccepted(b backend, config metrics.Config, accept func(*http.Request, []byte) bool) {
	b.t.Helper()
	echo := strings.ReplaceAll(b.answers("echo.json")[0], "ECHO", issued)
	config.Flag, config.Address = "--prometheus", b.serve(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !accept(r, body) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, echo)
	})+"/workspaces/ws-1"
	source := b.open(config)
	for range 2 {
		if got, err := source.Query(b.t.Context(), query); err != nil || len(got.Samples) == 0 || strings.Contains(fmt.Sprint(got.Samples, got.Hints), issued) {
			b.t.Fatalf("got %v, %v", got.Samples, err)
		}
	}
}

func hasToken(r *http.Request, _ []byte) bool {
	return r.Header.Get("Authorization") == "Bearer "+issued
}

func TestSigV4WithAPodsIdentity(t *testing.T) {
	for way, give := range map[string]func(b backend, address string){
		"web identity": func(b backend, _ string) {
			b.t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", b.file(secret))
			b.t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/canary")
		},
		"pod identity": func(b backend, address string) {
			b.t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", b.file(secret))
			b.t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", address+"/v1/credentials")
		},
	} {
		t.Run(way, func(t *testing.T) {
			b := named(t, "prometheus")
			address, requests := issuer(b, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.FormValue("Action") == "AssumeRoleWithWebIdentity" && r.FormValue("WebIdentityToken") == secret:
					fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIA1</AccessKeyId>`+
						`<SecretAccessKey>short-lived</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>`+
						`</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, issued)
				case r.Header.Get("Authorization") == secret:
					fmt.Fprintf(w, `{"AccessKeyId":"ASIA1","SecretAccessKey":"short-lived","Token":%q,"Expiration":"2999-01-01T00:00:00Z"}`, issued)
				default:
					w.WriteHeader(http.StatusForbidden)
				}
			})
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			t.Setenv("AWS_REGION", "eu-west-1")
			give(b, address)
			wantAccepted(b, metrics.Config{Auth: "sigv4", Headers: []string{"X-Scope-OrgID=shop"}}, func(r *http.Request, body []byte) bool {
				return hostedtest.Signed(r, body, "eu-west-1/aps", "short-lived") && r.Header.Get("X-Amz-Security-Token") == issued
			})
			if requests.Load() != 1 {
				t.Errorf("credentials were asked for %d times", requests.Load())
			}
		})
	}
}

func TestGoogleCredentials(t *testing.T) {
	const scope = "https://www.googleapis.com/auth/monitoring.read"
	b := named(t, "prometheus")
	var byKey, byIdentity atomic.Int32
	address, _ := issuer(b, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token" && r.FormValue("assertion") != "":
			byKey.Add(1)
			grant(w)
		case strings.HasSuffix(r.URL.Path, "/service-accounts/default/token") && r.Header.Get("Metadata-Flavor") == "Google" && r.FormValue("scopes") == scope:
			byIdentity.Add(1)
			grant(w)
		default:
			http.NotFound(w, r)
		}
	})
	wantAccepted(b, metrics.Config{Auth: "google"}, hasToken)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	account, _ := json.Marshal(map[string]string{
		"type": "service_account", "client_email": "canary@example.test", "token_uri": address + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	})
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", b.file(string(account)))
	if wantAccepted(b, metrics.Config{Auth: "google"}, hasToken); byKey.Load() != 1 || byIdentity.Load() != 1 {
		t.Errorf("%d tokens by the key, and %d by the workload's identity", byKey.Load(), byIdentity.Load())
	}
}

func TestOAuth2ClientCredentials(t *testing.T) {
	b := named(t, "prometheus")
	address, requests := issuer(b, func(w http.ResponseWriter, r *http.Request) {
		if id, password, _ := r.BasicAuth(); id == "canary" && password == secret && r.PostFormValue("grant_type") == "client_credentials" && r.PostFormValue("scope") == "read all" {
			grant(w)
		}
	})
	wantAccepted(b, metrics.Config{User: "canary", PasswordFile: b.file(secret + "\n"), TokenURL: address + "/token?scope=" + url.QueryEscape("read all")}, hasToken)
	if requests.Load() != 1 {
		t.Errorf("a token was asked for %d times", requests.Load())
	}
}

func TestATokenWithNoExpiryIsNotKeptForEver(t *testing.T) {
	b := named(t, "prometheus")
	address, requests := issuer(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q}`, issued)
	})
	config := b.config(answer(200, b.answers("values")[0]))
	config.User, config.PasswordFile, config.TokenURL = "canary", b.file(secret), address
	synctest.Test(t, func(t *testing.T) {
		source := b.open(config)
		for i, want := range []int32{1, 1, 2} {
			if _, err := source.Query(t.Context(), query); err != nil || requests.Load() != want {
				t.Errorf("query %d: %d tokens, and %v", i+1, requests.Load(), err)
			}
			time.Sleep(3 * time.Minute)
		}
	})
}

func TestCredentialsThatCannotBeHadAreNamedAndNotQuoted(t *testing.T) {
	b := named(t, "prometheus")
	prometheus := b.serve(func(http.ResponseWriter, *http.Request) { t.Error("a query, or a redirected grant, was sent") })
	try := func(what string, config metrics.Config, transient bool) {
		t.Helper()
		config.Flag, config.Address = "--prometheus", prometheus
		_, err := b.open(config).Query(t.Context(), query)
		if err == nil || metrics.IsTransient(err) != transient || !transient && fault.Of(err) != fault.Invalid || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for status, transient := range map[int]bool{200: false, 307: false, 401: false, 429: true, 503: true} {
		address, _ := issuer(b, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", prometheus)
			answer(status, secret)(w, r)
		})
		try(fmt.Sprint("OAuth2 ", status), metrics.Config{User: "canary", PasswordFile: b.file(secret), TokenURL: address}, transient)
	}
	try("no region", metrics.Config{Auth: "sigv4"}, false)
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	try("no AWS credentials", metrics.Config{Auth: "sigv4"}, false)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", b.file(secret))
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/canary")
	t.Setenv("AWS_ENDPOINT_URL_STS", b.serve(answer(403, secret)))
	try("a refused role", metrics.Config{Auth: "sigv4"}, false)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", secret)
	try("a key in place of its file", metrics.Config{Auth: "google"}, false)
}

// Open sends nothing, so these addresses are only read.
func TestACloudsCredentialsGoOnlyToThatCloud(t *testing.T) {
	b := named(t, "prometheus")
	for _, tc := range []struct {
		auth, address string
		allowed       bool
	}{
		{"sigv4", "https://aps-workspaces.eu-west-1.amazonaws.com/workspaces/ws-1", true},
		{"google", "https://monitoring.googleapis.com/v1/projects/p/location/global/prometheus", true},
		{"google", "http://monitoring.googleapis.com", false},
		{"google", "https://monitoring.googleapis.com.example.test", false},
		{"google", "https://aps-workspaces.eu-west-1.amazonaws.com", false},
		{"sigv4", "https://notamazonaws.com", false},
		{"sigv4", "service/monitoring/prometheus:9090", false},
		{"azure", "https://example.test", false},
	} {
		if _, err := b.Open(metrics.Config{Flag: "--prometheus", Auth: tc.auth, Address: tc.address}); (err == nil) != tc.allowed {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
