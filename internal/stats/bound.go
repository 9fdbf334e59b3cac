package stats

import "math"

// AtMost is the lowest limit within which the counts would pass. It turns the test round, so it too holds however often it
// is looked at: the true share is ever above it with a probability of at most Beta.
func (s Settings) AtMost(canary Counts, burst float64) float64 {
	low, high := 0.0, 1.0
	for range 40 {
		var e evidence
		middle := (low + high) / 2
		if e.add(below(), Margin{Share: middle}, canary, Counts{}, burst); e.log() >= -math.Log(s.Beta) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// ToPass is about how many requests the new pods need for a pass, if a share of both sides' is bad and the stable pods
// get perCanary for each of theirs. It is infinite if that share cannot pass.
func (s Settings) ToPass(share, perCanary, burst float64) float64 {
	const most = 1e12
	enough := func(n float64) bool {
		var e evidence
		e.add(below(), s.Pass, Counts{n, n * share}, Counts{n * perCanary, n * perCanary * share}, burst)
		return e.log() >= -math.Log(s.Beta)
	}
	if !enough(most) {
		return math.Inf(1)
	}
	low, high := 1.0, most
	for range 40 {
		if middle := math.Sqrt(low * high); enough(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}
