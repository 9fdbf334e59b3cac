package hostedtest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Data gives what a query counts in one second, and whether the service has anything for it then.
type Data func(query string, at time.Time) (n float64, found bool)

// Question is one query that was answered.
type Question struct {
	Query    string
	From, To time.Time
}

// Server is all the stand-ins at one address.
type Server struct {
	URL string
	// step is the seconds between Datadog's points.
	step int64
	data Data

	mu    sync.Mutex
	asked []Question
	down  bool
}

// Start serves data until the test ends. Datadog has a point for each step.
func Start(t *testing.T, step time.Duration, data Data) *Server {
	s, mux := &Server{step: int64(step.Seconds()), data: data}, http.NewServeMux()
	for pattern, service := range map[string]func(*http.Request, []byte) (int, any){
		"GET /api/v1/query": s.datadog, "POST /graphql": s.newRelic, "POST /{$}": s.cloudWatch, "GET /counts": s.endpoint,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			body, _ := io.ReadAll(r.Body)
			status, answer := service(r, body)
			if s.down {
				status, answer = http.StatusBadGateway, nil
			}
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Asked returns the questions since the last call.
func (s *Server) Asked() (all []Question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, s.asked = s.asked, nil
	return all
}

// SetDown starts or ends an outage.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

type object = map[string]any

func (s *Server) note(query string, from, to int64) {
	s.asked = append(s.asked, Question{query, time.Unix(from, 0), time.Unix(to, 0)})
}

func (s *Server) sum(query string, from, to int64) (total float64, found bool) {
	for at := from; at < to; at++ {
		n, has := s.data(query, time.Unix(at, 0))
		total, found = total+n, found || has
	}
	return total, found || strings.Contains(query, "default_zero(") || strings.Contains(query, "FILL(")
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// datadog also gives the point that begins at "to".
func (s *Server) datadog(r *http.Request, _ []byte) (int, any) {
	if r.Header.Get("DD-API-KEY") != Key || r.Header.Get("DD-APPLICATION-KEY") != AppKey {
		return http.StatusForbidden, object{"errors": []string{"Forbidden"}}
	}
	query, from, to := r.FormValue("query"), number(r.FormValue("from")), number(r.FormValue("to"))
	s.note(query, from, to)
	var points [][2]float64
	step := s.step
	if to-from >= 24*3600 {
		step = 300
	}
	for at := from; at <= to; at += step {
		if n, found := s.sum(query, at, at+step); found {
			points = append(points, [2]float64{float64(at * 1000), n})
		}
	}
	series := []object{}
	if len(points) > 0 {
		series = append(series, object{"scope": "*", "interval": step, "pointlist": points})
	}
	return http.StatusOK, object{"status": "ok", "series": series}
}

var nrqlTimes = regexp.MustCompile(`\sSINCE (\d+)000 UNTIL (\d+)000(?: TIMESERIES (\d+) seconds)?$`)

// newRelic counts 0 where it has nothing.
func (s *Server) newRelic(r *http.Request, body []byte) (int, any) {
	var request struct{ Variables struct{ NRQL string } }
	if r.Header.Get("API-Key") != Key || json.Unmarshal(body, &request) != nil {
		return http.StatusUnauthorized, object{"errors": []object{{"message": "Invalid API key"}}}
	}
	query := request.Variables.NRQL
	times := nrqlTimes.FindStringSubmatch(query)
	if times == nil {
		return http.StatusOK, object{"errors": []object{{"message": "NRQL Syntax Error"}}}
	}
	from, to, step := number(times[1]), number(times[2]), number(times[3])
	s.note(query, from, to)
	var rows []object
	for at := from; step > 0 && at < to; at += step {
		n, _ := s.sum(query, at, at+step)
		rows = append(rows, object{"beginTimeSeconds": at, "endTimeSeconds": at + step, "count": n})
	}
	if n, found := s.sum(query, from, to); step == 0 {
		rows = []object{{"count": n}}
		if _, rest, aliased := strings.Cut(query, "count(*) AS '"); aliased {
			alias, _, _ := strings.Cut(rest, "'")
			rows[0][alias] = map[bool]int{true: 1}[found]
		}
	}
	return http.StatusOK, object{"data": object{"actor": object{"account": object{"nrql": object{"results": rows}}}}}
}

// cloudWatch gives the newest value first.
func (s *Server) cloudWatch(r *http.Request, body []byte) (int, any) {
	var request struct {
		StartTime, EndTime int64
		MetricDataQueries  []struct {
			Expression string
			Period     int64
		}
	}
	switch {
	case !Signed(r, body, "eu-west-1/monitoring", Key):
		return http.StatusForbidden, object{"__type": "InvalidSignatureException"}
	case r.Header.Get("X-Amz-Target") != "GraniteServiceVersion20100801.GetMetricData", r.Header.Get("Content-Type") != "application/x-amz-json-1.0",
		json.Unmarshal(body, &request) != nil, len(request.MetricDataQueries) != 1, request.MetricDataQueries[0].Period == 0:
		return http.StatusBadRequest, object{"__type": "ValidationException"}
	}
	q, times, values := request.MetricDataQueries[0], []int64{}, []float64{}
	s.note(q.Expression, request.StartTime, request.EndTime)
	for at := request.StartTime; at < request.EndTime; at += q.Period {
		if n, found := s.sum(q.Expression, at, at+q.Period); found {
			times, values = slices.Insert(times, 0, at), slices.Insert(values, 0, n)
		}
	}
	return http.StatusOK, object{"MetricDataResults": []object{{"Id": "q", "Label": "q", "StatusCode": "Complete", "Timestamps": times, "Values": values}}}
}

// endpoint answers /counts?of=SIDE&from=&to= with the data of the queries "requests SIDE" and "errors SIDE".
func (s *Server) endpoint(r *http.Request, _ []byte) (int, any) {
	from, to, answer := number(r.FormValue("from")), number(r.FormValue("to")), object{}
	s.note(r.FormValue("of"), from, to)
	for _, field := range []string{"requests", "errors"} {
		if n, found := s.sum(field+" "+r.FormValue("of"), from, to); found {
			answer[field] = n
		}
	}
	return http.StatusOK, answer
}
