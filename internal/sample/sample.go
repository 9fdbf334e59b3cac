// Package sample builds requests that show whether a gateway has taken a traffic change, and judges their answers.
package sample

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
)

const (
	// Size is how many requests measure a weight. The standard error is then at most half of tolerance.
	Size = 400
	// tolerance is in percentage points.
	tolerance = 5
	// fewest is the number of recognised answers below which a share means nothing.
	fewest = Size / 8
)

// Side is who gave an answer.
type Side int

// The sides.
const (
	Unknown Side = iota
	Stable
	New
)

// Teller tells the sides apart: by Mark, a text that only the new pods answer with, or else by the pods' names.
type Teller struct {
	Mark                string
	NewPods, StablePods map[string]bool
}

var word = regexp.MustCompile(`[a-z0-9][a-z0-9-]*`)

// Side says who gave an answer, from its status and the text of its headers and body.
func (t Teller) Side(status int, text string) Side {
	switch {
	case t.Mark != "" && strings.Contains(text, t.Mark):
		return New
	case t.Mark != "" && status < 400:
		return Stable
	case t.Mark != "":
		return Unknown // It may be the gateway's own.
	}
	var isNew, isStable bool
	for _, name := range word.FindAllString(text, -1) {
		isNew, isStable = isNew || t.NewPods[name], isStable || t.StablePods[name]
	}
	switch {
	case isNew == isStable:
		return Unknown
	case isNew:
		return New
	}
	return Stable
}

// Tally counts answers by side.
type Tally [New + 1]int

// Count asks n times, a few at a time. It stops at the first request that gets no answer.
func Count(n int, ask func() (Side, error)) (tally Tally, failure error) {
	var mu sync.Mutex
	var senders sync.WaitGroup
	take := func() bool {
		mu.Lock()
		defer mu.Unlock()
		n--
		return n >= 0 && failure == nil
	}
	for range 4 {
		senders.Go(func() {
			for take() {
				side, err := ask()
				mu.Lock()
				if failure = cmp.Or(failure, err); err == nil {
					tally[side]++
				}
				mu.Unlock()
			}
		})
	}
	senders.Wait()
	return tally, failure
}

func (t Tally) String() string {
	return fmt.Sprintf("%d answers came from the new pods, %d from the stable ones and %d from neither", t[New], t[Stable], t[Unknown])
}

// Shows reports whether Size answers show the weight, rather than the one before it.
func (t Tally) Shows(weight, before int) bool {
	known := t[New] + t[Stable]
	if known < fewest || (t[New] == 0) != (weight == 0) || (t[Stable] == 0) != (weight == 100) {
		return false
	}
	off := func(from int) float64 { return math.Abs(100*float64(t[New])/float64(known) - float64(from)) }
	return off(weight) <= tolerance && off(weight) <= off(before)
}

// Only reports whether there were answers from that side, and none from the other.
func (t Tally) Only(side Side) bool { return t[side] > 0 && t[Stable]+t[New] == t[side] }
