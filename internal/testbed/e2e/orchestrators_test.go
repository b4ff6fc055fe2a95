//go:build orchestrators

package e2e_test

import (
	"fmt"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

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

// startAsPod runs a command as a pod would: as an ordinary user with no kubeconfig, in the namespace
// e2b, with a token and the given folders mounted read-only. mounts is keyed by the path in the pod.
func startAsPod(t *testing.T, cluster *kubetest.Cluster, token string, mounts map[string]string, args ...string) *running {
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	check(t, err)
	server, err := url.Parse(config.Host)
	check(t, err)
	account := t.TempDir()
	project(t, account, map[string]string{"token": token, "namespace": "e2b", "ca.crt": read(t, config.CAFile)})

	steps := []string{"mount -t tmpfs none /var/run", "mount -t tmpfs none /etc"}
	mounts["/var/run/secrets/kubernetes.io/serviceaccount"] = account
	for path, folder := range mounts {
		steps = append(steps, fmt.Sprintf("mkdir -p %[2]q && mount --bind -o ro %[1]q %[2]q", folder, path))
	}
	steps = append(steps, `exec unshare --map-user=65532 --map-group=65532 "$@"`)
	cmd := exec.Command("unshare", append([]string{"--mount", "sh", "-c", strings.Join(steps, " && "), "sh", binary}, args...)...)
	return startCommand(t, variables{"KUBERNETES_SERVICE_HOST": server.Hostname(), "KUBERNETES_SERVICE_PORT": server.Port()}, cmd)
}
