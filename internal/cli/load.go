package cli

import "github.com/canary-step/canary-step/pkg/analysis"

func readLoad(in *input) analysis.Load {
	load := analysis.Load{Port: in.text("load-port"), Headers: in.list("load-header"), Writes: in.on("load-writes")}
	if rate := in.number("load-rate"); rate != nil {
		if load.Rate = *rate; *rate == 0 {
			in.failf("--load-rate cannot be zero\nGive the requests a second, or leave it out.")
		}
	}
	for _, path := range in.list("load-path") {
		load.Requests = append(load.Requests, analysis.LoadRequest{Path: path})
	}
	if file := in.text("load-file"); file != "" {
		requests, err := analysis.ReadLoadRequests(file)
		if err != nil {
			in.failf("--load-file: %w", err)
		}
		load.Requests = append(load.Requests, requests...)
	}
	return load
}
