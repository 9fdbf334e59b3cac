package record

import "strings"

// versionMark parts a plan's id from the version that its waves release.
const versionMark = "@"

// Wave is what a target keeps for the waves that follow it. A binary that does not know it drops it, and the target
// then opens no wave.
type Wave struct {
	// Version is a digest of what every target of the release is given.
	Version string `json:"version"`
	// Template is a digest of the pod template that was promoted here, if the release had one.
	Template string `json:"template,omitempty"`
	// Gates are the bake times and approvals between waves that this target holds.
	Gates []Gate `json:"gates,omitempty"`
	// Stopped says why the release may not go on to the next wave.
	Stopped string `json:"stopped,omitempty"`
}

// WavePlan is the id under which a target follows a plan with waves. It carries the version, so that the write which
// ends the release also says what was promoted.
func WavePlan(plan, version string) string { return plan + versionMark + version }

func waveOf(release *Release) *Wave {
	_, version, found := strings.Cut(release.Plan, versionMark)
	if !found || release.Ending != Succeeded {
		return nil
	}
	wave := &Wave{Version: version}
	if release.Skip() == "" {
		wave.Template = release.Rollout.New.Digest()
	}
	return wave
}

// Gate returns the gate of that name, or nil.
func (w *Wave) Gate(name string) *Gate {
	for i := range w.Gates {
		if w.Gates[i].Name == name {
			return &w.Gates[i]
		}
	}
	return nil
}

// Unchanged reports whether the release was of the version that ran already.
func (e Entry) Unchanged() bool {
	return e.Skip == NoChange || e.Skip == "" && (e.NewRevision == "" || e.NewRevision == e.StableRevision)
}
