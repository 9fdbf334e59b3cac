package credentials

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/safehttp"
)

// ForGoogle sends a token of the Application Default Credentials, which can only read metrics.
func ForGoogle(flag string, server *url.URL) (Signer, error) {
	if !within(server, "googleapis.com") {
		return nil, fault.Invalid.Errorf("%s-auth google would send a Google token to %s\n"+
			"Give %[1]s as https://monitoring.googleapis.com/v1/projects/PROJECT/location/global/prometheus.", flag, server.Host)
	}
	const remedy = "Give the pod a workload identity, or set GOOGLE_APPLICATION_CREDENTIALS."
	return bearer("a Google token", remedy, nil, func(ctx context.Context) (*oauth2.Token, error) {
		source, err := google.DefaultTokenSource(ctx, "https://www.googleapis.com/auth/monitoring.read")
		if err != nil {
			return nil, err
		}
		return source.Token()
	}), nil
}

// ForOAuth2 sends a token of the client credentials grant. The URL's query, such as scope or audience, goes in the form.
func ForOAuth2(flag, tokenURL, client string, secret func() (string, error), roots *x509.CertPool) (Signer, error) {
	server, err := safehttp.ParseURL(flag, tokenURL)
	if err != nil {
		return nil, err
	}
	form := server.Query()
	server.RawQuery = ""
	return bearer("a token from "+server.Host, "Check "+flag+", and the client's id and secret.", roots, func(ctx context.Context) (*oauth2.Token, error) {
		password, err := secret()
		if err != nil {
			return nil, err
		}
		grant := clientcredentials.Config{ClientID: client, ClientSecret: password, TokenURL: server.String(), EndpointParams: form}
		return grant.Token(ctx)
	}), nil
}

// unstatedLife is how long a token is kept whose server does not say when it expires.
const unstatedLife = 5 * time.Minute

// bearer keeps a token until it is about to expire.
func bearer(what, remedy string, roots *x509.CertPool, fetch func(context.Context) (*oauth2.Token, error)) Signer {
	var mu sync.Mutex
	var kept *oauth2.Token
	current := func(ctx context.Context) (_ string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !kept.Valid() {
			if kept, err = fetch(context.WithValue(ctx, oauth2.HTTPClient, safehttp.NewClient(&tls.Config{RootCAs: roots}))); err != nil {
				return "", err
			} else if kept.Expiry.IsZero() {
				kept.Expiry = time.Now().Add(unstatedLife)
			}
		}
		return kept.AccessToken, nil
	}
	return func(ctx context.Context) (Signature, error) {
		ctx, cancel := context.WithTimeout(ctx, safehttp.RequestTimeout)
		defer cancel()
		var token string
		done := make(chan error, 1)
		go func() { // Some of Google's sources take no context.
			var err error
			token, err = current(ctx)
			done <- err
		}()
		select {
		case <-ctx.Done():
			return Signature{}, failure(what, 0, ctx.Err(), remedy)
		case err := <-done:
			if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
				return Signature{}, failure(what, refused.Response.StatusCode, err, remedy)
			} else if err != nil {
				return Signature{}, failure(what, 0, err, remedy)
			}
		}
		return Signature{Secrets: safehttp.Secrets{token}, Put: func(req *http.Request) error {
			req.Header.Set("Authorization", "Bearer "+token)
			return nil
		}}, nil
	}
}
