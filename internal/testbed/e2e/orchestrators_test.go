//go:build orchestrators

package e2e_test

import (
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/internal/testbed/nomadtest"
)

func TestRealKubernetesExample(t *testing.T) {
	t.Parallel()
	w, cluster := standalone(t).publishers(newVersion), kubetest.Start(t)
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
	inCluster(t, cluster, w.server.Addr, stockExample(t, "e2b-kubernetes.yaml", current)).exits(1).says(draining.Addr())
	cluster.RemovePod("e2b", "old")
	apply().exits(0).pinned(1).gate(true, 1)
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
	apply().exits(0, "warn publisher-replaced").pinned(1).gate(true, 1)
}

// inCluster runs verify as a pod would: with no kubeconfig, and a service account mounted in its own namespace.
func inCluster(t *testing.T, cluster *kubetest.Cluster, redis, plan string) outcome {
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)
	check(t, err)
	server, err := url.Parse(config.Host)
	check(t, err)
	const mount = `mount -t tmpfs none /var/run && d=/var/run/secrets/kubernetes.io/serviceaccount && mkdir -p $d &&
cp "$CA" $d/ca.crt && printf %s "$TOKEN" > $d/token && exec "$@"`
	cmd := exec.Command("unshare", "-m", "sh", "-c", mount, "sh", binary, "verify", "-f", plan)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CA=" + config.CAFile, "TOKEN=" + config.BearerToken, "REDIS_URL=" + redis,
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
	}
	out, _ := cmd.CombinedOutput()
	return outcome{t: t, code: cmd.ProcessState.ExitCode(), stdout: string(out)}
}
