package hooks

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/command"
	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

const (
	planFile = "canary-step-plan.yaml"
	// mostCarried keeps the files inside the 256 KiB of a pod's annotations, also once kubectl has stored them again as JSON.
	mostCarried = 128 << 10
)

// carriedFiles returns the plan, and the files that it names and that are no secret.
func carriedFiles(p *plan.Plan, text string) ([]wrap.File, error) {
	if docs, err := yamldoc.Parse(planFile, []byte(text)); err != nil {
		return nil, err
	} else if len(docs) > 1 {
		return nil, fault.Invalid.Errorf("the plan's file has other documents, which the hook would show\nGive the plan a file of its own.")
	}
	named, err := namedFiles(p)
	if err != nil {
		return nil, err
	}
	files, size := []wrap.File{{Path: planFile, Content: []byte(text)}}, len(text)
	for _, arg := range named {
		name := path.Clean(arg.Value)
		if carried, err := carries(arg); err != nil {
			return nil, err
		} else if !carried || slices.ContainsFunc(files, func(file wrap.File) bool { return file.Path == name }) {
			continue
		}
		content, err := yamldoc.ReadText(arg.Value)
		if err != nil {
			return nil, err
		}
		if strings.Contains(content, "PRIVATE KEY-----") {
			return nil, errSecret(arg)
		}
		files, size = append(files, wrap.File{Path: name, Content: []byte(content)}), size+len(content)
	}
	if size > mostCarried {
		return nil, fault.Invalid.Errorf("the plan and its files have %d KiB, and a hook can carry %d\nPut the largest in the Secret %s, and name it as %s/KEY.",
			size>>10, mostCarried>>10, filesSecret, secretsDir)
	}
	return files, nil
}

// namedFiles returns the flags that name a file, in the stages, their watches and their checks files.
func namedFiles(p *plan.Plan) (named plan.Args, err error) {
	var all []plan.Args
	for _, stage := range p.Stages {
		all = append(all, stage.Args, stage.Watch())
	}
	for _, args := range all {
		if checks := args.Get("checks"); plan.Inline(checks) || checks != "" && checks != "-" && filepath.IsLocal(checks) {
			list, _, err := plan.ReadChecks(checks, nil, args.Without(func(name string) bool {
				return plan.OfRun(name) || !command.Has(command.VerifyFlags(), name)
			}))
			if err != nil {
				return nil, err
			}
			for _, check := range list {
				args = slices.Concat(args, check.Args)
			}
		}
		for _, arg := range args {
			if plan.Inline(arg.Value) {
				continue
			}
			if kind, file, found := strings.Cut(arg.Value, "="); arg.Name == "route-script" && found && !strings.ContainsAny(kind, `/\`) {
				arg.Value = file
			}
			if arg.Name == "route-script" || slices.ContainsFunc(command.VerifyFlags(), func(f command.Flag) bool { return f.Name == arg.Name && f.Value == "FILE" }) {
				named = append(named, arg)
			}
		}
	}
	return named, nil
}

// carries reports whether a file goes into the hook. The pod has the others already: the Secret's, and its account's.
func carries(arg plan.Arg) (bool, error) {
	name := path.Clean(arg.Value)
	switch {
	case path.Dir(name) == secretsDir, path.Dir(name) == "/var/run/secrets/kubernetes.io/serviceaccount":
		return false, nil
	case slices.Contains([]string{"prometheus-token-file", "prometheus-password-file", "prometheus-key"}, arg.Name):
		return false, errSecret(arg)
	case name == "-", name == planFile, !filepath.IsLocal(name), strings.HasPrefix(name, ".."), strings.Contains(name, `\`):
		return false, fault.Invalid.Errorf("the hook's pod would not have the file %q\nName one below the working directory, such as checks/web.yaml.", arg.Value)
	}
	return true, nil
}

func errSecret(arg plan.Arg) error {
	return fault.Invalid.Errorf("%s has a credential, which the hook would show\nPut it in the Secret %s, and name it as %s/KEY.", arg.Value, filesSecret, secretsDir)
}
