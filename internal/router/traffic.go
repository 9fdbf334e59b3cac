package router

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
	QueryRegex  = traffic.QueryRegex
)
