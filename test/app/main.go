// Command app is the lab's sample application. It answers every path on ports 8080 and 8081 with a
// description of the request, and takes its behaviour from the environment:
//
//	VERSION      the version to report; each image sets its own
//	ERROR_RATE   the share of requests, from 0 to 1, that get status 500
//	DROP_RATE    the share of requests whose connection is closed with no answer
//	LATENCY      how long each request takes, such as 300ms
//	READY        false keeps the readiness probe failing
//	READY_AFTER  how long the readiness probe fails at the start
//	DRAIN_READY  false fails the readiness probe from SIGTERM on
//	CRASH_AFTER  exit with status 1 after this long; 0s crashes before serving
//
// With a TLS Secret mounted at /etc/tls, port 8080 speaks TLS and nothing else.
// A gRPC call over unencrypted HTTP/2 gets the same description as a JSON message.
// POST /-/crash, /-/unready and /-/fail (status 500 from then on) break a running pod. /-/ready and /metrics are not counted as requests.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// drain is how long the app serves after SIGTERM, while gateways learn that it is going.
const drain = 3 * time.Second

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return err
	}
	if s.crashAfter == 0 {
		return errors.New("crashing at the start, as CRASH_AFTER asks")
	}
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	failed := make(chan error)
	if s.crashAfter > 0 {
		time.AfterFunc(s.crashAfter, func() { failed <- errors.New("crashing, as CRASH_AFTER asks") })
	}
	handler := newHandler(s, func() bool { return terminated.Err() != nil }, func() { failed <- errors.New("crashing on request") })
	secure, err := readTLS(tlsDir)
	if err != nil {
		return err
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	var servers []*http.Server
	for _, address := range []string{":8081", ":8080"} {
		server := &http.Server{Addr: address, Handler: handler, Protocols: &protocols, ReadHeaderTimeout: 10 * time.Second}
		servers = append(servers, server)
		if secure != nil && address == ":8080" {
			server.TLSConfig = secure
			go func() { failed <- server.ListenAndServeTLS("", "") }()
		} else {
			go func() { failed <- server.ListenAndServe() }()
		}
	}
	select {
	case err := <-failed:
		return err
	case <-terminated.Done():
	}

	time.Sleep(drain)
	ctx, cancel := context.WithTimeout(context.Background(), s.latency+time.Second)
	defer cancel()
	for _, server := range servers {
		if err := server.Shutdown(ctx); err != nil {
			return err
		}
	}
	return nil
}
