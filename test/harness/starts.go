package harness

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// PodCounts sums up a time in the life of the app's pods.
type PodCounts struct {
	// Created is how many pods were made, and Peak the most that were not terminating at any one time.
	Created, Peak int
}

// CountPods follows the app's pods. The function that it returns stops that.
func (a *App) CountPods(ctx context.Context) (func() (PodCounts, error), error) {
	pods, options := a.Kube.CoreV1().Pods(a.Namespace), metav1.ListOptions{LabelSelector: "app=" + Name}
	list, err := pods.List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	options.ResourceVersion = list.ResourceVersion
	events, err := pods.Watch(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("watch the pods: %w", err)
	}
	var counts PodCounts
	live, ended := map[types.UID]bool{}, make(chan struct{})
	see := func(pod *corev1.Pod, how watch.EventType) {
		if delete(live, pod.UID); how != watch.Deleted && pod.DeletionTimestamp == nil {
			live[pod.UID] = true
		}
		if counts.Peak = max(counts.Peak, len(live)); how == watch.Added {
			counts.Created++
		}
	}
	for i := range list.Items {
		see(&list.Items[i], watch.Modified)
	}
	go func() {
		defer close(ended)
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				see(pod, event.Type)
			}
		}
	}()
	return func() (PodCounts, error) {
		select {
		case <-ended:
			return counts, errors.New("the watch of the pods ended early")
		default:
		}
		events.Stop()
		<-ended
		return counts, nil
	}, nil
}
