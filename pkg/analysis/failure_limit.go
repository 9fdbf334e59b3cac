package analysis

import "fmt"

// failureLimit has how many of a check's measurements have failed, and how many may.
type failureLimit struct{ failures, allowed int }

// tolerate counts a failed measurement. One within the limit does not end the run, and counts for no pass.
func (l *failureLimit) tolerate(finding Finding) Finding {
	if finding.Verdict != Fail || l.allowed == 0 {
		return finding
	}
	if l.failures++; l.failures <= l.allowed {
		finding.Verdict = Inconclusive
	}
	finding.Detail += fmt.Sprintf("; that is failure %d, and --failure-limit is %d", l.failures, l.allowed)
	return finding
}
