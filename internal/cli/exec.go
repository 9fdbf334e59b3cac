package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/yamldoc"
	"github.com/canary-step/canary-step/pkg/steps"
)

// userCommand runs a program with no shell. Its arguments may hold secrets, so only its name is shown.
type userCommand struct {
	in *input
	// what names it in errors.
	what string
	argv []string
	opts steps.Options
}

func (c userCommand) find() error {
	if _, err := exec.LookPath(c.argv[0]); err != nil {
		return fault.Invalid.Errorf("%s cannot run: %w\nInstall the program, or correct its name.", c.what, err)
	}
	return nil
}

func (c userCommand) run(ctx context.Context) error { return c.runTo(ctx, nil) }

// runTo sends the program's output to the log, but for its standard output if stdout is given.
func (c userCommand) runTo(ctx context.Context, stdout io.Writer) error {
	dir, err := os.MkdirTemp("", "canary-step-")
	if err != nil {
		return fmt.Errorf("make a directory for its kubeconfig: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	env, err := c.environ(dir)
	if err != nil {
		return err
	}
	log := &lineWriter{to: c.in.log}
	defer log.flush()
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, cmp.Or[io.Writer](stdout, log), log
	// Helm leaves its release locked unless it has time to mark it as failed.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", c.argv[0], err)
	}
	return nil
}

// environ returns the program's variables, and writes the files that they name into dir.
func (c userCommand) environ(dir string) ([]string, error) {
	cluster, env := c.in, c.in.Environ
	if len(c.in.attached) > 0 || c.in.hasWaves && c.in.text("plan-text") != "" { // A pipeline has put the step's own credentials there.
		env = slices.DeleteFunc(slices.Clone(env), func(v string) bool { return strings.HasPrefix(v, "INPUT_") || strings.HasPrefix(v, "CANARY_STEP_") })
	}
	if content := cmp.Or(c.in.commandKubeconfig, c.in.kubeconfig); content != "" && (len(c.in.attached) > 0 || c.in.hasWaves) {
		file := filepath.Join(dir, "given")
		if _, err := clientcmd.Load([]byte(content)); err != nil { // The error may quote it.
			return nil, errors.New("its kubeconfig cannot be parsed")
		}
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return nil, fmt.Errorf("write its kubeconfig: %w", err)
		}
		if cluster = inputOf(plan.Args{{Name: "kubeconfig", Value: file}}); c.in.hasWaves {
			cluster.hasWaves, cluster.values["context"] = true, c.in.values["context"]
		}
	}
	target, err := readTarget(cluster, filepath.Join(dir, "kubeconfig"), c.opts.Namespace)
	return slices.Concat(env, target), err
}

// objects returns the manifest that the program prints. That holds Secrets, so it stays in memory.
func (c userCommand) objects(ctx context.Context) ([]map[string]any, error) {
	if err := c.find(); err != nil {
		return nil, err
	}
	limit := cmp.Or(c.opts.Timeout, steps.DefaultTimeout)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var printed yamldoc.Stream
	switch err := c.runTo(timed, &printed); {
	case err == nil || printed.Full():
	case ctx.Err() != nil:
		return nil, fault.Temporary.Errorf("%s was interrupted\nRun the step again.", c.what)
	case timed.Err() != nil:
		return nil, fault.Invalid.Errorf("%s was not printed within %s\nCheck its command, or raise --timeout.", c.what, limit)
	default:
		return nil, fault.Invalid.Errorf("%s failed: %w\nSee its output above.", c.what, err)
	}
	objects, err := printed.Objects("the output of " + c.argv[0])
	if err == nil && len(objects) == 0 {
		err = fault.Invalid.Errorf("%s is empty\nHave %s print it to standard output.", c.what, c.argv[0])
	}
	return objects, err
}

// lineWriter passes on whole lines, as safeWriter needs.
type lineWriter struct {
	to   io.Writer
	rest []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.rest = append(w.rest, data...)
	if end := bytes.LastIndexByte(w.rest, '\n') + 1; end > 0 {
		_, _ = w.to.Write(w.rest[:end]) // Progress that cannot be shown must not stop a delivery.
		w.rest = slices.Delete(w.rest, 0, end)
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.rest) > 0 {
		_, _ = w.Write([]byte("\n"))
	}
}
