package metrics

import (
	"cmp"
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/common/config"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics/credentials"
	"github.com/canary-step/canary-step/internal/safehttp"
)

// Client sends requests to a source's server, with the user's headers and credentials.
type Client struct {
	Base   *url.URL
	config Config
	header http.Header
	http   *http.Client
	// signer is nil unless credentials come from a cloud or an OAuth2 server.
	signer credentials.Signer
	limit  limit
}

// NewClient returns a client for a Config whose address is a URL.
func NewClient(c Config) (*Client, error) {
	base, err := safehttp.ParseURL(c.Flag, c.Address)
	if err != nil {
		return nil, err
	}
	header, err := safehttp.ParseHeaders(c.Flag+"-header", c.Headers)
	if err != nil {
		return nil, err
	}
	if ways := authorizations(c, base, header); len(ways) > 1 {
		return nil, fault.Invalid.Errorf("%s each set the Authorization header\nKeep one.", strings.Join(ways, " and "))
	}
	secure, err := tlsConfig(c, base)
	if err != nil {
		return nil, err
	}
	client := &Client{Base: base, config: c, header: header, http: safehttp.NewClient(secure)}
	if _, _, err := client.fromFiles(); err != nil {
		return nil, fault.Invalid.Errorf("%s", err.Error()) // Before the first query it is not transient.
	}
	client.signer, err = newSigner(c, base, secure)
	return client, err
}

func newSigner(c Config, base *url.URL, secure *tls.Config) (credentials.Signer, error) {
	switch {
	case c.Auth == "sigv4":
		return credentials.ForAmazonPrometheus(c.Flag, base)
	case c.Auth == "google":
		return credentials.ForGoogle(c.Flag, base)
	case c.Auth != "":
		return nil, fault.Invalid.Errorf("unknown %s-auth\nUse sigv4 or google. For OAuth2, give %[1]s-token-url.", c.Flag)
	case c.TokenURL != "":
		secret := func() (string, error) { return readSecret(c.Flag+"-password-file", c.PasswordFile) }
		return credentials.ForOAuth2(c.Flag+"-token-url", c.TokenURL, c.User, secret, secure.RootCAs)
	}
	return nil, nil
}

// NewEndpointClient returns a client that has no Base, for an endpoint whose URL has placeholders.
func NewEndpointClient(header http.Header) *Client {
	return &Client{Base: &url.URL{}, header: header, http: safehttp.NewClient(nil)}
}

// NewSignedClient returns a client for a hosted service.
func NewSignedClient(base *url.URL, signer credentials.Signer) *Client {
	return &Client{Base: base, signer: signer, http: safehttp.NewClient(nil)}
}

// NewProxiedClient returns a client whose transport brings its own credentials, as the API server's does.
func NewProxiedClient(base *url.URL, header http.Header, transport http.RoundTripper) *Client {
	client := &Client{Base: base, header: header, http: safehttp.NewClient(nil)}
	client.http.Transport = transport
	return client
}

// authorizations names each option that sets the Authorization header.
func authorizations(c Config, base *url.URL, header http.Header) (ways []string) {
	add := func(given bool, way string) {
		if given {
			ways = append(ways, way)
		}
	}
	add(c.TokenFile != "", c.Flag+"-token-file")
	add(c.User != "", c.Flag+"-user")
	add(c.Auth != "", c.Flag+"-auth")
	add(header.Get("Authorization") != "", c.Flag+"-header Authorization")
	add(base.User != nil, "the user in "+c.Flag)
	return ways
}

// Sender sends requests with the credentials of one moment.
type Sender func(*http.Request) (*http.Response, error)

// Authorize reads the credentials anew, because projected tokens rotate. Whatever the server then says must be scrubbed
// of the secrets.
func (c *Client) Authorize(ctx context.Context) (Sender, safehttp.Secrets, error) {
	if err := c.limit.check(); err != nil {
		return nil, nil, err
	}
	client, hidden, err := c.fromFiles()
	if err != nil {
		return nil, nil, err
	}
	var signature credentials.Signature
	if c.signer != nil {
		if signature, err = c.signer(ctx); fault.Of(err) == fault.Temporary {
			return nil, nil, TransientError(err.Error())
		} else if err != nil {
			return nil, nil, err
		}
	}
	return func(req *http.Request) (*http.Response, error) {
		maps.Copy(req.Header, c.header)
		req.Host = cmp.Or(c.header.Get("Host"), req.Host)
		if signature.Put != nil {
			if err := signature.Put(req); err != nil {
				return nil, err
			}
		}
		resp, err := client.Do(req)
		if err == nil {
			c.limit.note(resp)
		}
		return resp, err
	}, append(hidden, signature.Secrets...), nil
}

func (c *Client) fromFiles() (*http.Client, safehttp.Secrets, error) {
	client, hidden := *c.http, safehttp.SecretsOf(c.Base, c.header)
	switch {
	case c.config.TokenFile != "":
		token, err := readSecret(c.config.Flag+"-token-file", c.config.TokenFile)
		if err != nil {
			return nil, nil, TransientError(err.Error())
		}
		token = strings.TrimSpace(token)
		client.Transport = config.NewAuthorizationCredentialsRoundTripper("Bearer", config.NewInlineSecret(token), client.Transport)
		hidden = append(append(hidden, token), strings.Fields(token)...)
	case c.config.PasswordFile != "":
		password, err := readSecret(c.config.Flag+"-password-file", c.config.PasswordFile)
		if err != nil {
			return nil, nil, TransientError(err.Error())
		}
		if c.config.TokenURL == "" {
			client.Transport = config.NewBasicAuthRoundTripper(config.NewInlineSecret(c.config.User), config.NewInlineSecret(password), client.Transport)
		}
		hidden = append(hidden, password, safehttp.BasicAuth(c.config.User, password))
	}
	return &client, hidden, nil
}
