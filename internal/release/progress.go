package release

import (
	"cmp"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
	"github.com/canary-step/canary-step/pkg/route"
)

// SetTraffic records the traffic that the routes are to get.
type SetTraffic struct {
	Traffic route.Traffic
	// Verb is Reduce if that only takes traffic off.
	Verb Verb
}

func (t SetTraffic) allows(rec *record.Record, by Actor, _ time.Time) error {
	if err := cmp.Or(Allows(rec, by, Action{Verb: t.Verb}), Frozen(rec, t.Verb)); err != nil {
		return err
	}
	switch rel := rec.Release; {
	case rel.Ending != "":
		return fault.Lost.Errorf("release %s is %s, so its traffic is the rollback's to move", rel.ID, rec.Phase())
	case !rel.Isolated:
		return fault.Lost.Errorf("another step of this release shared the traffic meanwhile")
	case t.Verb == Reduce && !t.Traffic.IsZero() && (t.Traffic.Weight == 0 || t.Traffic.Weight > rel.Traffic.Weight):
		return fault.Lost.Errorf("another step of this release set the traffic to %s meanwhile", rel.Traffic)
	}
	return nil
}

func (t SetTraffic) apply(rec *record.Record, _ Actor, now time.Time) {
	rel := rec.Release
	before := rel.Progress()
	rel.Traffic, rel.Shifted, rel.Routed = t.Traffic, now.Truncate(time.Second), true
	rel.Shifts++
	// Whoever is asked for approval may take the traffic off while they think, so a gate that is open stays so.
	for i := range rel.Gates {
		gate := &rel.Gates[i]
		if open := gate.Decision == "" && (gate.Approval || now.Before(gate.End())); open && t.Verb == Reduce && gate.Stage == before {
			gate.Opened, gate.Stage = cmp.Or(gate.Opened, before), rel.Progress()
		}
	}
}

// ShareTraffic ends a release's isolation, and fences the steps that would split its traffic.
type ShareTraffic struct{}

func (ShareTraffic) allows(rec *record.Record, by Actor, _ time.Time) error {
	return cmp.Or(Allows(rec, by, Action{Verb: Advance}), Frozen(rec, Advance))
}

func (ShareTraffic) apply(rec *record.Record, _ Actor, _ time.Time) {
	rec.Epoch++
	rec.Release.Isolated = false
}

// Approve opens the gate at which the release waits.
type Approve struct{ By string }

func (Approve) allows(rec *record.Record, by Actor, now time.Time) error {
	if err := Allows(rec, by, Action{Verb: Answer}); err != nil {
		return err
	}
	switch gate := rec.Release.AwaitedGate(); {
	case gate == nil:
		return ErrNoGate(rec.Release)
	case now.After(gate.End()) && rec.Release.Frozen == "":
		return fault.Failed.Errorf("gate %s was not approved within %s, which is a refusal\nAbort the release.", gate.Name, gate.Lasts)
	}
	return nil
}

func (t Approve) apply(rec *record.Record, _ Actor, _ time.Time) {
	gate := rec.Release.AwaitedGate()
	gate.Decision, gate.By = record.Approved, t.By
}

// ErrNoGate refuses an answer that nobody has asked for.
func ErrNoGate(rel *record.Release) error {
	return fault.Invalid.Errorf("release %s is not waiting for approval\nRun status to see when it is.", rel.ID)
}

// Refuse stops the release for good, and fences its steps that are under way. A release is stopped only once.
type Refuse struct {
	Why string
	// Verdict is set after a failed verification. Otherwise the open gate, if any, is rejected in the name of By.
	Verdict *record.Verdict
	By      string
	// ForOther says that another workload of the release has failed.
	ForOther bool
	// Traffic is the least that the canary can be left with. It is in the same write, so that the routes come next.
	Traffic route.Traffic
}

func (Refuse) allows(rec *record.Record, by Actor, _ time.Time) error {
	return Allows(rec, by, Action{Verb: Stop})
}

func (t Refuse) apply(rec *record.Record, _ Actor, now time.Time) {
	rel := rec.Release
	if rel.Stopped != "" {
		return
	}
	if gate := rel.AwaitedGate(); t.Verdict != nil {
		rel.NoteFailure(*t.Verdict, now.Truncate(time.Second))
	} else if gate != nil {
		gate.Decision, gate.By = record.Rejected, t.By
	}
	rec.Epoch++
	rel.Stopped, rel.ForOther, rel.Traffic = t.Why, t.ForOther, t.Traffic
}
