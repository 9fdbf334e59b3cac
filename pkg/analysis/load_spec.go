package analysis

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/safehttp"
	"github.com/canary-step/canary-step/internal/yamldoc"
)

// The bounds of a load check.
const (
	defaultLoadRate = 20
	maxLoadRate     = 200
	maxLoadRequests = 100
	maxLoadBody     = 64 << 10
)

// Load is a check that sends the same requests to the pods of both sides, and compares its own counts.
type Load struct {
	// Requests are sent in turn.
	Requests []LoadRequest `json:"requests,omitempty"`
	// Rate is the requests a second to each side.
	Rate float64 `json:"rate,omitempty"`
	// Port is a container port's number or name, after "https:" if it speaks TLS.
	Port    string   `json:"port,omitempty"`
	Headers []string `json:"headers,omitempty"` // K=V, for every request
	// Writes allows methods other than GET.
	Writes bool `json:"writes,omitempty"`
}

// LoadRequest is one request of a Load.
type LoadRequest struct {
	Method  string            `json:"method"` // GET when empty
	Path    string            `json:"path"`   // with the query, if any
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
	Status  string            `json:"status"` // "200", "2xx" (the default) or "200,204"
}

// ReadLoadRequests reads a YAML or JSON file that lists requests under "requests".
func ReadLoadRequests(path string) (requests []LoadRequest, err error) {
	if path == "-" {
		return nil, fault.Invalid.Errorf("the requests cannot come from standard input\nGive a file.")
	}
	docs, err := yamldoc.ReadFile(path, nil)
	if err != nil {
		return nil, err
	}
	var file struct {
		Requests []yamldoc.Doc `json:"requests"`
	}
	if len(docs) > 1 {
		return nil, docs[1].Errorf("this is a second document\nList all the requests under one \"requests:\".")
	} else if len(docs) == 1 {
		if err := docs[0].Decode(&file); err != nil {
			return nil, err
		}
	}
	if len(file.Requests) == 0 {
		return nil, fault.Invalid.Errorf("%s:1: the file has no requests\nList them under \"requests:\", each with a path.", path)
	}
	requests = make([]LoadRequest, len(file.Requests))
	for i, item := range file.Requests {
		if item.Node == nil {
			return nil, fault.Invalid.Errorf("%s: request %d is empty\nGive it a path, or remove it.", path, i+1)
		}
		if err := item.Decode(&requests[i]); err != nil {
			return nil, err
		}
		if _, err := requests[i].parse(nil); err != nil {
			return nil, item.Errorf("%s", err.Error())
		}
	}
	return requests, nil
}

// allChecks returns those of the spec's load after its others.
func (s Spec) allChecks(api APIServer) (Checks, error) {
	sent, err := newLoadChecks(api, s)
	if err != nil {
		return nil, err
	}
	others, err := s.withoutLoad().checks(api)
	return append(others, sent...), err
}

// withoutLoad returns the spec without its load check, and without the settings that only that check takes.
func (s Spec) withoutLoad() Spec {
	if len(s.Load.Requests) > 0 && !s.finds() && s.Preset == "" && s.Latency == "" {
		if s.SlowerThan = 0; s.Requests == "" {
			s.Margin, s.FailMargin, s.Limit, s.Alpha, s.WarmUp = "", "", "", 0, nil
		}
	}
	s.Load = Load{}
	return s
}

// parse returns no requests if the load is not given.
func (l Load) parse() (requests []loadRequest, err error) {
	for flag, given := range map[string]bool{"--load-rate": l.Rate != 0, "--load-port": l.Port != "", "--load-header": len(l.Headers) > 0, "--load-writes": l.Writes} {
		if given && len(l.Requests) == 0 {
			return nil, fault.Invalid.Errorf("%s does nothing alone\nAdd --load-path PATH or --load-file FILE, or leave it out.", flag)
		}
	}
	switch rate := cmp.Or(l.Rate, defaultLoadRate); {
	case !(rate >= 1 && rate <= maxLoadRate):
		return nil, fault.Invalid.Errorf("--load-rate is %g\nGive from 1 to %d requests a second.", rate, maxLoadRate)
	case len(l.Requests) > maxLoadRequests:
		return nil, fault.Invalid.Errorf("the load check has %d requests\nKeep at most %d.", len(l.Requests), maxLoadRequests)
	}
	if _, _, err := parseLoadPort(l.Port); err != nil {
		return nil, err
	}
	header, err := safehttp.ParseHeaders("--load-header", l.Headers)
	if err != nil {
		return nil, err
	}
	for _, given := range l.Requests {
		r, err := given.parse(header)
		if err != nil {
			return nil, err
		}
		if r.writes() && !l.Writes {
			return nil, fault.Invalid.Errorf("%s may change data, and would be sent to both sides again and again\nAdd --load-writes if that is safe.", r)
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// loadVerbs are the methods that can be sent, each with the verb that the API server authorizes it as. HEAD is not
// among them, since only a body tells the API server's errors from a pod's.
func loadVerbs() map[string]string {
	return map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
}

// Verbs are those that a valid load needs on pods/proxy.
func (l Load) Verbs() (verbs []string) {
	for _, r := range l.Requests {
		verbs = append(verbs, loadVerbs()[r.method()])
	}
	return slices.Compact(slices.Sorted(slices.Values(verbs)))
}

func (r LoadRequest) method() string { return strings.ToUpper(cmp.Or(r.Method, http.MethodGet)) }

// loadRequest is a LoadRequest that is known to stay within a pod's proxy.
type loadRequest struct {
	method   string
	url      *url.URL
	header   http.Header
	body     string
	statuses []string
}

// String leaves out the query, which may hold a credential.
func (r loadRequest) String() string { return r.method + " " + r.url.EscapedPath() }

func (r loadRequest) writes() bool { return loadVerbs()[r.method] != "get" }

func (r loadRequest) expects(status int) bool {
	text := strconv.Itoa(status)
	return slices.Contains(r.statuses, text) || slices.Contains(r.statuses, text[:1]+"xx")
}

// apiHeaders are those that the API server would take for its own, or that change the connection.
var apiHeaders = regexp.MustCompile(
	`^(Authorization|Host|Audit-Id|Connection|Upgrade|Expect|Te|Trailer|Transfer-Encoding|Content-Length|(Impersonate|X-Remote|Proxy|Sec-Websocket)-.*)$`)

// apiFormats are those but JSON in which the API server can write a Status.
var apiFormats = regexp.MustCompile(`(?i)application/(yaml|cbor|vnd\.kubernetes)`)

func (r LoadRequest) parse(shared http.Header) (parsed loadRequest, err error) {
	parsed = loadRequest{method: r.method(), body: r.Body, header: http.Header{}}
	if parsed.url, err = parseLoadPath(r.Path); err != nil {
		return parsed, err
	}
	switch {
	case loadVerbs()[parsed.method] == "":
		return parsed, fault.Invalid.Errorf("the load check cannot send the method %.16q\nUse GET, POST, PUT, PATCH or DELETE.", r.Method)
	case r.Body != "" && !parsed.writes():
		return parsed, fault.Invalid.Errorf("%s has a body\nRemove it, or give another method.", parsed)
	case len(r.Body) > maxLoadBody:
		return parsed, fault.Invalid.Errorf("the body of %s has %d bytes\nKeep it within %d.", parsed, len(r.Body), maxLoadBody)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		pairs = append(pairs, strings.ReplaceAll(name, "=", " ")+"="+r.Headers[name])
	}
	own, err := safehttp.ParseHeaders("header", pairs)
	if err != nil {
		return parsed, err
	}
	maps.Copy(parsed.header, shared)
	maps.Copy(parsed.header, own)
	for _, name := range slices.Sorted(maps.Keys(parsed.header)) {
		if apiHeaders.MatchString(name) {
			return parsed, fault.Invalid.Errorf("the header %s cannot pass through the API server to a pod\nLeave it out, or use a request that does not need it.", name)
		}
	}
	if apiFormats.MatchString(strings.Join(parsed.header["Accept"], ",")) {
		return parsed, fault.Invalid.Errorf("%s accepts a format in which the API server's errors would look like the pod's\nTake YAML, CBOR and Kubernetes' types out of Accept.", parsed)
	}
	for status := range strings.SplitSeq(cmp.Or(r.Status, "2xx"), ",") {
		if status = strings.ToLower(strings.TrimSpace(status)); !statusSyntax.MatchString(status) {
			return parsed, fault.Invalid.Errorf("the status %.32q of %s is not a list of statuses\nWrite it as 200, 2xx or 200,204.", r.Status, parsed)
		}
		parsed.statuses = append(parsed.statuses, status)
	}
	return parsed, nil
}

// parseLoadPath refuses whatever a server on the way could resolve to a place outside the pod's proxy, even one that
// decodes the path once more than it should. Its errors do not quote the path, which may hold a credential.
func parseLoadPath(path string) (*url.URL, error) {
	u, err := url.ParseRequestURI(path)
	switch {
	case err != nil, !strings.HasPrefix(path, "/"), strings.ContainsFunc(path, func(r rune) bool { return r == '#' || unicode.IsSpace(r) }):
		return nil, fault.Invalid.Errorf("a path of the load check is not a path\nWrite it as /items?page=2, with no host, space or fragment.")
	case strings.Contains(path, "<<"):
		return nil, fault.Invalid.Errorf("a path of the load check has a placeholder\nWrite it out, since both sides get the same requests.")
	}
	dots := func(segment string) bool {
		name, _, _ := strings.Cut(segment, ";")
		return name == "." || name == ".."
	}
	if strings.Contains(u.Path, "//") || strings.ContainsAny(u.Path, `\%?#`) || strings.ContainsFunc(u.Path, unicode.IsControl) ||
		slices.ContainsFunc(strings.Split(u.Path, "/"), dots) {
		return nil, fault.Invalid.Errorf("a path of the load check could lead away from the pod\nWrite it with no dot segment, double slash, backslash, or encoded %%, ? or #.")
	}
	return u, nil
}
