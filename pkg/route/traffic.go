package route

import "github.com/canary-step/canary-step/pkg/route/traffic"

type (
	// Split names a Service and its canary copy.
	Split = traffic.Split
	// Traffic says which requests go to the new pods.
	Traffic = traffic.Traffic
	// Sticky tells the browsers that have a side from those that are yet to get one.
	Sticky = traffic.Sticky
	// Match is a list of conditions that must all hold.
	Match = traffic.Match
	// Condition is one test of a request.
	Condition = traffic.Condition
	// ConditionType is the part of a request that a Condition tests.
	ConditionType = traffic.ConditionType
)

// The condition types. Not every provider has all of them.
const (
	Header      = traffic.Header
	HeaderRegex = traffic.HeaderRegex
	Cookie      = traffic.Cookie
	QueryParam  = traffic.QueryParam
	Method      = traffic.Method
	SourceIP    = traffic.SourceIP
)

// ParseCondition reads a flag's value: K=V, K=RE, K[=V] for a cookie, a method, or an address or CIDR.
func ParseCondition(t ConditionType, text string) (Condition, error) {
	return traffic.ParseCondition(t, text)
}

// OneOfEach returns the matches that say: one condition of each list holds. It returns none if there are too many.
func OneOfEach(lists [][]Condition) []Match { return traffic.OneOfEach(lists) }

// Weighted returns the traffic of a weight. At 0 and 100 there is only one side, so nothing is sticky.
func Weighted(weight int, keepMatch, sticky bool) Traffic {
	return traffic.Weighted(weight, keepMatch, sticky)
}
