package report

import (
	"fmt"
	"html"
	"strings"
	"time"
	"unicode"
)

// document is text that is being written.
type document struct{ strings.Builder }

func (d *document) linef(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// clock is as in "1m30s", "2m" and "0.5s".
func clock(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%gs", float64(d.Round(100*time.Millisecond).Milliseconds())/1000)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}

// clean makes one line of text, without what XML forbids or what turns the direction of writing.
func clean(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Noncharacter_Code_Point)
	}), " ")
}

// escape makes text safe in an element or an attribute, of HTML or XML.
func escape(text string) string { return html.EscapeString(clean(text)) }
