// Demo plays a scene in which, under live traffic, a good version is promoted and a bad one is caught and rolled back.
// It exits 1 if the cluster or the traffic differs from what it says. Run it with make demo.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/canary-step/canary-step/test/demo/chart"
	"github.com/canary-step/canary-step/test/harness"
)

const (
	style    = "surge"
	replicas = 5
	rate     = 200 // requests a second
)

func main() {
	scene := flag.String("scene", "quick", "quick; chart, for a Helm chart with TLS and a monitoring server at its usual pace; or argocd")
	monitor := flag.String("monitor", harness.Prometheus3, "the add-on that monitors the chart")
	engine := flag.String("engine", "", "the pipeline engine to release through, in place of a shell")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := play(ctx, *scene, *monitor, *engine, log.New(os.Stdout, "", 0))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo failed:", err)
		os.Exit(1)
	}
}

func play(ctx context.Context, scene, addon, engine string, out *log.Logger) error {
	lab, err := harness.Connect()
	if err != nil {
		return err
	}
	switch monitor, known := chart.Monitors()[addon]; {
	case scene == "quick":
		return playQuick(ctx, lab, engine, out)
	case scene != "chart" && scene != "argocd":
		return fmt.Errorf("no scene is called %q: give quick, chart or argocd", scene)
	case engine != "":
		return fmt.Errorf("the scene %s does not run through %s", scene, engine)
	case scene == "argocd":
		return playArgoCD(ctx, lab, out)
	case !known:
		return fmt.Errorf("%q cannot monitor the chart: give %s or %s", addon, harness.Prometheus3, harness.VictoriaMetrics)
	default:
		return chart.Play(ctx, lab, monitor, out)
	}
}

func newDriver(ctx context.Context, engine string, app *harness.App, out *log.Logger) (driver, error) {
	switch engine {
	case "":
		return newShell(app, out), nil
	case "tekton":
		return newTekton(ctx, app, out)
	case "argo":
		return newArgo(ctx, app, out)
	}
	return nil, fmt.Errorf("the demo cannot run through %q", engine)
}

func playQuick(ctx context.Context, lab *harness.Lab, engine string, out *log.Logger) (err error) {
	fixture := harness.NewFixture(replicas)
	fixture.Deployment.Spec.Template = template("v1")
	app, err := lab.Deploy(ctx, "demo", fixture)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, app.Close(ctx)) }()
	driver, err := newDriver(ctx, engine, app, out)
	if err != nil {
		return err
	}
	return playReleases(ctx, app, driver, out, releases())
}

func playReleases(ctx context.Context, app *harness.App, driver driver, out *log.Logger, releases []release) error {
	out.Printf("# %d pods of v1 behind an HTTPRoute, under %d requests a second.", replicas, rate)
	traffic, err := app.Load(ctx, rate)
	if err != nil {
		return err
	}
	defer traffic.Stop()
	d := demo{app: app, traffic: traffic, out: out, driver: driver}
	for _, r := range releases {
		if err := d.show(ctx, r); err != nil {
			return fmt.Errorf("release of %s: %w", r.version, err)
		}
	}
	total := traffic.Stop()
	out.Printf("\n# In all: %s.", tally(total))
	if total.Lost() > 0 || total.ReachedBound {
		return fmt.Errorf("want load to the end and no request lost, got %s", total)
	}
	return nil
}
