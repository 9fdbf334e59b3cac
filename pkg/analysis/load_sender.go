package analysis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxInFlight bounds the pairs that wait for an answer. At the bound none is sent, so slow pods get less.
const maxInFlight = 100

// pair is one request, sent to a pod of each side at the same moment.
type pair struct {
	request int
	// at is when it was sent, since the load began.
	at             time.Duration
	canary, stable reply
	done           chan struct{}
}

// sender sends a load's requests at its rate, whatever the answers take.
type sender struct {
	proxy    podProxy
	requests []loadRequest
	rate     float64
	pods     func() Pods
	// addresses are by side. alone is true if the release had no stable pod at the start.
	addresses [2]loadAddress
	alone     bool
	began     time.Time

	mu    sync.Mutex
	pairs []*pair
}

// run returns once ctx has ended and no request is left.
func (s *sender) run(ctx context.Context) {
	var all sync.WaitGroup
	defer all.Wait()
	ticker := time.NewTicker(time.Duration(float64(time.Second) / s.rate))
	defer ticker.Stop()
	var inFlight atomic.Int32
	for n := 0; ctx.Err() == nil; {
		if pods := s.pods(); len(pods.Canary.Ready) > 0 && (s.alone || len(pods.Stable.Ready) > 0) && inFlight.Load() < maxInFlight {
			p := &pair{request: n % len(s.requests), at: time.Since(s.began), done: make(chan struct{})}
			canary, stable := turn(n, len(s.requests), int(p.at/time.Second), pods)
			s.mu.Lock()
			s.pairs, n = append(s.pairs, p), n+1
			s.mu.Unlock()
			inFlight.Add(1)
			all.Go(func() {
				defer inFlight.Add(-1)
				s.send(ctx, p, canary, stable)
			})
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

// turn chooses the pods for pair number n, so that every pod comes to get every request. In any second it uses no more
// stable pods than there are new ones, or each new pod would be under more load than those it is compared with.
func turn(n, requests, second int, pods Pods) (canary, stable string) {
	count := len(pods.Canary.Ready)
	i := (n + n/(requests*count)) % count
	if len(pods.Stable.Ready) > 0 {
		stable = pods.Stable.Ready[(second*count+i)%len(pods.Stable.Ready)]
	}
	return pods.Canary.Ready[i], stable
}

func (s *sender) send(ctx context.Context, p *pair, canary, stable string) {
	defer close(p.done)
	var both sync.WaitGroup
	defer both.Wait()
	if !s.alone {
		both.Go(func() { p.stable = s.proxy.send(ctx, stable, s.addresses[stableSide], s.requests[p.request]) })
	}
	p.canary = s.proxy.send(ctx, canary, s.addresses[canarySide], s.requests[p.request])
}

// take waits for the end of every pair that has been sent so far, since those that hang would otherwise be missing from
// the counts.
func (s *sender) take(ctx context.Context) ([]*pair, error) {
	s.mu.Lock()
	pairs := s.pairs
	s.pairs = nil
	s.mu.Unlock()
	for _, p := range pairs {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pods := s.pods()
	for _, p := range pairs {
		p.canary, p.stable = unlessLeft(p.canary, pods.Canary), unlessLeft(p.stable, pods.Stable)
	}
	return pairs, nil
}

// unlessLeft takes the fault of a pod that is shutting down for a lost request.
func unlessLeft(r reply, of PodSet) reply {
	if r.bad() && !slices.Contains(of.Ready, r.pod) {
		return reply{pod: r.pod, fate: lost, what: "pod " + r.pod + " is no longer ready"}
	}
	return r
}
