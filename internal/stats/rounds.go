package stats

import "time"

// Round is how long a watch gathers evidence before it starts afresh. A test that went on for a day would have so much
// in the new pods' favour that a fault which began late could hide behind it for hours.
const Round = 10 * time.Minute

// Rounds is how many rounds of a length fit in a time. They share the risk of a false failure, as the comparisons of one
// run do, so that it holds for the whole of that time.
func Rounds(total, length time.Duration) int { return max(int((total+length-1)/length), 1) }

// fewRequests is the most requests to the new pods with which a test outlasts its round.
const fewRequests = 3000

// Suspects reports whether a round's test must go on into the next: the new pods are at twice the margin, on few
// requests. With little traffic, no single round could show even a gross fault. A test that goes on is no new one, so it
// takes no more of the risk.
func (m Margin) Suspects(canary, stable Counts) bool {
	return canary.Requests < fewRequests && canary.Share() > 2*(m.Ratio*stable.Share()+m.Share)
}
