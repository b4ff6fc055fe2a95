//go:build orchestrators

package e2e_test

import (
	"strconv"
	"testing"

	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/internal/testbed/nomadtest"
)

func TestRealKubernetesExample(t *testing.T) {
	t.Parallel()
	w, cluster := standalone(t).withFixedPublisher(newVersion), kubetest.Start(t)
	current := w.fleet[0]
	// It owns no record and its pod is terminating, so the usual listings drop it.
	draining := w.unlisted("127.0.1.2:"+strconv.Itoa(current.Port()), oldVersion)
	cluster.AddNamespace("e2b")
	env := variables{"REDIS_URL": w.server.Addr, "KUBECONFIG": cluster.Kubeconfig}
	apply := func() outcome {
		return start(t, env, "apply", "--format", "json", "-f", stockExample(t, "e2b-kubernetes.yaml", current)).wait()
	}
	apply().exits(3, "unknown inventory-empty")

	labels := map[string]string{"app.kubernetes.io/name": "orchestrator"}
	cluster.AddPod(kubetest.Pod{Namespace: "e2b", Name: "new", Labels: labels, HostIP: current.IP()})
	cluster.AddPod(kubetest.Pod{Namespace: "e2b", Name: "old", Labels: labels, HostIP: draining.IP(), Terminating: true})
	apply().exits(1, "fail publisher-outdated").says(draining.Addr())
	cluster.RemovePod("e2b", "old")
	apply().exits(0).says(`"proven": true`).gate(true, 1)
}

func TestRealNomadExample(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(oldVersion)
	publisher := w.fleet[0]
	cluster := nomadtest.Start(t, publisher.IP(), false)
	env := variables{"REDIS_URL": w.server.Addr, "NOMAD_ADDR": cluster.Addr}
	apply := func() outcome {
		return start(t, env, "apply", "--format", "json", "-f", stockExample(t, "e2b-nomad.yaml", publisher)).wait()
	}
	cluster.RunJob("default", "orchestrator-0dd", publisher.IP())
	apply().exits(1, "fail publisher-outdated")

	cluster.RunJob("default", "orchestrator-9f3", publisher.IP())
	w.upgrade(publisher, 0)
	apply().exits(3, "unknown publisher-shared-address")
	cluster.StopJob("default", "orchestrator-0dd")
	apply().exits(0, "warn publisher-replaced").says(`"proven": true`).gate(true, 1)
}
