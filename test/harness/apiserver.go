package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// APIServer is a second kube-apiserver on the lab's etcd. Only the commands that name it use it, so a test can kill it
// while the controllers and the other tests go on.
type APIServer struct {
	lab     *Lab
	address *url.URL
	cmd     *exec.Cmd
}

// secondPort is below the range from which the kernel gives ports away, so it stays free while the server is down.
const secondPort = "6444"

// SecondAPIServer returns that server, not yet started. There is one, so one test at a time may use it.
func (l *Lab) SecondAPIServer() (*APIServer, error) {
	address, err := url.Parse(l.config.Host)
	if err != nil {
		return nil, fmt.Errorf("read the API server's address: %w", err)
	}
	address.Host = net.JoinHostPort(address.Hostname(), secondPort)
	return &APIServer{lab: l, address: address}, nil
}

// Start returns once the server is ready. It takes requests for some time before that, as any does. It is killed when
// ctx ends.
func (s *APIServer) Start(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(s.redirect(s.lab.config))
	if err != nil {
		return fmt.Errorf("connect to the second API server: %w", err)
	}
	log, err := os.Create(filepath.Join(s.lab.state, "log", "apiserver-second.log"))
	if err != nil {
		return err
	}
	// These flags keep it out of the kubernetes Service and of the first server's lease.
	s.cmd = exec.CommandContext(ctx, filepath.Join(s.lab.state, "apiserver"), "--secure-port", secondPort,
		"--endpoint-reconciler-type", "none", "--feature-gates", "APIServerIdentity=false")
	s.cmd.Stdout, s.cmd.Stderr = log, log
	if err := errors.Join(s.cmd.Start(), log.Close()); err != nil {
		return fmt.Errorf("start the second API server: %w", err)
	}
	return Await(ctx, func(ctx context.Context) error {
		return client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// Kill ends the server with no warning to its clients.
func (s *APIServer) Kill() error {
	if err := s.cmd.Process.Kill(); err != nil {
		return fmt.Errorf("kill the second API server: %w", err)
	}
	_ = s.cmd.Wait() // It reports the kill.
	return nil
}

func (s *APIServer) redirect(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = s.address.String()
	return config
}
