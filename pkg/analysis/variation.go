package analysis

import (
	"context"
	"fmt"
	"time"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/metrics"
)

// lookBack is how far a query's past is searched for a second number.
const lookBack = 24 * time.Hour

// variation tells a query that measures something from a misspelt one. A source gives the latter the same number at all
// times, since it makes up a zero for what it does not find.
type variation struct {
	buckets
	flag string
	// sides are the query for the new and the stable pods.
	sides [2]reader
	// first is the first number that it gave, and varied is true once it has given another.
	first  *float64
	varied bool
	// searched is true once the past has been read.
	searched bool
}

func (v *variation) note(samples []metrics.Sample) {
	for _, sample := range samples {
		if !finite(sample.Value) {
			continue
		} else if v.first == nil {
			v.first = &sample.Value
		}
		v.varied = v.varied || sample.Value != *v.first
	}
}

// doubt says why the query's numbers cannot be relied on, if they cannot. A number must have been noted.
func (v *variation) doubt(ctx context.Context, s Subject) (string, error) {
	to := v.closed(time.Now())
	for _, read := range []reader{v.sides[stableSide], v.sides[canarySide]} {
		if v.varied || v.searched {
			break
		}
		got, err := read(ctx, s, to.Add(-lookBack).Truncate(time.Hour), to, time.Hour)
		if metrics.IsTransient(err) {
			return fmt.Sprintf("%s has given only %g, and its past cannot be read (%s): if it is right, add --source-trust-zero", v.flag, *v.first, fault.OneLine(err.Error())), nil
		} else if err != nil {
			return "", err
		}
		v.note(got.Samples)
	}
	if v.searched = true; v.varied {
		return "", nil
	}
	return fmt.Sprintf("%s has given nothing but %g for either side in the last day, as a misspelt query would: "+
		"check it, and if it is right add --source-trust-zero", v.flag, *v.first), nil
}
