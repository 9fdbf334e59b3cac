package memory

import (
	"cmp"
	"errors"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

var errRefused = errors.New("connection refused")

// Fleet is several clusters with the same app, each behind the context of its name.
type Fleet struct {
	// Cluster is the first. Its commands reach them all, and their faults count the writes to any.
	*Cluster
	In map[string]*Cluster
}

// TestFleet runs a test in a bubble, on a fleet.
func TestFleet(t *testing.T, app App, names []string, test func(*testing.T, Fleet)) {
	t.Helper()
	Test(t, app, func(t *testing.T, first *Cluster) {
		config, deployed := api.NewConfig(), first.Snapshot()
		first.peers, config.CurrentContext = map[string]*Cluster{}, names[0]
		for i, name := range names {
			if first.peers[name] = first; i > 0 {
				first.peers[name] = Restore(t, deployed)
			}
			config.Clusters[name], config.Contexts[name] = &api.Cluster{Server: "memory://" + name}, &api.Context{Cluster: name, Namespace: Namespace}
		}
		if err := clientcmd.WriteToFile(*config, first.kubeconfigFile()); err != nil {
			t.Fatal(err)
		}
		test(t, Fleet{first, first.peers})
	})
}

// SetDown makes the API server refuse new connections, or take them again.
func (c *Cluster) SetDown(down bool) { c.down.Store(down) }

// at returns the cluster that a request from one of this cluster's commands is for.
func (c *Cluster) at(host string) *Cluster { return cmp.Or(c.peers[host], c) }
