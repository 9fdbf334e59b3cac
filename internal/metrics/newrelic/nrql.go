package newrelic

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
)

// eventsColumn is added to a query, since NRQL gives 0 for a count or a sum of no events at all.
const eventsColumn = "canaryStepEvents"

var (
	notCode    = regexp.MustCompile(`(?s)'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|` + "`[^`]*`" + `|(?:--|//)[^\n]*|/\*.*?\*/`)
	timeClause = regexp.MustCompile(`(?i)(?:^|[^\w.])(SINCE|UNTIL|TIMESERIES|COMPARE\s+WITH)(?:$|[^\w.])`)
	selectWord = regexp.MustCompile(`(?i)(?:^|[^\w.])SELECT\b`)
	facetWord  = regexp.MustCompile(`(?i)[^\w.]FACET[^\w.]`)
	limitWord  = regexp.MustCompile(`(?i)[^\w.]LIMIT\s`)
	notCount   = regexp.MustCompile(`(?i)\b(average|percentage|percentile|median|rate|apdex|min|max|latest)\s*\(|(/)`)
	zeroOfNone = regexp.MustCompile(`(?i)\b(count|uniqueCount|sum|filter|percentage|if)\s*\(|\bOR\s+\d`)
)

// code blanks out strings and comments. All else keeps its place.
func code(query string) string {
	return notCode.ReplaceAllStringFunc(query, func(text string) string { return strings.Repeat(" ", len(text)) })
}

// outermost is code without what stands in parentheses.
func outermost(query string) string {
	text, depth := []byte(code(query)), 0
	for i, c := range text {
		if c == '(' {
			depth++
		}
		if depth > 0 {
			text[i] = ' '
		}
		if c == ')' {
			depth--
		}
	}
	return string(text)
}

func defaults(query string) bool { return zeroOfNone.MatchString(code(query)) }

func check(q metrics.Query) error {
	other := notCount.FindStringSubmatch(code(q.Text))
	switch clause, outer := timeClause.FindStringSubmatch(code(q.Text)), outermost(q.Text); {
	case clause != nil:
		return fault.Invalid.Errorf("%s has %s, but verify sets the time, to keep out data from before the step\nRemove that clause. --source-bucket sets the length.",
			q.Flag, strings.ToUpper(clause[1]))
	case !selectWord.MatchString(outer):
		return fault.Invalid.Errorf("%s is not NRQL\nWrite it as SELECT count(*) FROM Transaction WHERE appName = 'web'.", q.Flag)
	case q.Use == metrics.Counts && other != nil:
		return fault.Invalid.Errorf("%s has %s, so it gives no count\nSelect count() or sum() alone.", q.Flag, other[1]+other[2])
	case q.Use == metrics.Counts && facetWord.MatchString(outer):
		return fault.Invalid.Errorf("%s has FACET, which may leave some requests out\nRemove that clause.", q.Flag)
	}
	return nil
}

// timed returns the query for the time that is asked about. A facet has a row only if it has events.
func timed(q metrics.Query) string {
	text, outer := q.Text, outermost(q.Text)
	times := fmt.Sprintf("\nSINCE %d UNTIL %d", q.From.UnixMilli(), q.To.UnixMilli())
	switch at := selectWord.FindStringIndex(outer); {
	case q.Use == metrics.Counts:
		times += fmt.Sprintf(" TIMESERIES %.0f seconds", q.Bucket.Seconds())
	case facetWord.MatchString(outer) && !limitWord.MatchString(outer):
		times += " LIMIT MAX"
	case !facetWord.MatchString(outer) && at != nil:
		text = text[:at[1]] + " count(*) AS '" + eventsColumn + "'," + text[at[1]:]
	}
	return text + times
}
