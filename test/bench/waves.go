package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/canary-step/canary-step/test/harness"
)

const (
	fleetSize, fleetPods = 50, 3
	fleetMegabytes       = 128
)

// measureWaves releases 50 targets at once, half of them in each cluster. Each has a context and credentials of its own,
// and no two share a connection.
func measureWaves(ctx context.Context, lab *harness.Lab, runs int) (figures []figure, err error) {
	second, err := lab.SecondCluster()
	if err != nil {
		return nil, err
	}
	apps, names := map[string]*harness.App{}, []string{}
	defer func() {
		for _, app := range apps {
			err = errors.Join(err, app.Remove(ctx))
		}
	}()
	for i := range fleetSize {
		app, err := []*harness.Lab{lab, second}[i%2].Deploy(ctx, "waves", harness.Unrouted(fleetPods))
		if err != nil {
			return nil, err
		}
		names = append(names, fmt.Sprint("target-", i+1))
		apps[names[i]] = app
	}
	first, contexts := apps[names[0]], harness.Contexts(apps)
	for name, cluster := range contexts.Clusters {
		// client-go shares a transport between clusters whose certificates are the same, byte for byte.
		cluster.CertificateAuthorityData = append([]byte(name+"\n"), cluster.CertificateAuthorityData...)
	}
	kubeconfig, plan := filepath.Join(first.Dir, "fleet.kubeconfig"), filepath.Join(first.Dir, "plan.yaml")
	text := fmt.Sprintf("workload: %s\nsteps: [{replicas: 1, verify: {duration: 2s}}]\nwaves: [{targets: [%s]}]\n", first.Workload, strings.Join(names, ", "))
	if err := errors.Join(clientcmd.WriteToFile(*contexts, kubeconfig), os.WriteFile(plan, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	memory := figure{name: "waves: peak memory, 50 targets", unit: megabytes, target: fleetMegabytes}
	took := figure{name: "waves: time, 50 targets", unit: seconds}
	for run := range min(runs, 3) {
		version := []string{"v2", "v3"}[run%2]
		// A child's peak memory starts at its parent's, so it is started by a small one.
		result, err := succeed(ctx, first, harness.Command{Binary: "/usr/bin/time", Args: []string{
			"-f", "%M", first.Binary, "run", "--kubeconfig", kubeconfig, "-f", plan, "--image", harness.Image(version),
		}})
		if err != nil {
			return nil, err
		}
		var kilobytes float64
		if _, err := fmt.Sscan(result.Stderr[strings.LastIndex(strings.TrimSpace(result.Stderr), "\n")+1:], &kilobytes); err != nil {
			return nil, fmt.Errorf("read the cost of %s: %w", result, err)
		}
		for _, app := range apps {
			if err := app.Done(version)(ctx); err != nil {
				return nil, fmt.Errorf("namespace %s: %w", app.Namespace, err)
			}
		}
		log.Printf("  %s, %.0f MB", result.Took, kilobytes*1.024/1000)
		memory.samples = append(memory.samples, kilobytes*1.024/1000)
		took.add(result.Took)
	}
	return []figure{memory, took}, nil
}
