package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/canary-step/canary-step/test/harness"
)

const exitFailed = 11

var errCaught = errors.New("verify failed the release")

// shell is the driver that runs the binary as a person would, and prints what they would type.
type shell struct {
	app *harness.App
	out *log.Logger
	env []string
}

func newShell(app *harness.App, out *log.Logger) *shell {
	s := &shell{app: app, out: out}
	out.Printf("$ export %s %s %s", s.export("WORKLOAD", app.Workload), s.export("STYLE", style), s.export("PROMETHEUS", harness.PrometheusURL))
	out.Printf("$ export %s", s.export("REQUESTS", "http_requests_total")+" "+s.export("ERRORS", `http_requests_total{code=~"5.."}`))
	// A wide margin needs few requests, which keeps the demo short.
	out.Printf("$ export %s %s %s %s", s.export("MARGIN", "5%"), s.export("WARM_UP", "2s"), s.export("MIN_DURATION", "8s"), s.export("INTERVAL", "1s"))
	return s
}

// export sets a flag's variable for every command, and returns the assignment in shell syntax.
func (s *shell) export(flag, value string) string {
	name := "CANARY_STEP_" + flag
	s.env = append(s.env, name+"="+value)
	if strings.ContainsAny(value, " \n\"'$<>(){}") {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return name + "=" + value
}

func (s *shell) release(ctx context.Context, r release) error {
	source, err := s.source(r)
	if err != nil {
		return err
	}
	var lines []string
	for _, weight := range r.weights {
		lines = append(lines, fmt.Sprintf("scale-batch --weight %d %s", weight, source), "verify")
		source = ""
	}
	for _, line := range append(lines, "finalize") {
		if err := s.run(ctx, line); errors.Is(err, errCaught) {
			return s.run(ctx, "abort")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// source returns the flag that names the new version.
func (s *shell) source(r release) (string, error) {
	if len(r.env) == 0 {
		return "--image " + harness.Image(r.version), nil
	}
	deployment := harness.NewFixture(replicas).Deployment
	deployment.Spec.Template = template(r.version, r.env...)
	text, err := yaml.Marshal(deployment)
	if err != nil {
		return "", fmt.Errorf("encode the manifest: %w", err)
	}
	name := r.version + ".yaml"
	return "-f " + name, os.WriteFile(filepath.Join(s.app.Dir, name), text, 0o600)
}

// run prints a command's result or error, and leaves out its progress.
func (s *shell) run(ctx context.Context, line string) error {
	args := strings.Fields(line)
	s.out.Printf("$ canary-step %s", strings.Join(args, " "))
	result, err := s.app.Run(ctx, harness.Command{Args: args, Env: s.env})
	switch {
	case err != nil:
		return err
	case result.Exit == 0:
		s.out.Print(result.Stdout)
		return nil
	case result.Exit == exitFailed && strings.Contains(result.Stderr, "of its requests failed"):
		_, cause, _ := strings.Cut(result.Stderr, "error: ")
		s.out.Printf("error: %s (exit %d)", strings.TrimSpace(cause), result.Exit)
		return errCaught
	}
	return errors.New(result.String())
}
