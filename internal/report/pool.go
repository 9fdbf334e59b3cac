package report

import (
	"time"

	"github.com/canary-step/canary-step/pkg/analysis"
)

// pool adds periods up into buckets of about one length, with enough requests that a single error is no spike. None
// reaches across the end of the warm-up. Without requests there are none.
func pool(periods []analysis.Period) (buckets []analysis.Period) {
	const fewest, most, requestsEach = 6, 40, 300
	var all analysis.Period
	for _, p := range periods {
		all = joined(all, p)
	}
	if all.Canary.Requests+all.Stable.Requests < 0.5 {
		return nil
	}
	width := all.End / time.Duration(min(max(all.Canary.Requests/requestsEach, fewest), most))
	warmUp := warmUpEnd(periods)
	var start time.Duration // of the last bucket
	for i, p := range periods {
		if i == 0 {
			buckets = append(buckets, p)
			continue
		}
		last, stop := &buckets[len(buckets)-1], all.End
		if p.WarmUp {
			stop = warmUp
		}
		if last.WarmUp == p.WarmUp && (last.End-start < width || stop-last.End < width/2) {
			*last = joined(*last, p)
		} else {
			start, buckets = last.End, append(buckets, p)
		}
	}
	return buckets
}

func warmUpEnd(periods []analysis.Period) (end time.Duration) {
	for i := 0; i < len(periods) && periods[i].WarmUp; i++ {
		end = periods[i].End
	}
	return end
}

func joined(earlier, p analysis.Period) analysis.Period {
	add := func(a, b analysis.Counts) analysis.Counts {
		return analysis.Counts{Requests: a.Requests + b.Requests, Bad: a.Bad + b.Bad}
	}
	p.Canary, p.Stable = add(earlier.Canary, p.Canary), add(earlier.Stable, p.Stable)
	return p
}
