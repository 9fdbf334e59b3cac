package main

import (
	"encoding/json"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// echo is the body of every answer.
type echo struct {
	Version string      `json:"version"`
	Pod     string      `json:"pod"`
	Path    string      `json:"path"`
	Port    int         `json:"port"`
	Headers http.Header `json:"headers"`
}

func newHandler(s settings, draining func() bool, crash func()) http.Handler {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "http_requests_total", Help: "Requests answered, by status code.",
	}, []string{"code"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "http_request_duration_seconds", Help: "Time taken to answer.",
	}, nil)
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, durations)

	readyAt := time.Now().Add(s.readyAfter)
	var unready, failing atomic.Bool
	unready.Store(!s.ready)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if unready.Load() || time.Now().Before(readyAt) || !s.drainReady && draining() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("POST /-/unready", func(http.ResponseWriter, *http.Request) { unready.Store(true) })
	mux.HandleFunc("POST /-/fail", func(http.ResponseWriter, *http.Request) { failing.Store(true) })
	// The delay lets the answer leave first.
	mux.HandleFunc("POST /-/crash", func(http.ResponseWriter, *http.Request) { time.AfterFunc(100*time.Millisecond, crash) })
	mux.Handle("/", promhttp.InstrumentHandlerCounter(requests, promhttp.InstrumentHandlerDuration(durations, answer(s, &failing))))
	return mux
}

func answer(s settings, failing *atomic.Bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(s.latency)
		if rand.Float64() < s.dropRate {
			panic(http.ErrAbortHandler) // It closes the connection with no answer.
		}
		body := echo{Version: s.version, Pod: s.pod, Path: r.URL.Path, Headers: r.Header}
		if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
			body.Port = local.Port
		}
		fail := failing.Load() || rand.Float64() < s.errorRate
		if isGRPC(r) {
			if err := answerGRPC(w, r, body, fail); err != nil {
				log.Printf("answer the call %s: %v", r.URL.Path, err)
			}
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if fail {
			w.WriteHeader(http.StatusInternalServerError)
		}
		if err := json.NewEncoder(w).Encode(body); err != nil {
			log.Printf("answer %s: %v", r.URL.Path, err)
		}
	}
}
