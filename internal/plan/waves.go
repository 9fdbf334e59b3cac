package plan

import "github.com/canary-step/canary-step/internal/yamldoc"

// Waves are the groups of targets that a plan runs in, in order.
type Waves struct{}

func waveKeys() []string { return nil }

func readWaves(*reader, yamldoc.Doc, draft) Waves { return Waves{} }

func waveProperties() object { return nil }
