package main

import "testing"

func TestVerdictGoesByTheMedian(t *testing.T) {
	for want, f := range map[string]figure{
		"100 ms: met":               {samples: []float64{0.9, 0.01, 0.1}, target: 0.1},
		"100 ms: MISSED by 10 ms":   {samples: []float64{0.13, 0.01, 0.5, 0.09}, target: 0.1},
		"64.0 MB: MISSED by 1.5 MB": {unit: megabytes, samples: []float64{65.5}, target: 64},
		"0: met":                    {unit: count, samples: []float64{0}, none: true},
		"baseline":                  {samples: []float64{1}},
	} {
		if got := f.verdict(); got != want {
			t.Errorf("%v: got %q, want %q", f.samples, got, want)
		}
	}
}
