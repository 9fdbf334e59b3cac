package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/canary-step/canary-step/test/harness"
)

// A timeline collects what happens in a lap, as seen from outside.
type timeline struct {
	mutex   sync.Mutex
	entries []entry
}

type entry struct {
	at   time.Time
	text string
}

func (t *timeline) add(text string) time.Time {
	now := time.Now()
	t.addAt(now, text)
	return now
}

func (t *timeline) addAt(at time.Time, text string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.entries = append(t.entries, entry{at, text})
}

// Write takes a command's progress.
func (t *timeline) Write(text []byte) (int, error) {
	for line := range strings.Lines(string(text)) {
		t.add("> " + strings.TrimSpace(line))
	}
	return len(text), nil
}

// String gives the entries in order, in seconds since the first.
func (t *timeline) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	slices.SortStableFunc(t.entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, e := range t.entries {
		fmt.Fprintf(&text, "%10.3f  %s\n", e.at.Sub(t.entries[0].at).Seconds(), e.text)
	}
	return text.String()
}

// watchWrites adds the writes to whatever either side may touch, but pods, until ctx ends.
func (t *timeline) watchWrites(ctx context.Context, app *harness.App) error {
	for _, resource := range []harness.Resource{rollouts, harness.Deployments, harness.ReplicaSets, harness.Services, harness.Ingresses, harness.ConfigMaps} {
		client := app.Dynamic.Resource(groupVersion(resource)).Namespace(app.Namespace)
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return fmt.Errorf("list %s: %w", resource, err)
		}
		watcher, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
		if err != nil {
			return fmt.Errorf("watch %s: %w", resource, err)
		}
		go t.follow(list.Items, watcher)
	}
	return nil
}

func (t *timeline) follow(objects []unstructured.Unstructured, watcher watch.Interface) {
	defer watcher.Stop()
	known := map[string]map[string]string{}
	for _, object := range objects {
		known[object.GetName()] = telling(object.Object)
	}
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return
		}
		fields := telling(object.Object)
		changed := changes(known[object.GetName()], fields)
		known[object.GetName()] = fields
		if event.Type != watch.Modified || changed != "" {
			t.add(strings.ToLower(fmt.Sprintf("%s/%s %s", object.GetKind(), object.GetName(), event.Type)) + changed)
		}
	}
}

var tellingPath = regexp.MustCompile(`^(metadata\.(annotations|labels|finalizers|ownerReferences\.0\.name)|data\.|` +
	`spec\.(replicas|paused|selector|strategy|template\.spec\.containers\.0\.image$)|status\.(phase|currentStepIndex|availableReplicas))`)

// telling has the fields of an object that show a release's progress, by their paths.
func telling(object map[string]any) map[string]string {
	fields := map[string]string{}
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				visit(path+"."+key, child)
			}
		case []any:
			for i, child := range value {
				visit(fmt.Sprintf("%s.%d", path, i), child)
			}
		default:
			if tellingPath.MatchString(path[1:]) {
				fields[path[1:]] = fmt.Sprint(value)
			}
		}
	}
	visit("", object)
	return fields
}

// changes lists the fields that differ, each by the last part of its path and the start of its new value.
func changes(before, after map[string]string) string {
	both := maps.Clone(after)
	maps.Copy(both, before)
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if before[path] != after[path] {
			value := strings.Join(strings.Fields(after[path]), " ")
			fmt.Fprintf(&text, " %s=%.24s", path[strings.LastIndexAny(path, "./")+1:], cmp.Or(value, "-"))
		}
	}
	return text.String()
}
