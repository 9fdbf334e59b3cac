package analysis

import (
	"bufio"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// rawPod reads each request, writes answer and closes the connection.
func rawPod(t *testing.T, answer string, reset bool) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			if _, _ = io.WriteString(conn, answer); reset {
				_ = conn.(*net.TCPConn).SetLinger(0)
			}
			_ = conn.Close()
		}
	}()
	return listener
}

// proxyTo stands in for an API server: Go's reverse proxy over HTTP/2, which puts its transport's errors in a Status.
// If strict, something in front of it refuses a GET that may have a body.
func proxyTo(t *testing.T, pod string, strict bool) podProxy {
	t.Helper()
	quiet, transport := log.New(io.Discard, "", 0), &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: pod}) },
		Transport: transport,
		ErrorLog:  quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = json.NewEncoder(w).Encode(map[string]string{"kind": "Status", "apiVersion": "v1", "message": "error trying to reach service: " + err.Error()})
		},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strict && r.ContentLength != 0 {
			w.WriteHeader(http.StatusBadRequest)
		} else if w.Header().Set(auditID, "1"); r.URL.Path != "/version" {
			proxy.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	base := &url.URL{Scheme: "https", Host: server.Listener.Addr().String(), Path: "/"}
	return podProxy{base: base, transport: server.Client().Transport, namespace: "shop"}.sendingOnce(t.Context())
}

func TestAPodsFaultsAreToldThroughARealProxy(t *testing.T) {
	request, err := LoadRequest{Path: "/items"}.parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		answer        string
		reset, closed bool
		want          fate
		says          string
	}{
		"healthy":          {answer: "HTTP/1.1 200 OK\r\n\r\nswordfish", want: good},
		"an error":         {answer: "HTTP/1.1 503 No\r\n\r\nswordfish", want: wrong, says: "answered 503"},
		"a redirect":       {answer: "HTTP/1.1 302 Found\r\nLocation: /version\r\n\r\n", want: wrong, says: "answered 302"},
		"does not listen":  {closed: true, want: silent, says: "connection refused"},
		"closes":           {want: silent, says: "EOF"},
		"resets":           {reset: true, want: silent, says: "connection reset"},
		"no HTTP":          {answer: "swordfish\r\n", want: silent, says: "malformed"},
		"a broken header":  {answer: "HTTP/1.1 200 OK\r\nsword(fish: swordfish\r\n\r\n", want: silent, says: "malformed"},
		"half the headers": {answer: "HTTP/1.1 200 OK\r\n", want: silent, says: "EOF"},
		"half the body":    {answer: "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nswordfish", want: silent, says: "broke off"},
		"a bad length":     {answer: "HTTP/1.1 200 OK\r\nContent-Length: swordfish\r\n\r\n", want: lost, says: "bad Content-Length"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := rawPod(t, tc.answer, tc.reset)
			proxy := proxyTo(t, pod.Addr().String(), false)
			if tc.closed {
				_ = pod.Close()
			}
			got := proxy.send(t.Context(), "new", loadAddress{"http", "8080"}, request)
			if got.fate != tc.want || !strings.Contains(got.what, tc.says) || strings.Contains(got.what, "swordfish") {
				t.Errorf("got %+v, want fate %d with %q", got, tc.want, tc.says)
			}
		})
	}
}

func TestADroppedRequestIsNotSentAgain(t *testing.T) {
	request, err := LoadRequest{Path: "/items"}.parse(nil)
	if err != nil {
		t.Fatal(err)
	}
	// Behind the strict proxy the check still works, and shows what it would otherwise miss.
	for strict, want := range map[bool]int{false: 10, true: 0} {
		var n atomic.Int32
		pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if n.Add(1)%4 == 0 {
				panic(http.ErrAbortHandler)
			} else if r.ContentLength != 0 {
				w.WriteHeader(http.StatusBadRequest)
			}
		}))
		t.Cleanup(pod.Close)
		proxy, fates := proxyTo(t, pod.Listener.Addr().String(), strict), map[fate]int{}
		for range 40 {
			fates[proxy.send(t.Context(), "new", loadAddress{"http", "8080"}, request).fate]++
		}
		if fates[silent] != want || fates[good] != 40-want {
			t.Errorf("behind a proxy that is strict: %t, got the fates %v", strict, fates)
		}
	}
}
