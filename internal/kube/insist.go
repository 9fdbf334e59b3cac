package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/canary-step/canary-step/internal/fault"
)

// longestOutage is how long one request is sent again.
const longestOutage = 2 * time.Minute

type insistence struct {
	link   *link
	report func(error)
}

type insistenceKey struct{}

// Insist returns a context in which a request that meets a passing fault is sent again. That is safe for writes too,
// since each is conditional. report hears of a request's first fault. Watches have a context of their own, and mend
// themselves.
func (c *Client) Insist(ctx context.Context, report func(error)) context.Context {
	return context.WithValue(ctx, insistenceKey{}, insistence{c.link, report})
}

// exchange is send that also says whether an earlier attempt may have taken effect without our hearing of it.
func exchange(ctx context.Context, request *rest.Request, action string) (data []byte, unheard bool, err error) {
	in, insists := ctx.Value(insistenceKey{}).(insistence)
	if insists {
		request.MaxRetries(0)
	}
	pauses := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.25, Steps: 6}
	var last error
	for began := time.Now(); ; {
		result := request.Do(ctx)
		if result.Error() == nil {
			data, err = result.Raw()
			return data, unheard, err
		}
		if ctx.Err() != nil && last != nil {
			return nil, unheard, gaveUp(ctx, last)
		}
		err = classify(ctx, action, result.Error())
		if !insists || ctx.Err() != nil || !in.link.mayPass(err) || time.Since(began) > longestOutage {
			return nil, unheard, err
		}
		if last == nil {
			in.report(err)
		}
		last, unheard = err, unheard || !apierrors.IsTooManyRequests(err)
		seconds, _ := apierrors.SuggestsClientDelay(err)
		select {
		case <-ctx.Done():
			return nil, unheard, gaveUp(ctx, last)
		case <-time.After(max(pauses.Step(), min(time.Duration(seconds)*time.Second, longestOutage))):
		}
	}
}

// gaveUp blames the server, not whatever the step was waiting for.
func gaveUp(ctx context.Context, last error) error {
	return fault.Temporary.Errorf("%w; stopped trying: %s", last, context.Cause(ctx).Error())
}

// mayPass reports whether the same request may succeed later. A server that has never answered is more likely a wrong
// address than an outage.
func (l *link) mayPass(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reached && fault.Of(err) == fault.Temporary && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) &&
		!apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) && !apierrors.HasStatusCause(err, "DisruptionBudget")
}
