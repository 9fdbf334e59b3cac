package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
)

// Command is one run of the binary, under the shipped Role and with none of the caller's environment.
type Command struct {
	Args     []string
	Env      []string
	Binary   string    // Lab.Binary if empty
	Progress io.Writer // gets standard error as it is written
	Record   bool      // go through a proxy that fills Result.Writes
	Fault    *Fault    // implies Record
	// Trouble says what befalls each request. It is called for one at a time, and implies Record.
	Trouble func(Request) Trouble
	// Server takes the place of the lab's own API server.
	Server *APIServer
}

// Step is a subcommand on the app's workload, with JSON output.
func (a *App) Step(name string, flags ...string) Command {
	return Command{Args: append([]string{name, "--workload", a.Workload, "--output", "json"}, flags...)}
}

// Output is what --output json prints.
type Output struct {
	Release        string   `json:"release"`
	Phase          string   `json:"phase"`
	Changed        bool     `json:"changed"`
	StableRevision string   `json:"stable-revision"`
	CanaryRevision string   `json:"canary-revision"`
	CanaryReady    int      `json:"canary-ready"`
	Weight         int      `json:"weight"`
	Verdict        string   `json:"verdict"`
	Message        string   `json:"message"`
	Warnings       []string `json:"warnings"`
	Changes        []Change `json:"changes"`

	// From status only.
	Step       int               `json:"step"`
	State      string            `json:"state"`
	CanaryPods int               `json:"canary-pods"`
	Replicas   int               `json:"replicas"`
	History    []json.RawMessage `json:"history"`
}

// Change is a write that a step made, or would make.
type Change struct {
	Action string `json:"action"`
	Object string `json:"object"`
	Diff   string `json:"diff"`
}

// Result is how a run ended. Output is filled if standard output is a JSON object.
type Result struct {
	Output
	Args           []string
	Exit           int // -1 after a kill
	Stdout, Stderr string
	Started        time.Time
	Took           time.Duration
	Writes         []Write
}

func (r Result) String() string {
	return fmt.Sprintf("canary-step %s: exit %d after %s\nwrites: %v\nstderr: %s\nstdout: %s",
		strings.Join(r.Args, " "), r.Exit, r.Took.Round(time.Millisecond), r.Writes, r.Stderr, r.Stdout)
}

// Process is a running Command.
type Process struct {
	cmd      *exec.Cmd
	proxy    *proxy
	exited   chan struct{}
	finished chan struct{} // after exited, once result is whole
	result   Result
	err      error
}

// Run runs a command to its end. An exit code other than 0 is a result, not an error.
func (a *App) Run(ctx context.Context, command Command) (Result, error) {
	process, err := a.Start(ctx, command)
	if err != nil {
		return Result{}, err
	}
	return process.Wait()
}

// Start starts a command, which is killed when ctx ends.
func (a *App) Start(ctx context.Context, command Command) (*Process, error) {
	binary := cmp.Or(command.Binary, a.Binary)
	if binary == "" {
		return nil, errors.New("CANARY_LAB_BINARY does not name the built canary-step: use make e2e, make demo or make bench")
	}
	ctx, kill := context.WithCancel(ctx)
	p := &Process{cmd: exec.CommandContext(ctx, binary, command.Args...), exited: make(chan struct{})}
	cleanUp := func() {
		kill()
		if p.proxy != nil {
			p.result.Writes = p.proxy.close()
		}
	}
	kubeconfig, err := a.connect(p, command, func() { kill(); <-p.exited })
	if err != nil {
		cleanUp()
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	p.cmd.Dir = a.Dir
	p.cmd.Env = append([]string{"KUBECONFIG=" + kubeconfig, "HOME=" + a.Dir}, command.Env...)
	p.cmd.Stdout, p.cmd.Stderr = &stdout, &stderr
	if command.Progress != nil {
		p.cmd.Stderr = io.MultiWriter(&stderr, command.Progress)
	}
	p.result = Result{Args: command.Args, Started: time.Now()}
	if err := p.cmd.Start(); err != nil {
		cleanUp()
		return nil, fmt.Errorf("start %s: %w", binary, err)
	}
	p.finished = make(chan struct{})
	go func() {
		defer close(p.finished)
		_ = p.cmd.Wait() // The exit code says how it ended.
		p.result.Took = time.Since(p.result.Started)
		close(p.exited)
		cleanUp()
		p.result.Exit, p.result.Stdout, p.result.Stderr = p.cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()
		if p.result.Exit >= 0 && strings.HasPrefix(p.result.Stdout, "{") {
			if err := json.Unmarshal(stdout.Bytes(), &p.result.Output); err != nil {
				p.err = fmt.Errorf("read the output: %w: %v", err, p.result)
			}
		}
	}()
	return p, nil
}

// connect gives the process a proxy if it needs one, and returns its kubeconfig.
func (a *App) connect(p *Process, command Command, kill func()) (kubeconfig string, err error) {
	account := a.account
	if command.Server != nil {
		account = command.Server.redirect(account)
	}
	if command.Record || command.Fault != nil || command.Trouble != nil {
		if p.proxy, err = newProxy(account, command.Fault, kill); err != nil {
			return "", fmt.Errorf("start the proxy: %w", err)
		}
		p.proxy.weather.choose = command.Trouble
		account = &rest.Config{Host: p.proxy.server.URL}
	}
	if account == a.account {
		return a.Kubeconfig, nil
	}
	kubeconfig = filepath.Join(a.Dir, "kubeconfig-"+rand.String(10))
	return kubeconfig, a.writeKubeconfig(kubeconfig, account)
}

// Wait waits for the process to end.
func (p *Process) Wait() (Result, error) {
	<-p.finished
	return p.result, p.err
}

// Signal sends a signal; os.Kill gives the process no chance to clean up.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Reached waits for the write that the command's Fault names. It is false if the process ended without it.
func (p *Process) Reached() bool {
	select {
	case <-p.proxy.reached:
	case <-p.finished:
	}
	return p.proxy.fired.Load()
}

// Release lets a held write through.
func (p *Process) Release() { p.proxy.release() }
