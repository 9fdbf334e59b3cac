package cli

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/canary-step/canary-step/internal/names"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/report"
	"github.com/canary-step/canary-step/pkg/steps"
)

// readTargets finds each target's cluster and namespace. One that is skipped need not be in the kubeconfig.
func readTargets(in *input, planned plan.Waves, skip []string) (waves []steps.Wave) {
	var kubeconfig *api.Config
	if planned.UsesContexts() {
		kubeconfig = readKubeconfig(in)
	}
	ownContext := false
	for _, w := range planned.List {
		wave := steps.Wave{Name: w.Name, Parallel: w.Parallel, Bake: w.Bake, Approve: w.ApprovalTimeout > 0, ApprovalTimeout: w.ApprovalTimeout}
		for _, t := range w.Targets {
			target := steps.Target{Name: t.Name, Context: cmp.Or(t.Context, in.text("context")), Namespace: cmp.Or(t.Namespace, in.text("namespace"))}
			switch ownContext = ownContext || t.Context == ""; {
			case slices.Contains(skip, t.Name) || in.err != nil:
			case t.Context != "":
				connectTarget(in, kubeconfig, &target)
			default:
				connectOwn(in, &target)
			}
			wave.Targets = append(wave.Targets, target)
		}
		waves = append(waves, wave)
	}
	if !ownContext {
		in.refuse("every target names its own", "context")
	}
	return waves
}

func readKubeconfig(in *input) *api.Config {
	if in.kubeconfig != "" {
		config, err := clientcmd.Load([]byte(in.kubeconfig))
		if err != nil { // The error may quote it.
			in.failf("the input kubeconfig cannot be parsed\nGive it the whole content of the file, not a path or base64, with certificates inline.")
		}
		return config
	}
	config, err := loadingRules(in).Load()
	if err != nil {
		in.failf("read the kubeconfig: %v\nGive one with the targets' contexts. A rendered pipeline takes it from its Secret.", err)
	}
	return config
}

// connectOwn notes which context is current, since another may be by the time that the plan's commands run.
func connectOwn(in *input, target *steps.Target) {
	loader := clientConfig(in)
	var err error
	if target.Config, err = loader.ClientConfig(); err != nil {
		in.failf("target %s has no context, and the run has no cluster of its own: %v\nGive the target a context, or give --context.", target.Name, err)
	} else if kubeconfig, err := loader.RawConfig(); err == nil {
		target.Context = cmp.Or(target.Context, kubeconfig.CurrentContext)
	}
}

// connectTarget never falls back on the pod's own cluster or namespace, as the usual loader would.
func connectTarget(in *input, kubeconfig *api.Config, target *steps.Target) {
	context := kubeconfig.Contexts[target.Context]
	if context == nil {
		in.failf("the kubeconfig has no context %q, which target %s needs\nAdd it, or add --skip %[2]s.", target.Context, target.Name)
		return
	}
	var err error
	if target.Config, err = clientcmd.NewNonInteractiveClientConfig(*kubeconfig, target.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig(); err != nil {
		in.failf("target %s: %v\nMend the context %q, or add --skip %[1]s.", target.Name, err, target.Context)
	}
	target.Namespace = cmp.Or(target.Namespace, context.Namespace, "default")
}

// inTarget returns the input as the plan's commands see it at one target: with its context, its log and its name.
func inTarget(in *input, target steps.Target, opts steps.Options) *input {
	own := *in
	own.log, own.values, own.Environ = opts.Log, maps.Clone(in.values), slices.Concat(in.Environ, []string{"CANARY_TARGET=" + target.Name})
	if target.Context != "" {
		own.values["context"] = &value{given: []string{target.Context}}
	}
	return &own
}

// readRelease says what the waves release. Every file is read now, so that an edit during a bake time reaches no target.
func readRelease(in *input, file *plan.Plan, waves *steps.Waves) {
	read := readStages
	if in.text("plan-text") != "" {
		read = hookStages
	}
	shared := read(in, file)
	readPromotion(in, file, shared.Stages)
	source, image := planSource(in, file, shared.Stages[0].Members)
	supersede, expected, rollback := in.on("supersede"), in.list("expect-image"), in.on("rollback")
	if len(expected) == 0 {
		expected = file.Delivery.Expect
	}
	shared.Keep = waves.Keep
	waves.Keep = waves.Keep || slices.ContainsFunc(shared.Stages, func(s steps.Stage) bool { return s.Verify != nil && s.Verify.OnFail == steps.Keep })
	waves.Version = versionOf(in, file, source, shared.Stages[0], image, expected)
	retry := waves.Retry
	waves.Plan = func(ctx context.Context, target steps.Target, opts steps.Options) (p steps.Plan, err error) {
		in, source := inTarget(in, target, opts), source
		fill := func(texts []string) []string { return plan.Fill(texts, image, opts.Namespace) }
		p = shared
		p.Stages = slices.Clone(p.Stages)
		if err = addCommands(in, &p, file, fill, opts); err == nil && file.Manifest.Program.Given() {
			source.Manifest, err = userCommand{in, "the plan's manifest", fill(file.Manifest.Command), opts}.objects(ctx)
		}
		for i := range p.Stages {
			batch := &p.Stages[i].Batch
			batch.Source, batch.Supersede, batch.ExpectImages, batch.RetryRejected, batch.Rollback = source, supersede, fill(expected), retry, rollback
			shareBatch(&p.Stages[i])
		}
		return p, err
	}
	if len(planReports(in, file)) > 0 {
		waves.Run = func(ctx context.Context, target steps.Target, opts steps.Options, p steps.Plan) (steps.Result, error) {
			return reporting(targetReports(file, target), with(steps.Run, p))(ctx, opts)
		}
	}
}

// versionOf is a digest of what every target is given. What a command delivers or prints is not known beforehand, so such
// a release needs an id from its caller.
func versionOf(in *input, file *plan.Plan, source steps.Source, first steps.Stage, image string, expected []string) string {
	images := slices.Clone(source.Images)
	for _, m := range first.Members {
		images = append(images, m.Images...)
	}
	known := len(images)+len(source.Manifest) > 0 && !file.Manifest.Program.Given()
	switch unnamed := in.text("release") == ""; {
	case known:
	case in.command.Name == "check" && unnamed:
		return "check"
	case in.command.Name == "check":
		return ""
	case unnamed:
		in.failf("no image or manifest file tells this release from the last one in the targets' records\nAdd --image or --manifest, or else --release with an id such as the commit.")
	}
	return names.Digest([]any{images, source.Manifest, first.WithConfig, image, expected, file.Delivery.Command, file.Manifest.Command, file.Promote.Command})[:12]
}

// targetReports gives each target files of its own: report.md becomes report.NAME.md.
func targetReports(file *plan.Plan, target steps.Target) (files []report.File) {
	for _, stage := range file.Stages {
		for _, path := range inputOf(stage.Args).list("report") {
			ending := filepath.Ext(path)
			own, _ := report.NewFile(strings.TrimSuffix(path, ending) + "." + names.Label(target.Name) + ending) // The ending has been checked.
			files = append(files, own)
		}
	}
	return files
}
