// Package harness drives the built binary against the lab, for the end-to-end tests, the benchmark and
// the demo. A program that uses it runs inside the lab, from the root of the checkout; the Makefile
// sees to both.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Addresses inside the lab.
const (
	GatewayURL    = "http://127.0.0.1"
	PrometheusURL = "http://127.0.0.1:9090"
)

// Image names the sample app's image of a version. The lab has v1, v2 and v3; no other can be pulled.
func Image(version string) string { return "lab.local/app:" + version }

// Lab is an administrator's connection to the cluster.
type Lab struct {
	Kube    kubernetes.Interface
	Dynamic dynamic.Interface
	Binary  string // the built canary-step
	Root    string // the checkout

	config *rest.Config
	state  string // the lab's directory
}

// Connect finds the lab that this process runs in. It never uses any other cluster.
func Connect() (*Lab, error) {
	state := os.Getenv("CANARY_LAB")
	if state == "" {
		return nil, errors.New("this program must run inside the lab: use make e2e, make demo or make bench")
	}
	lab := &Lab{Binary: os.Getenv("CANARY_LAB_BINARY"), state: state}
	var err error
	if lab.Root, err = findRoot(); err != nil {
		return nil, err
	}
	if lab.config, err = clientcmd.BuildConfigFromFlags("", lab.kubeconfig()); err != nil {
		return nil, fmt.Errorf("read the lab's kubeconfig: %w", err)
	}
	lab.config.QPS = -1
	lab.config.UserAgent = "owner" // also the field manager of the harness's writes
	lab.config.WarningHandler = rest.NoWarnings{}
	if lab.Kube, err = kubernetes.NewForConfig(lab.config); err != nil {
		return nil, fmt.Errorf("connect to the lab: %w", err)
	}
	if lab.Dynamic, err = dynamic.NewForConfig(lab.config); err != nil {
		return nil, fmt.Errorf("connect to the lab: %w", err)
	}
	return lab, nil
}

func (l *Lab) kubeconfig() string { return filepath.Join(l.state, "admin.conf") }

const rolePath = "deploy/role.yaml"

func findRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, rolePath)); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("find %s: run this program from the checkout", rolePath)
}

// Kubectl runs kubectl as the administrator in the app's namespace, and returns its standard output.
func (a *App) Kubectl(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "kubectl", append([]string{"--kubeconfig", a.kubeconfig(), "-n", a.Namespace}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}
