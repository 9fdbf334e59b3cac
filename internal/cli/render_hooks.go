package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/plan"
	"github.com/canary-step/canary-step/internal/textfile"
	"github.com/canary-step/canary-step/internal/wrap"
	"github.com/canary-step/canary-step/internal/wrap/hooks"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

type hookRenderer func(*plan.Plan, hooks.Settings) (hooks.Output, error)

func hookTools() map[string]hookRenderer {
	return map[string]hookRenderer{"helm": hooks.Helm, "argocd": hooks.ArgoCD, "flux": hooks.Flux}
}

// asEngine gives a renderer of hooks its flags, and writes its files. It must come before the plan is read, since the
// hooks carry the plan's own text.
func asEngine(in *input, render hookRenderer) engine {
	s := hooks.Settings{
		WithSecrets: in.on("with-secrets"), Account: in.text("service-account"),
		Chart: in.text("chart"), Kustomization: in.text("kustomization"), Out: in.text("out"),
	}
	var piped bytes.Buffer
	in.Stdin = io.TeeReader(in.Stdin, &piped)
	return func(p *plan.Plan, settings wrap.Settings) (_ []byte, err error) {
		switch s.Settings = settings; {
		case in.imported.Plan != nil:
			s.Text = string(in.imported.Plan)
		case len(slices.Compact(in.list("plan"))) > 1:
			err = fault.Invalid.Errorf("the hooks carry one plan file, and several are given\nGive only the plan's.")
		case in.text("plan") != "-":
			s.Text, err = yamldoc.ReadText(in.text("plan"))
		default:
			var text []byte
			text, err = textfile.Decode(piped.Bytes())
			s.Text = string(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
		}
		if err != nil {
			return nil, err
		}
		out, err := render(p, s)
		if err == nil {
			err = writeHooks(out.Files)
		}
		for _, note := range out.Notes {
			if err == nil {
				fmt.Fprintf(in.log, "warning: %s\n", note)
			}
		}
		return out.Text, err
	}
}

// writeHooks replaces only files that an earlier render wrote.
func writeHooks(files []wrap.File) error {
	for _, file := range files {
		if old, err := os.ReadFile(file.Path); err == nil && !hooks.Rendered(old) {
			return fault.Invalid.Errorf("%s is not a file of render's\nGive --out a directory of its own.", file.Path)
		}
	}
	for _, file := range files {
		err := os.MkdirAll(filepath.Dir(file.Path), 0o755)
		if err == nil {
			err = os.WriteFile(file.Path, file.Content, 0o644)
		}
		if err != nil {
			return fmt.Errorf("write the hooks: %w", err)
		}
	}
	return nil
}
