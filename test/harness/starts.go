package harness

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodCounts sums up a time in the life of the app's pods.
type PodCounts struct {
	// Created is how many pods were made, and Peak the most that were not terminating at any one time.
	Created, Peak int
}

// CountPods follows the app's pods. The function that it returns stops that.
func (a *App) CountPods(ctx context.Context) (func() (PodCounts, error), error) {
	var counts PodCounts
	var seen map[types.UID]bool
	stop, err := a.followPods(ctx, func(live map[types.UID]*corev1.Pod) {
		first := seen == nil
		if counts.Peak = max(counts.Peak, len(live)); first {
			seen = map[types.UID]bool{}
		}
		for uid := range live {
			if !first && !seen[uid] {
				counts.Created++
			}
			seen[uid] = true
		}
	})
	return func() (PodCounts, error) {
		if !stop() {
			return counts, errors.New("the watch of the pods ended early")
		}
		return counts, nil
	}, err
}
