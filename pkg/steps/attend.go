package steps

import (
	"cmp"
	"context"
	"fmt"

	"github.com/canary-step/canary-step/internal/fault"
	"github.com/canary-step/canary-step/internal/record"
)

// attend joins a release on behalf of a person, whom it names. That takes no permission but the record's.
func (s *session) attend(ctx context.Context) (user string, err error) {
	s.permitted = true
	w, err := s.join(ctx)
	if err != nil {
		return "", err
	}
	s.id = w.release.ID // It may have been given in its form as a label.
	return s.user(ctx), nil
}

func (s *session) user(ctx context.Context) string {
	return cmp.Or(s.view.User(ctx), "an unknown user")
}

func withReason(user, reason string) string {
	const longest = 200
	if reason == "" {
		return user
	}
	return fmt.Sprintf("%s: %.*s", user, longest, reason)
}

// attendAny is attend for a release that may have been stopped. Freezing one keeps its pods from sweep.
func (s *session) attendAny(ctx context.Context) (string, error) {
	user, err := s.attend(ctx)
	if fault.Of(err) == fault.Failed {
		user, err, s.tenant = s.user(ctx), nil, true
	}
	s.guard = func(rec *record.Record) error {
		if err := s.mayAdvance(rec); fault.Of(err) != fault.Failed {
			return err
		}
		return nil
	}
	return user, err
}
