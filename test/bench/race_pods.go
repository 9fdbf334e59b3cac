package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/canary-step/canary-step/test/harness"
)

type podState struct{ version, phase string }

// podStates has every pod that the namespace has had since the watch began, by name.
type podStates map[string]podState

func stateOf(pod *corev1.Pod, event watch.EventType) podState {
	state := podState{version: strings.TrimPrefix(pod.Spec.Containers[0].Image, harness.Image("")), phase: strings.ToLower(string(pod.Status.Phase))}
	switch {
	case event == watch.Deleted:
		state.phase = "gone"
	case pod.DeletionTimestamp != nil:
		state.phase = "terminating"
	case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}):
		state.phase = "ready"
	}
	return state
}

// replaced holds when the full count of new pods is ready, and every other pod is terminating or gone.
func (p podStates) replaced() bool {
	ready := 0
	for _, state := range p {
		if state == (podState{"v2", "ready"}) {
			ready++
		} else if state.phase != "terminating" && state.phase != "gone" {
			return false
		}
	}
	return ready == replicas
}

// podWatch follows a namespace's pods through a release.
type podWatch struct {
	watcher  watch.Interface
	replaced chan struct{} // closed when the pods are first all new
	ended    chan struct{}

	// These may be read once ended is closed.
	since  time.Time // when the pods last became all new; zero while they are not
	starts int
}

func watchPods(ctx context.Context, app *harness.App, events *timeline) (*podWatch, error) {
	client := app.Kube.CoreV1().Pods(app.Namespace)
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	states := podStates{}
	for _, pod := range list.Items {
		states[pod.Name] = stateOf(&pod, watch.Added)
	}
	w := &podWatch{replaced: make(chan struct{}), ended: make(chan struct{})}
	if w.watcher, err = client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion}); err != nil {
		return nil, fmt.Errorf("watch the pods: %w", err)
	}
	go w.follow(states, events)
	return w, nil
}

func (w *podWatch) follow(states podStates, events *timeline) {
	defer close(w.ended)
	announce := sync.OnceFunc(func() { close(w.replaced) })
	for event := range w.watcher.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return
		}
		if event.Type == watch.Added {
			w.starts++
		}
		state := stateOf(pod, event.Type)
		if state == states[pod.Name] {
			continue
		}
		states[pod.Name] = state
		at := events.add(fmt.Sprintf("pod/%s (%s) is %s", pod.Name, state.version, state.phase))
		if !states.replaced() {
			w.since = time.Time{}
		} else if w.since.IsZero() {
			w.since = at
			announce()
		}
	}
}

func (w *podWatch) awaitReplaced() error {
	select {
	case <-w.replaced:
		return nil
	case <-w.ended:
		return errors.New("the watch on the pods ended before they were all new")
	}
}

// stop says since when the pods have been all new, and how many were created.
func (w *podWatch) stop() (since time.Time, starts int, err error) {
	select {
	case <-w.ended:
		return time.Time{}, 0, errors.New("the watch on the pods ended before the release")
	default:
	}
	w.watcher.Stop()
	<-w.ended
	if w.since.IsZero() {
		return time.Time{}, 0, errors.New("the pods were all new and ready, but did not stay so")
	}
	return w.since, w.starts, nil
}
