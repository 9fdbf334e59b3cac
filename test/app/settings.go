package main

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

type settings struct {
	version, pod string
	errorRate    float64
	dropRate     float64
	latency      time.Duration
	ready        bool
	drainReady   bool
	readyAfter   time.Duration
	crashAfter   time.Duration // negative for never
}

func readSettings(getenv func(string) string) (settings, error) {
	s := settings{version: getenv("VERSION"), pod: getenv("HOSTNAME"), crashAfter: -1}
	var err error
	for name, field := range map[string]*float64{"ERROR_RATE": &s.errorRate, "DROP_RATE": &s.dropRate} {
		if *field, err = strconv.ParseFloat(cmp.Or(getenv(name), "0"), 64); err != nil || !(*field >= 0 && *field <= 1) {
			return s, fmt.Errorf("%s is %q: give a number from 0 to 1", name, getenv(name))
		}
	}
	if s.ready, err = strconv.ParseBool(cmp.Or(getenv("READY"), "true")); err != nil {
		return s, fmt.Errorf("READY is %q: give true or false", getenv("READY"))
	}
	if s.drainReady, err = strconv.ParseBool(cmp.Or(getenv("DRAIN_READY"), "true")); err != nil {
		return s, fmt.Errorf("DRAIN_READY is %q: give true or false", getenv("DRAIN_READY"))
	}
	for name, field := range map[string]*time.Duration{"LATENCY": &s.latency, "READY_AFTER": &s.readyAfter, "CRASH_AFTER": &s.crashAfter} {
		text := getenv(name)
		if text == "" {
			continue
		}
		if *field, err = time.ParseDuration(text); err != nil || *field < 0 {
			return s, fmt.Errorf("%s is %q: give a duration such as 300ms", name, text)
		}
	}
	return s, nil
}
