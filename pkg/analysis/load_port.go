package analysis

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/canary-step/canary-step/internal/fault"
)

// Pods are what a load check may send to.
type Pods struct {
	Canary, Stable PodSet
	// Served are the TCP ports of the release's Service. Target is the number or name of the pods' port.
	Served []Port
}

// PodSet is the pods of one side.
type PodSet struct {
	// Count includes those that are not ready.
	Count int
	Ready []string
	// Ports are the TCP ports of their template. Target is the number.
	Ports []Port
	// HostNetwork is true if their other ports are the node's.
	HostNetwork bool
}

// Port is a port's name, if it has one, and where it leads.
type Port struct{ Name, Target string }

var portName = regexp.MustCompile(`^[a-z0-9-]*[a-z][a-z0-9-]*$`)

func parseLoadPort(text string) (scheme, port string, err error) {
	if scheme, port, _ = strings.Cut(text, ":"); !strings.Contains(text, ":") {
		scheme, port = "", text
	}
	n, notNumber := strconv.ParseUint(port, 10, 16)
	if notNumber == nil {
		port = strconv.FormatUint(n, 10)
	}
	if text != "" && (n == 0 || notNumber != nil) && !portName.MatchString(port) || !slices.Contains([]string{"", "http", "https"}, scheme) {
		return "", "", fault.Invalid.Errorf("--load-port %.32q is not a port\nGive a container port's number or name, as in 8080, http or https:8443.", text)
	}
	return scheme, port, nil
}

// loadAddress is where the pods of one side listen.
type loadAddress struct{ scheme, port string }

// address chooses the port of one side: the one that is given, or else the Service's, or else the template's. A name may
// stand for another number on each side.
func (p Pods) address(given string, of PodSet) (loadAddress, error) {
	scheme, port, err := parseLoadPort(given)
	if err != nil {
		return loadAddress{}, err
	}
	switch port {
	case "":
		offered := p.Served
		if len(offered) == 0 {
			offered = of.Ports
		}
		i := slices.IndexFunc(offered, func(p Port) bool { return p.Name == "http" })
		switch {
		case len(offered) == 0:
			return loadAddress{}, fault.Invalid.Errorf("the load check finds no port, since neither a Service nor the pods declare one\nAdd --load-port.")
		case i < 0 && slices.ContainsFunc(offered, func(p Port) bool { return p.Target != offered[0].Target }):
			return loadAddress{}, fault.Invalid.Errorf("the load check cannot choose among the ports %s\nAdd --load-port.", portList(offered))
		}
		chosen := offered[max(i, 0)]
		if port = chosen.Target; chosen.Name == "https" {
			scheme = "https"
		}
	case "https":
		scheme = cmp.Or(scheme, "https")
	}
	i := slices.IndexFunc(of.Ports, func(p Port) bool { return p.Name == port || p.Target == port })
	switch {
	case i >= 0:
		port = of.Ports[i].Target
	case portName.MatchString(port):
		return loadAddress{}, fault.Invalid.Errorf("a pod template has no port named %s (it has %s)\nGive --load-port a number.", port, portList(of.Ports))
	case of.HostNetwork:
		return loadAddress{}, fault.Invalid.Errorf("the pods use their node's network and do not declare port %s, which may be another program's\nGive --load-port one of their containerPorts.", port)
	}
	return loadAddress{cmp.Or(scheme, "http"), port}, nil
}

func portList(ports []Port) string {
	var texts []string
	for _, p := range ports {
		texts = append(texts, strings.TrimSuffix(p.Target+" ("+p.Name+")", " ()"))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
