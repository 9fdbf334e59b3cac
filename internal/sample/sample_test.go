package sample

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/pkg/route"
)

func TestSide(t *testing.T) {
	byName := Teller{NewPods: map[string]bool{"web-1": true}, StablePods: map[string]bool{"web-10": true}}
	byMark := Teller{Mark: `"v":2`}
	for _, c := range []struct {
		teller Teller
		status int
		text   string
		want   Side
	}{
		{byName, 200, `{"pod":"web-1"}`, New},
		{byName, 500, "X-Pod: web-1.shop.svc", New},
		{byName, 200, "web-10", Stable},
		{byName, 200, "web-100", Unknown},
		{byName, 200, "web-1 web-10", Unknown},
		{byMark, 500, `{"v":2}`, New},
		{byMark, 200, `{"v":1}`, Stable},
		{byMark, 503, "no available server", Unknown},
	} {
		if got := c.teller.Side(c.status, c.text); got != c.want {
			t.Errorf("%d %q: got side %d, want %d", c.status, c.text, got, c.want)
		}
	}
}

func TestCountStopsAtAFailure(t *testing.T) {
	if tally, err := Count(Size, func() (Side, error) { return New, nil }); err != nil || tally != (Tally{New: Size}) {
		t.Errorf("got %v, %v", tally, err)
	}
	var asked atomic.Int64
	tally, err := Count(Size, func() (Side, error) {
		asked.Add(1)
		return Stable, io.EOF
	})
	if !errors.Is(err, io.EOF) || tally != (Tally{}) || asked.Load() > 4 {
		t.Errorf("got %v, %v after %d requests", tally, err, asked.Load())
	}
}

func TestShows(t *testing.T) {
	for _, c := range []struct {
		tally          Tally
		weight, before int
		want           bool
	}{
		{Tally{Stable: 320, New: 80}, 20, 0, true},
		{Tally{Stable: 300, New: 100}, 20, 0, true},
		{Tally{Stable: 299, New: 101}, 20, 0, false},
		{Tally{Stable: 320, New: 80}, 24, 20, false},
		{Tally{Stable: 400}, 1, 0, false},
		{Tally{Stable: 399, New: 1}, 0, 1, false},
		{Tally{Stable: 400}, 0, 20, true},
		{Tally{Stable: 1, New: 399}, 100, 50, false},
		{Tally{New: 400}, 100, 100, true},
		{Tally{Unknown: 390, Stable: 5, New: 5}, 50, 0, false},
		{Tally{Unknown: 400}, 0, 20, false},
	} {
		if got := c.tally.Shows(c.weight, c.before); got != c.want {
			t.Errorf("%v, weight %d after %d: got %v", c.tally, c.weight, c.before, got)
		}
	}
}

func TestExample(t *testing.T) {
	for pattern, want := range map[string]string{
		"123456": "123456", `^u[0-9]{3}$`: "u111", "(beta|gamma)-.*": "beta-a", `[x-z]+\.\d`: "z.1", `a\bb`: "", "^$": "", `\n`: "",
	} {
		if got := example(pattern); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}

func TestCases(t *testing.T) {
	cases, err := Cases([]route.Match{
		{{Type: route.Header, Name: "X-Canary", Value: "yes"}, {Type: route.QueryParam, Name: "b", Value: "1 2"}},
		{{Type: route.Cookie, Name: "beta"}},
	})
	want := []string{"a=1&b=1+2|yes|id=7", "a=1||id=7; beta=always", "a=1||id=7"}
	if err != nil || len(cases) != len(want) {
		t.Fatalf("got %d cases, %v", len(cases), err)
	}
	for i, c := range cases {
		r := httptest.NewRequest(http.MethodGet, "/?a=1&b=0", nil)
		r.Header = http.Header{"X-Canary": {"yes"}, "Cookie": {"id=7; beta=never"}}
		c.Edit(r)
		if got := r.URL.RawQuery + "|" + r.Header.Get("X-Canary") + "|" + r.Header.Get("Cookie"); got != want[i] || (c.Want == Stable) != (i == 2) {
			t.Errorf("%s: got %q for side %d, want %q", c.Name, got, c.Want, want[i])
		}
	}
	for _, c := range []route.Condition{{Type: route.Method, Value: "DELETE"}, {Type: route.SourceIP, Value: "10.0.0.0/8"}} {
		if _, err := Cases([]route.Match{{c}}); fault.Of(err) != fault.Invalid {
			t.Errorf("%v: got %v, want a refusal", c, err)
		}
	}
}
