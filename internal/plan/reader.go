package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/canary-step/canary-step/internal/yamldoc"
)

// reader keeps the first error, so that a caller reads all of a document and checks once.
type reader struct {
	err   error
	notes []string
}

func (r *reader) check(err error) bool {
	r.err = cmp.Or(r.err, err)
	return err == nil
}

func (r *reader) failf(at yamldoc.Doc, format string, args ...any) {
	r.check(at.Errorf(format, args...))
}

func (r *reader) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}
