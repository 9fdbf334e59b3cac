package harness

import (
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// WatchReady follows the app's pods. The function that it returns stops that, and gives the fewest that were ready at
// any one time, or -1 if the watch ended early.
func (a *App) WatchReady(ctx context.Context) (fewest func() int, err error) {
	least := math.MaxInt
	stop, err := a.followPods(ctx, func(live map[types.UID]*corev1.Pod) {
		ready := 0
		for _, pod := range live {
			if isReady(*pod) {
				ready++
			}
		}
		least = min(least, ready)
	})
	return func() int {
		if !stop() {
			return -1
		}
		return least
	}, err
}

// followPods shows see the app's pods that are not terminating: now, and after each change. stop reports whether the
// watch lasted until then.
func (a *App) followPods(ctx context.Context, see func(map[types.UID]*corev1.Pod)) (stop func() bool, err error) {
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
	live, ended := map[types.UID]*corev1.Pod{}, make(chan struct{})
	note := func(pod *corev1.Pod, gone bool) {
		if delete(live, pod.UID); !gone && pod.DeletionTimestamp == nil {
			live[pod.UID] = pod
		}
	}
	for i := range list.Items {
		note(&list.Items[i], false)
	}
	see(live)
	go func() {
		defer close(ended)
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				note(pod, event.Type == watch.Deleted)
				see(live)
			}
		}
	}()
	return func() bool {
		select {
		case <-ended:
			return false
		default:
		}
		events.Stop()
		<-ended
		return true
	}, nil
}
