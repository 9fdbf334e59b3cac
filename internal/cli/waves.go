package cli

import (
	"io"

	"github.com/canary-step/canary-step/pkg/steps"
)

func printTargets(io.Writer, steps.Result, error) {}
