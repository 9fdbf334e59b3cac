package memory

import (
	"cmp"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The names of every app. They are those of the lab's fixtures.
const (
	Namespace  = "shop"
	Name       = "echoserver" // the workload, its Service and its route
	CanaryName = Name + "-canary"
	Container  = "app"
)

// Kind is a kind of workload.
type Kind string

// Route is a way of routing to the app.
type Route string

// The kinds and routes that have controllers.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"

	HTTPRoute Route = "HTTPRoute"
	Ingress   Route = "Ingress" // of the class nginx
	NoRoute   Route = "NoRoute"
)

// App is a workload of version v1 behind a Service. The zero value is a Deployment of 3 behind an HTTPRoute.
type App struct {
	Kind     Kind
	Route    Route
	Replicas int32
	// Style is how the tests of test/fast release it, if not in the default one.
	Style string
}

func (a App) String() string { return path.Join(string(a.Kind), a.Style, string(a.Route)) }

// Workload is the value of --workload.
func (a App) Workload() string { return strings.ToLower(string(a.Kind)) + "/" + Name }

// Image names the app's image at a version.
func Image(version string) string { return "registry.example.com/app:" + version }

// Deploy creates the app, and returns when its pods are ready. Commands get it as their --workload.
func (c *Cluster) Deploy(app App) {
	c.t.Helper()
	app = App{cmp.Or(app.Kind, Deployment), cmp.Or(app.Route, HTTPRoute), cmp.Or(app.Replicas, 3), app.Style}
	c.Create(append(newWorkload(app), newService(Name, ""))...)
	c.Settle()
	switch app.Route {
	case HTTPRoute:
		class := &gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: "memory"}, Spec: gatewayv1.GatewayClassSpec{ControllerName: gatewayController}}
		class.Status.SupportedFeatures = []gatewayv1.SupportedFeature{{Name: "HTTPRouteRequestMirror"}, {Name: "HTTPRouteRequestPercentageMirror"}}
		c.Create(class, &gatewayv1.Gateway{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Spec: gatewayv1.GatewaySpec{GatewayClassName: "memory"}}, newHTTPRoute())
		c.SetStatus(class)
	case Ingress:
		c.Create(newIngress())
	case NoRoute:
	}
	c.Settle()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.app, c.original = app, ownersView(&c.store)
}

// Deliver changes the workload's image as its owner would.
func (c *Cluster) Deliver(version string) {
	c.t.Helper()
	c.EditTemplate(func(template *corev1.PodTemplateSpec) { template.Spec.Containers[0].Image = Image(version) })
}

// EditTemplate changes the workload's pod template as its owner would.
func (c *Cluster) EditTemplate(edit func(*corev1.PodTemplateSpec)) {
	c.t.Helper()
	workload := c.Workload()
	edit(templateOf(workload))
	c.Update(workload)
}

// Crash restarts the container of each pod of a version, which then is ready again.
func (c *Cluster) Crash(version string) {
	c.t.Helper()
	for _, pod := range c.Pods(version) {
		for i := range pod.Status.ContainerStatuses {
			container := &pod.Status.ContainerStatuses[i]
			container.RestartCount++
			container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: now()}
		}
		c.SetStatus(pod)
	}
}

// templateOf returns nil for anything but a workload.
func templateOf(obj Object) *corev1.PodTemplateSpec {
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		return &obj.Spec.Template
	case *appsv1.StatefulSet:
		return &obj.Spec.Template
	}
	return nil
}

func newWorkload(app App) []Object {
	meta, selector := metav1.ObjectMeta{Name: Name}, &metav1.LabelSelector{MatchLabels: map[string]string{"app": Name}}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: Container, Image: Image("v1"), Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}}},
	}
	if app.Kind == StatefulSet {
		governing := newService("headless-service", corev1.ClusterIPNone)
		return []Object{governing, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: &app.Replicas, Selector: selector, Template: template, ServiceName: governing.Name,
		}}}
	}
	rolling := &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))}
	return []Object{&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &app.Replicas, Selector: selector, Template: template, Strategy: appsv1.DeploymentStrategy{RollingUpdate: rolling},
	}}}
}

func newService(name, clusterIP string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{
		ClusterIP: clusterIP, Selector: map[string]string{"app": Name},
		Ports: []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt32(8080)}},
	}}
}

const (
	appHost = "shop.example.com"
	appPath = "/apis/echo"
)

func newHTTPRoute() *gatewayv1.HTTPRoute {
	var backend gatewayv1.HTTPBackendRef
	backend.Name, backend.Port = Name, new(gatewayv1.PortNumber(80))
	return &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Name: Name}, Spec: gatewayv1.HTTPRouteSpec{
		CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{{Name: "own"}}},
		Hostnames:       []gatewayv1.Hostname{appHost},
		Rules: []gatewayv1.HTTPRouteRule{{
			Matches: []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Value: new(appPath)}}}, BackendRefs: []gatewayv1.HTTPBackendRef{backend},
		}},
	}}
}

func newIngress() *networkingv1.Ingress {
	rule := networkingv1.IngressRule{Host: appHost}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path: appPath, PathType: new(networkingv1.PathTypeExact),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: Name, Port: networkingv1.ServiceBackendPort{Number: 80}}},
	}}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: Name, Annotations: map[string]string{"kubernetes.io/ingress.class": "nginx"}},
		Spec:       networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}},
	}
}
