//go:build orchestrators

package inventory

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/internal/testbed/nomadtest"
	"example.com/routegate/plans"
)

func TestRealKubernetes(t *testing.T) {
	cluster := kubetest.Start(t)
	labels := map[string]string{"app.kubernetes.io/name": "orchestrator"}
	for _, namespace := range []string{"e2b", "other", "large"} {
		cluster.AddNamespace(namespace)
	}
	for _, pod := range []kubetest.Pod{
		{Name: "a-not-ready", HostIP: "127.0.0.2", PodIP: "127.0.1.2"},
		{Name: "b-terminating", HostIP: "127.0.0.3", PodIP: "127.0.1.3", Terminating: true},
		{Name: "c-pending", Phase: "Pending"},
		{Name: "d-node-lost", Phase: "Unknown", HostIP: "127.0.0.4"},
		{Name: "e-succeeded", Phase: "Succeeded", HostIP: "127.0.0.5"},
		{Name: "f-failed", Phase: "Failed", HostIP: "127.0.0.6"},
		{Name: "g-removed", HostIP: "127.0.0.7"},
	} {
		pod.Namespace, pod.Labels = "e2b", labels
		cluster.AddPod(pod)
	}
	cluster.RemovePod("e2b", "g-removed")
	cluster.AddPod(kubetest.Pod{Namespace: "e2b", Name: "unrelated", HostIP: "127.0.0.8"})
	cluster.AddPod(kubetest.Pod{Namespace: "other", Name: "far", Labels: labels, HostIP: "127.0.0.9"})

	source := func(change func(*plans.Kubernetes)) plans.Source {
		k := &plans.Kubernetes{Kubeconfig: cluster.Kubeconfig, Selector: "app.kubernetes.io/name=orchestrator"}
		change(k)
		return plans.Source{Kubernetes: k}
	}
	const inE2B = "e2b/a-not-ready@127.0.0.2 e2b/b-terminating@127.0.0.3 e2b/c-pending@ e2b/d-node-lost@127.0.0.4"
	expectList(t, source(func(*plans.Kubernetes) {}), nil, inE2B)
	expectList(t, source(func(k *plans.Kubernetes) { k.Namespace = "*" }), nil, inE2B+" other/far@127.0.0.9")
	expectList(t, source(func(k *plans.Kubernetes) { k.PodIP = true }), nil,
		"e2b/a-not-ready@127.0.1.2 e2b/b-terminating@127.0.1.3 e2b/c-pending@ e2b/d-node-lost@")
	expectList(t, source(func(k *plans.Kubernetes) { k.Selector = "app=typo" }), nil, "")
	expectError(t, source(func(k *plans.Kubernetes) { k.Selector = "a b c" }), nil, "HTTP 400")
	expectError(t, source(func(k *plans.Kubernetes) { k.Kubeconfig = cluster.StrangerKubeconfig }), nil, `cannot list resource "pods"`)

	for i := range 520 {
		cluster.AddPod(kubetest.Pod{Namespace: "large", Name: fmt.Sprint("pod-", i), Labels: labels, HostIP: "127.0.0.2"})
	}
	if members, err := list(t, source(func(k *plans.Kubernetes) { k.Namespace = "large" }), nil); len(members) != 520 {
		t.Errorf("%d pods over two pages: %v", len(members), err)
	}
}

func TestRealNomad(t *testing.T) {
	cluster := nomadtest.Start(t, "127.0.0.2", false)
	env := map[string]string{"NOMAD_ADDR": cluster.Addr}
	old := cluster.RunJob("default", "orchestrator-0dd", "127.0.0.2") + "@127.0.0.2"
	next := cluster.RunJob("default", "orchestrator-9f3", "127.0.0.2") + "@127.0.0.2"
	far := cluster.RunJob("other", "orchestrator-9f3", "127.0.0.2") + "@127.0.0.2"
	cluster.RunJob("default", "my-orchestrator", "127.0.0.2")

	expectList(t, allocations(), env, old+" "+next)
	expectList(t, allocations("*"), env, old+" "+next+" "+far)
	expectList(t, allocations("other", "default"), env, old+" "+next+" "+far)
	notAPattern := allocations()
	notAPattern.Nomad.JobPrefix = `orchestrato."(`
	expectList(t, notAPattern, env, "")
	expectError(t, allocations("default", "typo"), env, "namespace typo")

	cluster.StopJob("default", "orchestrator-0dd")
	expectList(t, allocations(), env, next)

	node, powerOff := cluster.AddNode("127.0.0.3")
	stranded := cluster.RunJob("default", "orchestrator-57a", "127.0.0.3") + "@127.0.0.3"
	powerOff()
	if _, err := cluster.Client.Nodes().UpdateDrain(node, &api.DrainSpec{Deadline: -1}, false, nil); err != nil {
		t.Fatal(err)
	}
	expectList(t, allocations(), env, next+" "+stranded)
	cluster.AwaitStatus("default", "orchestrator-57a", api.AllocClientStatusLost)
	expectList(t, allocations(), env, next+" "+stranded)
}

func TestRealNomadACLs(t *testing.T) {
	cluster := nomadtest.Start(t, "127.0.0.2", true)
	near := cluster.RunJob("default", "orchestrator-9f3", "127.0.0.2") + "@127.0.0.2"
	far := cluster.RunJob("other", "orchestrator-0dd", "127.0.0.2") + "@127.0.0.2"
	as := func(token string) map[string]string {
		return map[string]string{"NOMAD_ADDR": cluster.Addr, "NOMAD_TOKEN": token}
	}
	const nodes, jobs = `node { policy = "read" }` + "\n", `namespace "default" { capabilities = ["read-job"] }` + "\n"
	least := as(cluster.NewToken("least", nodes+jobs))

	expectList(t, allocations("*"), as(cluster.Token), near+" "+far)
	expectList(t, allocations(), least, near)
	expectError(t, allocations("*"), least, "management token")
	expectError(t, allocations("default", "other"), least, "Permission denied")
	expectError(t, allocations("default", "other"),
		as(cluster.NewToken("lister", nodes+jobs+`namespace "other" { capabilities = ["list-jobs"] }`)), "Permission denied")
	expectError(t, allocations(), as(cluster.NewToken("no-nodes", jobs)), "listing nodes")
	expectError(t, allocations(), as(""), "Permission denied")
	expectError(t, allocations("*"), as(""), "token")
}
