package sources

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
)

func TestValuesArriveAsTheyAre(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		for _, body := range b.answers("values") {
			got, err := b.query(answer(200, body))
			if err != nil || len(got.Samples) != 2 || got.Samples[0].Value != 0.25 || got.Samples[1].Value != 3 || got.Samples[0].Labels == got.Samples[1].Labels {
				t.Errorf("got %+v, %v; want 0.25 and 3, told apart by their labels", got, err)
			}
		}
	})
}

func TestNoDataIsNoNumber(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		for _, body := range b.answers("empty") {
			if got, err := b.query(answer(200, body)); err != nil || len(got.Samples) > 0 {
				t.Errorf("%s: got %+v, %v; want no samples", body, got, err)
			}
		}
		whole := b.answers("values")[0]
		for _, body := range slices.Concat(b.answers("nan"), b.answers("no-value"), []string{"", "{}", "null", "<html>", whole[:len(whole)/2]}) {
			got, err := b.query(answer(200, body))
			if slices.ContainsFunc(got.Samples, func(s metrics.Sample) bool { return !math.IsNaN(s.Value) }) {
				t.Errorf("%s: got %+v, %v; want no number", body, got, err)
			}
		}
	})
}

func TestFaultsThatMayGoAwayAreTransient(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		handlers := map[string]http.HandlerFunc{"a dropped connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}
		for _, body := range b.answers("partial") {
			handlers[body] = answer(200, body)
		}
		for _, status := range []int{429, 500, 502, 503} {
			handlers[http.StatusText(status)] = answer(status, b.answers("values")[0])
		}
		for name, handler := range handlers {
			if got, err := b.query(handler); !metrics.IsTransient(err) || len(got.Samples) > 0 {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		}
	})
}

func TestBadCredentialsAreRefusedUnlessTheyHaveWorked(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		var status atomic.Int32
		body := b.answers("values")[0]
		source := b.open(b.config(func(w http.ResponseWriter, r *http.Request) { answer(int(status.Load()), body)(w, r) }))
		ask := func(code int32) error {
			status.Store(code)
			_, err := source.Query(t.Context(), query)
			return err
		}
		if err := ask(401); fault.Of(err) != fault.Invalid || metrics.IsTransient(err) {
			t.Errorf("at first: got %v", err)
		}
		if err := ask(200); err != nil {
			t.Fatal(err)
		}
		if err := ask(401); !metrics.IsTransient(err) {
			t.Errorf("after a result: got %v", err)
		}
	})
}

func TestCancellationEndsAQuery(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		ctx, cancel := context.WithCancel(t.Context())
		returned := make(chan struct{})
		defer close(returned)
		source := b.open(b.config(func(http.ResponseWriter, *http.Request) {
			cancel()
			<-returned
		}))
		began := time.Now()
		if got, err := source.Query(ctx, query); !errors.Is(err, context.Canceled) || metrics.IsTransient(err) || time.Since(began) > 5*time.Second {
			t.Errorf("got %+v, %v after %s", got, err, time.Since(began))
		}
	})
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		elsewhere := b.serve(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
		for _, status := range []int{301, 302, 303, 307, 308} {
			if _, err := b.query(http.RedirectHandler(elsewhere, status).ServeHTTP); fault.Of(err) != fault.Invalid {
				t.Errorf("%d: got %v", status, err)
			}
		}
	})
}

func TestEchoedCredentialsAreHidden(t *testing.T) {
	eachByURL(t, func(t *testing.T, b backend) {
		for way, give := range map[string]func(*metrics.Config){
			"token":    func(c *metrics.Config) { c.TokenFile = b.file(secret + "\n") },
			"password": func(c *metrics.Config) { c.User, c.PasswordFile = "user", b.file(secret) },
			"header":   func(c *metrics.Config) { c.Headers = []string{"Authorization=Key " + secret} },
			"URL":      func(c *metrics.Config) { c.Address = strings.Replace(c.Address, "//", "//user:"+secret+"@", 1) },
		} {
			for _, body := range append(b.answers("echo"), "\x1b[31m\rECHO") {
				for _, status := range []int{200, 400, 401, 500} {
					var sent atomic.Value
					config := b.config(func(w http.ResponseWriter, r *http.Request) {
						_, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
						sent.Store(credential)
						answer(status, strings.ReplaceAll(body, "ECHO", credential+" "+secret))(w, r)
					})
					give(&config)
					got, err := b.open(config).Query(t.Context(), query)
					credential, _ := sent.Load().(string)
					text := fault.OneLine(fmt.Sprint(got, err))
					if credential == "" || strings.Contains(text, secret) || strings.Contains(text, credential) || strings.ContainsFunc(text, unicode.IsControl) {
						t.Errorf("%s, %d: sent %q, and got %q", way, status, credential, text)
					}
				}
			}
		}
	})
}

func TestASecretInPlaceOfItsFileIsNotQuoted(t *testing.T) {
	eachByURL(t, func(t *testing.T, b backend) {
		named := b.file(secret) // Its path and its content both have the secret, and it is no PEM file.
		for _, config := range []metrics.Config{
			{TokenFile: secret},
			{TokenFile: b.file(secret + "\nmore")},
			{User: "user", PasswordFile: secret},
			{CAFile: secret},
			{CAFile: named},
			{CAFile: b.file("")},
			{CertFile: named, KeyFile: secret},
			{CertFile: named, KeyFile: named},
			{CertFile: b.file(""), KeyFile: b.file("")},
			{Headers: []string{"Authorization: " + secret}},
		} {
			config.Flag, config.Address = "--source", "https://metrics.test"
			if _, err := b.Open(config); fault.Of(err) != fault.Invalid || strings.Contains(err.Error(), secret) || !strings.Contains(err.Error(), "--source") {
				t.Errorf("%+v: got %v", config, err)
			}
		}
	})
}

func TestATokenIsReadForEachQuery(t *testing.T) {
	eachByURL(t, func(t *testing.T, b backend) {
		var sent atomic.Value
		body := b.answers("values")[0]
		config := b.config(func(w http.ResponseWriter, r *http.Request) {
			sent.Store(r.Header.Get("Authorization"))
			answer(200, body)(w, r)
		})
		config.TokenFile = b.file("none")
		source := b.open(config)
		for _, token := range []struct{ saved, want string }{
			{"first", "first"}, {"second\r\n", "second"}, {"\ufeffthird\n", "third"}, {"\xff\xfe4\x00t\x00h\x00\r\x00\n\x00", "4th"},
		} {
			if err := os.WriteFile(config.TokenFile, []byte(token.saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := source.Query(t.Context(), query); err != nil || sent.Load() != "Bearer "+token.want {
				t.Errorf("%q: sent %q, %v", token.saved, sent.Load(), err)
			}
		}
	})
}

func TestCountersGiveRawSamples(t *testing.T) {
	each(t, func(t *testing.T, b backend) {
		if _, counts := b.open(b.config(answer(200, ""))).(metrics.Counter); !counts {
			t.Skip("it has no raw samples: a comparison counts its buckets")
		}
		from := time.Unix(1700000000, 0)
		read := func(body string) ([]metrics.Series, error) {
			return b.open(b.config(answer(200, body))).(metrics.Counter).Counts(t.Context(), query, from, from.Add(time.Minute))
		}
		want := []metrics.Point{{At: from, Value: 5}, {At: from.Add(15 * time.Second), Value: 8}}
		if got, err := read(b.answers("raw-counts")[0]); err != nil || len(got) != 1 || !slices.Equal(got[0].Points, want) || got[0].Labels["pod"] != "a" {
			t.Errorf("got %+v, %v", got, err)
		}
		for _, body := range b.answers("raw-partial") {
			if got, err := read(body); !metrics.IsTransient(err) || len(got) > 0 {
				t.Errorf("%s: got %+v, %v", body, got, err)
			}
		}
	})
}
