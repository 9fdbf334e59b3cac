package router

import (
	"time"
)

// Pace is how what serves a route follows a change.
type Pace struct {
	// Settle is the default wait after a change is confirmed.
	Settle time.Duration
	// Blind is true if the route's status may be that of an earlier generation.
	Blind bool
	// Cloud is true for a load balancer that gets weights sooner than endpoints, and the endpoints of a Service only
	// once a route names it.
	Cloud bool
	// MaybeCloud is true if it is not known what serves the route.
	MaybeCloud bool
	// Lingers is true if requests may reach a terminating pod for as long as a Service lists it, as they do by an
	// affinity cookie.
	Lingers bool
}

// Standing is what a route's parents make of it before it is edited. The zero value means that all is well.
type Standing struct {
	// Faults are those that an edit will not be blamed for.
	Faults []string
	// Waiting is set until a parent serves the route, and all that report have seen this generation.
	Waiting string
	// Rejected is true if every parent has turned the route down. Waiting says why.
	Rejected bool
}

// Status holds the reasons to keep waiting after a route was written. The zero value means none.
type Status struct {
	// Unseen is set while a parent that has a status entry reports an older generation.
	// It is all that matters when taking traffic off.
	Unseen string
	// Pending is set until every parent in the spec has accepted all of this generation.
	Pending string
	// Refused is true if a parent has seen this generation and turned it down. Pending says why.
	Refused bool
}
