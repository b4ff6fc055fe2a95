// Package kubetest starts a real kube-apiserver on etcd. It has no nodes and no
// controllers, so a pod's status is whatever the test says.
package kubetest

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/isolated"
)

const adminToken, strangerToken = "kube-admin-token", "kube-stranger-token"

// Cluster is a running API server.
type Cluster struct {
	// Kubeconfig may do anything, and StrangerKubeconfig nothing.
	Kubeconfig, StrangerKubeconfig string

	t      testing.TB
	url    string
	client *http.Client
}

// WriteKubeconfig writes a kubeconfig whose context "test" has the namespace "e2b", and returns its path.
func WriteKubeconfig(t testing.TB, server, caFile, token string) string {
	t.Helper()
	return isolated.WriteFile(t, "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: e2b}}]
`, server, caFile, token))
}

// Start runs etcd and kube-apiserver from PATH until the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	etcd := fmt.Sprint("http://127.0.0.1:", testbed.FreePort())
	isolated.Start(t, "etcd", "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--listen-client-urls", etcd,
		"--advertise-client-urls", etcd, "--listen-peer-urls", "http://127.0.0.1:0")

	ca := certtest.NewCA(t)
	pair, port := ca.Issue(t, "127.0.0.1"), strconv.Itoa(testbed.FreePort())
	tokens := isolated.WriteFile(t, "tokens.csv", adminToken+",admin,1,system:masters\n"+strangerToken+",stranger,2\n")
	server := isolated.Start(t, "kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", pair.CertFile, "--tls-private-key-file", pair.KeyFile, "--token-auth-file", tokens, "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://127.0.0.1", "--service-account-key-file", pair.CertFile, "--service-account-signing-key-file", pair.KeyFile,
		"--service-cluster-ip-range", "127.1.0.0/24", "--disable-admission-plugins", "ServiceAccount")

	c := &Cluster{t: t, url: "https://127.0.0.1:" + port}
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}}}
	t.Cleanup(c.client.CloseIdleConnections)
	c.Kubeconfig, c.StrangerKubeconfig = WriteKubeconfig(t, c.url, ca.CertFile, adminToken), WriteKubeconfig(t, c.url, ca.CertFile, strangerToken)
	server.Await("the API server is ready", func() bool { return c.call(http.MethodGet, "/readyz", "") == nil })
	return c
}

// Pod is a pod that is never ready. Phase defaults to Running.
type Pod struct {
	Namespace, Name      string
	Labels               map[string]string
	Phase, HostIP, PodIP string
	// Terminating deletes the pod with a day's grace.
	Terminating bool
}

// AddNamespace creates a namespace.
func (c *Cluster) AddNamespace(name string) {
	c.t.Helper()
	c.must(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
}

// AddPod creates a pod in an existing namespace, and sets its status.
func (c *Cluster) AddPod(pod Pod) {
	c.t.Helper()
	if pod.Phase == "" {
		pod.Phase = "Running"
	}
	labels, _ := json.Marshal(pod.Labels)
	pods := "/api/v1/namespaces/" + pod.Namespace + "/pods"
	c.must(http.MethodPost, pods, fmt.Sprintf(`{"metadata": {"name": %q, "labels": %s},
		"spec": {"nodeName": "node", "terminationGracePeriodSeconds": 86400, "containers": [{"name": "main", "image": "none"}]}}`, pod.Name, labels))
	c.must(http.MethodPatch, pods+"/"+pod.Name+"/status",
		fmt.Sprintf(`{"status": {"phase": %q, "hostIP": %q, "podIP": %q}}`, pod.Phase, pod.HostIP, pod.PodIP))
	if pod.Terminating {
		c.must(http.MethodDelete, pods+"/"+pod.Name, "")
	}
}

// RemovePod deletes a pod at once.
func (c *Cluster) RemovePod(namespace, name string) {
	c.t.Helper()
	c.must(http.MethodDelete, "/api/v1/namespaces/"+namespace+"/pods/"+name+"?gracePeriodSeconds=0", "")
}

func (c *Cluster) must(method, path, body string) {
	c.t.Helper()
	if err := c.call(method, path, body); err != nil {
		c.t.Fatal(err)
	}
}

func (c *Cluster) call(method, path, body string) error {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return err
}
