package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// SecondCluster connects to the cluster of the add-on cluster2. It has only simulated nodes, and no gateway.
func (l *Lab) SecondCluster() (*Lab, error) {
	second := *l
	second.state = filepath.Join(l.state, "cluster2")
	if _, err := os.Stat(filepath.Join(l.state, "addons", "cluster2")); err != nil {
		return nil, fmt.Errorf("find the second cluster, which needs the lab's add-on (WITH=cluster2): %w", err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", second.kubeconfig())
	if err != nil {
		return nil, fmt.Errorf("read the second cluster's kubeconfig: %w", err)
	}
	second.config = rest.CopyConfig(l.config)
	second.config.Host = config.Host
	if second.Kube, err = kubernetes.NewForConfig(second.config); err == nil {
		second.Dynamic, err = dynamic.NewForConfig(second.config)
	}
	return &second, err
}

// Contexts returns a kubeconfig with a context of each name, for that app's account and namespace. None is the current one.
// Each has a cluster of the same name.
func Contexts(apps map[string]*App) *api.Config {
	config := api.NewConfig()
	for name, app := range apps {
		config.Clusters[name] = &api.Cluster{Server: app.account.Host, CertificateAuthorityData: app.account.CAData}
		config.AuthInfos[name] = &api.AuthInfo{Token: app.account.BearerToken}
		config.Contexts[name] = &api.Context{Cluster: name, AuthInfo: name, Namespace: app.Namespace}
	}
	return config
}

// Remove deletes an app of the second cluster, which has none of the routes that Close looks for. It works after ctx has ended.
func (a *App) Remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return errors.Join(os.RemoveAll(a.Dir), a.Kube.AppsV1().Deployments(a.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
}

// Unrouted is a Deployment of simulated pods behind a Service alone, as the second cluster can run it.
func Unrouted(replicas int32) Fixture {
	fixture := NewFixture(replicas).Simulated()
	fixture.Route = nil
	return fixture
}
