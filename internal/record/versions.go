package record

import (
	"slices"
	"strings"

	"github.com/canary-step/canary-step/internal/names"
)

const maxVersions = 10

// Digest stands for the content of a ConfigMap or a Secret, and is empty for one that does not exist.
//
// That of a Secret is KEY:DIGEST. Its content is hashed with its UID, which only those who may read it know, so that the
// record is no help in guessing a password. KEY is a digest of that UID.
type Digest string

// NewSecret is the Digest of any content for a Secret that has no UID yet.
const NewSecret Digest = "new:"

// Agrees reports whether two digests may be of the same content. Those of a Secret that was made anew cannot be compared.
func (d Digest) Agrees(other Digest) bool {
	key, _, keyed := strings.Cut(string(d), ":")
	otherKey, _, otherKeyed := strings.Cut(string(other), ":")
	return d == other || keyed && otherKeyed && key != otherKey
}

// Config is a ConfigMap or a Secret of a manifest, with its content at the start of the release and in that manifest.
type Config struct {
	// Name is KIND/NAME.
	Name string `json:"name"`
	Old  Digest `json:"old,omitempty"`
	New  Digest `json:"new"`
}

// Changes reports whether the manifest changes or adds it.
func (c Config) Changes() bool { return c.Old != c.New }

// Version identifies what a workload's pods run: a template, and those of its ConfigMaps and Secrets that came with it.
type Version struct {
	Template string            `json:"template"`
	Configs  map[string]Digest `json:"configs,omitempty"`
	// Unverified is true if it reached the pods with no release.
	Unverified bool `json:"unverified,omitempty"`
}

// Is reports whether a template and a manifest's configuration are this version.
func (v Version) Is(template string, configs []Config) bool {
	return v.Template == template && !slices.ContainsFunc(configs, func(c Config) bool {
		had, known := v.Configs[c.Name]
		// A Secret that was made anew since could have had any content, so it counts only if the manifest leaves it alone.
		same := had == c.New || had.Agrees(c.New) && (!c.Changes() || c.New == NewSecret)
		return known && !same || !known && c.Changes()
	})
}

// Versions is what is remembered between the releases that a workload's owner promotes.
type Versions struct {
	// Ran are those that its pods have run, oldest first. Going back to one needs no canary.
	Ran []Version `json:"ran,omitempty"`
	// Failed are those that were stopped. A tool that retries a sync must not get a second verdict.
	Failed []Failure `json:"failed,omitempty"`
}

// Failure is a version that was stopped.
type Failure struct {
	Of      string `json:"of"`
	Release string `json:"release"`
	Why     string `json:"why"`
}

// Index returns the place in Ran of a template with a manifest's configuration, or -1.
func (v *Versions) Index(template string, configs []Config) int {
	if v != nil {
		for i, version := range slices.Backward(v.Ran) {
			if version.Is(template, configs) {
				return i
			}
		}
	}
	return -1
}

// FailureOf returns the failure of a release's version, or nil.
func (v *Versions) FailureOf(rel *Release) *Failure {
	if v != nil {
		if i := slices.IndexFunc(v.Failed, func(f Failure) bool { return f.Of == rel.versionDigest() }); i >= 0 {
			return &v.Failed[i]
		}
	}
	return nil
}

// versionDigest is empty for a version with a new Secret, which could not be told from one with that Secret corrected.
func (r *Release) versionDigest() string {
	parts := []any{r.Rollout.New.Version()}
	for _, config := range r.Manifest {
		if parts = append(parts, config.Name, config.New); config.New == NewSecret {
			return ""
		}
	}
	return names.Digest(parts)
}

// Skip is why a release has no canary.
type Skip string

// The reasons. Nothing holds up such a release, not even a freeze.
const (
	NoChange     Skip = "no-change"
	FirstInstall Skip = "first-install"
	Revert       Skip = "revert"
)

// OwnerPromotion is the part of a release that only promotion by the owner has.
type OwnerPromotion struct {
	Skip Skip `json:"skip,omitempty"`
	// Before is what ran at the start, and Earlier how many of Versions.Ran came before it. Any after it were rolled back.
	Before  *Version `json:"before,omitempty"`
	Earlier int      `json:"earlier,omitempty"`
	// Ready is true once the owner's objects have no edit of ours.
	Ready bool `json:"ready,omitempty"`
	// Applied is the release's version, once the owner is seen to have applied it.
	Applied *Version `json:"applied,omitempty"`
}

// Skip returns why the release has no canary, if its owner promotes and it has none.
func (r *Release) Skip() Skip {
	if r == nil || r.ByOwner == nil {
		return ""
	}
	return r.ByOwner.Skip
}

// noteVersions remembers what a release that is ending has shown.
func noteVersions(r *Record, rel *Release) {
	owner := rel.ByOwner
	if owner == nil {
		if rel.Ending == Succeeded {
			r.Versions = nil // The steps promote now.
		}
		return
	}
	if r.Versions == nil {
		r.Versions = &Versions{}
	}
	v := r.Versions
	v.Ran = v.Ran[:min(owner.Earlier, len(v.Ran))]
	back := -1
	if owner.Applied != nil {
		back = v.Index(owner.Applied.Template, rel.Manifest)
	}
	if owner.Before != nil {
		before := *owner.Before
		if owner.Applied != nil && owner.Skip == NoChange { // The apply may have taken over a field that someone else had added.
			before.Template = owner.Applied.Template
		}
		v.Ran = append(v.Ran, before)
	}
	if owner.Applied != nil && owner.Skip != NoChange {
		applied := *owner.Applied
		if owner.Skip == Revert && back >= 0 { // What a revert leaves behind must pass a canary again.
			applied.Unverified, v.Ran = v.Ran[back].Unverified, v.Ran[:back]
		}
		v.Ran = append(v.Ran, applied)
	}
	of, why := rel.versionDigest(), rel.Stopped
	if rel.ForOther {
		why = ""
	}
	if why == "" && rel.Failed() {
		why = "verification failed: " + rel.Verdict.Message
	}
	if failed := why != "" && rel.Ending == Aborted && !owner.Ready && of != ""; failed || owner.Ready && owner.Skip == "" {
		if v.Failed = slices.DeleteFunc(v.Failed, func(f Failure) bool { return f.Of == of }); failed {
			v.Failed = append(v.Failed, Failure{Of: of, Release: rel.ID, Why: why})
		}
	}
	v.Ran, v.Failed = v.Ran[max(len(v.Ran)-maxVersions, 0):], v.Failed[max(len(v.Failed)-maxVersions, 0):]
}
