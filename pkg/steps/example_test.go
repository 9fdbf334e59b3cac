package steps_test

import (
	"context"
	"log"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
)

// This gives a new image a fifth of the pods and of the traffic, watches the new pods for two minutes, and promotes
// it. If any of that fails, it rolls back.
func Example() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
	if err != nil {
		log.Fatal(err)
	}
	opts := steps.Options{Config: config, Namespace: "shop", Workload: "deployment/web", Release: "build-42", Log: os.Stderr}

	result, err := steps.ScaleBatch(ctx, opts, steps.Batch{Source: steps.Source{Images: []string{"example.com/web:v2"}}, Weight: new(20)})
	if err == nil {
		result, err = steps.Verify(ctx, opts, steps.Verification{Schedule: analysis.Schedule{Duration: 2 * time.Minute}})
	}
	if err == nil {
		result, err = steps.Finalize(ctx, opts, steps.End{Outcome: steps.Promote})
	}
	log.Printf("release %s is %s: %s", result.Release, result.Phase, result.Message)
	if err != nil {
		if _, err := steps.Finalize(ctx, opts, steps.End{Outcome: steps.Rollback}); err != nil {
			log.Printf("the rollback failed too: %v", err)
		}
		os.Exit(steps.ExitCode(err))
	}
}
