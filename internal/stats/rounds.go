package stats

import "time"

// Round is how long a watch gathers evidence before it starts afresh. A test that went on for a day would have so much
// in the new pods' favour that a fault which began late could hide behind it for hours.
const Round = 10 * time.Minute

// Rounds is how many rounds of a length fit in a time. They share the risk of a false failure, as the comparisons of one
// run do, so that it holds for the whole of that time.
func Rounds(total, length time.Duration) int { return max(int((total+length-1)/length), 1) }
