package report

import (
	"encoding/xml"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canary-step/canary-step/pkg/analysis"
	"github.com/canary-step/canary-step/pkg/steps"
)

// sample is a verification that looked every 5 s, with 10 s of warm-up, and whose comparison ended in verdict.
func sample(verdict analysis.Verdict, measurements int, requests, share float64) Report {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(requests, share float64) (c analysis.Counts) {
		for ; c.Requests < requests; c.Requests++ {
			if random.Float64() < share {
				c.Bad++
			}
		}
		return c
	}
	r := Report{
		Result: steps.Result{
			Namespace: "shop", Workload: "Deployment/web", Release: "run-7", Phase: "Progressing", Verdict: string(verdict), Step: 1, Weight: 20,
			StableRevision: "5d8f7c9b6", CanaryRevision: "7c6b54f8d", CanaryPods: 2, CanaryReady: 2,
		},
		ExitCode: map[analysis.Verdict]int{analysis.Fail: 11, analysis.Inconclusive: 12}[verdict],
	}
	var periods []analysis.Period
	var all analysis.Period
	for i := range measurements {
		at, progress := time.Duration(i)*5*time.Second, math.Pow(float64(i+1)/float64(measurements), 2)
		if i > 0 {
			periods = append(periods, analysis.Period{End: at, Canary: draw(requests, share), Stable: draw(4*requests, 0.01), WarmUp: i <= 2})
			all = joined(all, periods[i-1])
		}
		c := &analysis.Comparison{Canary: all.Canary, Stable: all.Stable, Against: progress / 5, For: progress / 3, Periods: periods, Notes: []string{"a note"}}
		compared := analysis.Finding{Check: "errors", Verdict: analysis.Inconclusive, Detail: "the new pods have " + c.Canary.String(), Comparison: c}
		if enough := map[analysis.Verdict]*float64{analysis.Fail: &c.Against, analysis.Pass: &c.For}[verdict]; enough != nil {
			*enough = progress
		}
		if i == measurements-1 {
			compared.Verdict, r.Message = verdict, "errors: "+compared.Detail
		}
		memory := analysis.Finding{Check: "memory", Verdict: analysis.Pass, Detail: "it is at most 5e+08", Value: new(2e8 + 1e8*random.Float64())}
		if requests == 0 || i%9 == 4 {
			memory = analysis.Finding{Check: "memory", Verdict: analysis.Inconclusive, Detail: "the query gave no series"}
		}
		r.Looks = append(r.Looks, analysis.Look{At: at, Findings: []analysis.Finding{{Check: "pods", Verdict: analysis.Pass, Detail: "2 of 2 are ready"}, compared, memory}})
	}
	return r
}

// parse reads XML strictly, which the page also is. It returns the elements' names, and the text.
func parse(t *testing.T, document string) (elements []string, text string) {
	t.Helper()
	for decoder := xml.NewDecoder(strings.NewReader(document)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return elements, text
		} else if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		switch token := token.(type) {
		case xml.StartElement:
			elements = append(elements, token.Name.Local)
		case xml.CharData:
			text += string(token)
		}
	}
}

func TestOnlyAPassReadsAsOne(t *testing.T) {
	exit := func(r Report, code int) Report { r.ExitCode = code; return r }
	pass, cutShort := sample(analysis.Pass, 8, 100, 0.01), sample(analysis.Fail, 8, 100, 0.2)
	cutShort.Looks[7].Findings = cutShort.Looks[7].Findings[:2]
	twins := sample(analysis.Fail, 3, 100, 0.2)
	for _, measurement := range twins.Looks {
		measurement.Findings[2].Check = "errors"
	}
	for name, c := range map[string]struct {
		report           Report
		headline, counts string
	}{
		"pass":                       {pass, "Passed", `tests="3" failures="0" errors="0" skipped="0"`},
		"fail":                       {cutShort, "Failed", `tests="3" failures="1" errors="0"`},
		"two checks of one name":     {twins, "Failed", `tests="3" failures="1" errors="0"`},
		"inconclusive":               {sample(analysis.Inconclusive, 8, 3, 0), "Inconclusive", `tests="3" failures="0" errors="1" skipped="0"`},
		"approved":                   {exit(sample(analysis.Inconclusive, 8, 3, 0), 0), "Inconclusive, and approved", `tests="3" failures="0" errors="1"`},
		"no data":                    {sample(analysis.Inconclusive, 8, 0, 0), "Inconclusive", `tests="3" failures="0" errors="2"`},
		"too few clear measurements": {exit(pass, 12), "Inconclusive", `tests="4" failures="0" errors="1"`},
		"rejected after a pass":      {exit(pass, 11), "Failed", `tests="4" failures="1" errors="0"`},
		"a signal after a pass":      {exit(sample(analysis.Pass, 0, 0, 0), 75), "Not finished", `tests="1" failures="0" errors="1"`},
		"skipped":                    {sample(analysis.Skipped, 0, 0, 0), "Skipped", `tests="1" failures="0" errors="0" skipped="1"`},
		"a failure on the first":     {sample(analysis.Fail, 1, 0, 0), "Failed", `failures="1"`},
	} {
		page, junit := c.report.page(), junitOf(c.report)
		parse(t, page)
		parse(t, junit)
		if !strings.Contains(junit, c.counts) || !strings.Contains(page, c.headline+"</h1>") || !strings.Contains(c.report.Markdown(), " "+c.headline+": ") {
			t.Errorf("%s: want %s and %s; got\n%s\n%s", name, c.headline, c.counts, junit, c.report.Markdown())
		}
	}
}

func TestEachStageOfAPlanIsReported(t *testing.T) {
	first, r := sample(analysis.Pass, 8, 100, 0.01), sample(analysis.Fail, 3, 100, 0.2)
	r.Looks = slices.Concat(first.Looks, r.Looks)
	for i := range r.Looks {
		r.Looks[i].Stage = 1 + 2*(i/8)
	}
	parse(t, r.page())
	for _, c := range [][]string{
		{junitOf(r), `tests="6" failures="1" errors="0" skipped="0" time="45.000"`, `name="stage 1, errors"`, `name="stage 3, errors"`},
		{r.Markdown(), "| stage 1, errors | pass |", "| stage 3, errors | fail |", "| 35s | stage 1, pods |", "| 0s | stage 3, pods |"},
		{r.page(), "<h2>stage 1, errors: <span>✓", "<h2>stage 3, errors: <span>✗"},
	} {
		for _, want := range c[1:] {
			if !strings.Contains(c[0], want) {
				t.Errorf("want %q in\n%s", want, c[0])
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const readable = `</p>]]><script a="1">& --> [a](b) | 100%s`
	with := func(text string) Report {
		r := sample(analysis.Fail, 4, 100, 0.2)
		r.Message, r.Release, r.Workload, r.CanaryRevision, r.Warnings = text, text, text, text, []string{text}
		for _, measurement := range r.Looks {
			f := &measurement.Findings[1]
			f.Check, f.Detail, f.Comparison.Notes = text, text, []string{text}
		}
		return r
	}
	odd, plain := with(readable+"\n\n# \x00\x1b\xff\uffff\u202e"), with("plain")
	for _, render := range []func(Report) string{Report.page, junitOf} {
		got, text := parse(t, render(odd))
		if want, _ := parse(t, render(plain)); !slices.Equal(got, want) || !strings.Contains(text, readable) {
			t.Errorf("the text changed the document, or was lost:\n%s", render(odd))
		}
	}
	shape := func(r Report) [2]int {
		return [2]int{strings.Count(r.Markdown(), "\n"), strings.Count(r.Markdown(), " | ") - strings.Count(r.Markdown(), "(b) | ")}
	}
	if shape(odd) != shape(plain) || !strings.Contains(odd.Markdown(), `(b) \| 100%s`) {
		t.Errorf("the text changed the lines or cells of:\n%s", odd.Markdown())
	}
	for text, want := range map[string]string{
		"errors: 3/412 0.73%": "errors: 3/412 0.73%", "a `b` ``c": "``` a `b` ``c ```", "<b>": "` <b> `", "@all": "` @all `",
		"http://a.example": "` http://a.example `", "www.a.example": "` www.a.example `", ":tada:": "` :tada: `", "*a*\nb": "` *a* b `",
	} {
		if got := literal(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestPoolKeepsEveryRequestOnItsSideOfTheWarmUp(t *testing.T) {
	totals := func(periods []analysis.Period) map[bool]analysis.Period {
		sums := map[bool]analysis.Period{}
		for _, p := range periods {
			sums[p.WarmUp] = joined(sums[p.WarmUp], p)
		}
		return sums
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		periods, warm, end := make([]analysis.Period, 1+random.IntN(500)), random.IntN(30), time.Duration(0)
		for i := range periods {
			end += time.Duration(1+random.IntN(5000)) * time.Millisecond
			n := float64(random.IntN(2) * random.IntN(int(seed)+1))
			periods[i] = analysis.Period{End: end, Canary: analysis.Counts{Requests: n, Bad: min(n, 1)}, Stable: analysis.Counts{Requests: 9}, WarmUp: i < warm}
		}
		buckets := pool(periods)
		if got, want := totals(buckets), totals(periods); got[true] != want[true] || got[false] != want[false] || len(buckets) > 42 {
			t.Errorf("seed %d: %d buckets hold %v, want %v", seed, len(buckets), got, want)
		}
	}
}

func TestEveryValueFitsItsChart(t *testing.T) {
	for _, values := range [][2]float64{{0, 0}, {0.003, 0.3}, {-5, -1}, {-7, 1e9}, {5e-324, 0}, {-math.MaxFloat64, math.MaxFloat64}} {
		c := chart{lines: []line{{dots: true, points: []point{{value: values[0]}, {value: math.NaN(), missing: true}, {value: values[1]}}}}}
		var d document
		d.chart(c)
		ticks := c.scale()
		if ticks[0] > values[0] || ticks[len(ticks)-1] < values[1] || len(ticks) > 7 || strings.Contains(d.String(), "NaN") || strings.Contains(d.String(), "Inf") {
			t.Errorf("%v: the scale is %v in\n%s", values, ticks, d.String())
		}
		if got := strings.Count(d.String(), "<circle"); got != 2 {
			t.Errorf("%v: %d of the 2 lone points show", values, got)
		}
	}
}

func TestALongRunStaysSmall(t *testing.T) {
	r := sample(analysis.Fail, 17281, 1, 0.2)
	for limit, text := range map[int]string{20 << 10: r.Markdown(), 300 << 10: r.page()} {
		if len(text) > limit || !strings.Contains(text, "24h") {
			t.Errorf("a day takes %d bytes, want at most %d, with its last measurement", len(text), limit)
		}
	}
}

func TestARerunSparesAFullReport(t *testing.T) {
	empty := func(verdict analysis.Verdict) Report { return sample(verdict, 0, 0, 0) }
	other := empty(analysis.Pass)
	other.Release = "run-8"
	for name, c := range map[string]struct {
		rerun Report
		kept  bool
	}{
		"the same verdict": {empty(analysis.Pass), true}, "a dry run": {empty(analysis.Skipped), true},
		"worse news": {empty(analysis.Fail), false}, "another release": {other, false}, "new measurements": {sample(analysis.Pass, 9, 9, 0), false},
	} {
		for _, ending := range []string{".md", ".xml", ".HTML"} {
			path := filepath.Join(t.TempDir(), "report"+ending)
			file, err := NewFile(path)
			if err != nil {
				t.Fatal(err)
			}
			write := func(r Report) string {
				failure := errors.Join(file.Check(), file.Write(r))
				data, err := os.ReadFile(path)
				if all, _ := os.ReadDir(filepath.Dir(path)); failure != nil || err != nil || len(all) != 1 {
					t.Fatalf("%s: %v, %v, and the directory has %v", name, failure, err, all)
				}
				return string(data)
			}
			if full := write(sample(analysis.Pass, 8, 9, 0)); (write(c.rerun) == full) != c.kept {
				t.Errorf("%s, %s: want the first report kept: %t", name, ending, c.kept)
			}
		}
	}
}
