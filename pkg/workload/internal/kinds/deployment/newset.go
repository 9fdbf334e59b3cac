package deployment

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"

	"github.com/canary-step/canary-step/internal/kube"
	"github.com/canary-step/canary-step/pkg/workload/internal/core"
)

const (
	controllerPrefix   = "deployment.kubernetes.io/"
	revisionAnnotation = controllerPrefix + "revision"
)

func setName(deployment, hash string) string {
	return fmt.Sprintf("%.*s-%s", 252-len(hash), deployment, hash)
}

// newSet returns a ReplicaSet of a template as the controller would make it, but that the Deployment does not control.
func (d *deployment) newSet(template core.Template, hash string) *kube.Object {
	revision := labels.Set{hashLabel: hash}
	template = template.With(revision, nil)
	selector := d.Spec.Selector.DeepCopy()
	selector.MatchLabels = labels.Merge(selector.MatchLabels, revision)

	set := kube.ReplicaSets.New(d.Namespace, setName(d.Name, hash))
	set.SetOwnerReferences(kube.Owner(d.object))
	set.SetLabels(template.Labels())
	set.SetAnnotations(kube.AnnotationsForCopy(d.object))
	kube.Set(set, kube.Fields(selector), "spec", "selector")
	kube.Set(set, int64(d.Spec.MinReadySeconds), "spec", "minReadySeconds")
	template.Put(set)
	return set
}

// noteTotal writes the total that a ReplicaSet's size is a share of, from which the controller scales in proportion.
func noteTotal(set *kube.Object, replicas, surge int) {
	kube.SetAnnotation(set, controllerPrefix+"desired-replicas", strconv.Itoa(replicas))
	kube.SetAnnotation(set, controllerPrefix+"max-replicas", strconv.Itoa(replicas+surge))
}

// freeHash is a pod-template-hash by the controller's method, that none of the ReplicaSets has. That method hashes the
// Go type, so the value is the controller's own only where its release of Kubernetes has the same fields as ours.
// Nothing depends on that: the controller knows a ReplicaSet by its template.
func freeHash(template core.Template, collisions int32, taken []*kube.Object) string {
	var typed corev1.PodTemplateSpec
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(template, &typed) // The server has validated it, and any hash would serve.
	for ; ; collisions++ {
		data := []byte(dump.ForHash(typed))
		if collisions > 0 {
			data = binary.LittleEndian.AppendUint64(data, uint64(collisions))
		}
		sum := fnv.New32a()
		_, _ = sum.Write(data) // A hash takes any write.
		hash := rand.SafeEncodeString(strconv.FormatUint(uint64(sum.Sum32()), 10))
		if !slices.ContainsFunc(taken, func(set *kube.Object) bool { return hashOf(set) == hash }) {
			return hash
		}
	}
}
