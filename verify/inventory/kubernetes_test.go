package inventory

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/certtest"
	"example.com/routegate/internal/testbed/isolated"
	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/plans"
)

// serveTLS returns a server's URL and the file of the CA behind its certificate.
func serveTLS(t *testing.T, handler http.HandlerFunc) (url, caFile string) {
	ca := certtest.NewCA(t)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "127.0.0.1").TLS}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, ca.CertFile
}

// apiServer serves a first page, and leaves the second to the test.
func apiServer(t *testing.T, code int, secondPage string) (kubeconfig string) {
	url, caFile := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/api/v1/namespaces/e2b/pods" || r.FormValue("labelSelector") != "app in (a,b)" || r.Header.Get("Authorization") != "Bearer token":
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		case r.FormValue("continue") == "":
			fmt.Fprint(w, `{"kind": "PodList", "metadata": {"continue": "a+b="}, "items": [
				{"metadata": {"namespace": "e2b", "name": "old", "deletionTimestamp": "2027-01-01T00:00:00Z"}, "status": {"phase": "Running", "hostIP": "127.0.0.2", "podIP": "::1"}},
				{"metadata": {"namespace": "e2b", "name": "done"}, "status": {"phase": "Succeeded", "hostIP": "127.0.0.3"}}]}`)
		case r.FormValue("continue") == "a+b=":
			w.WriteHeader(code)
			fmt.Fprint(w, secondPage)
		}
	})
	return kubetest.WriteKubeconfig(t, url, caFile, "token")
}

func pods(kubeconfig string) plans.Source {
	return plans.Source{Kubernetes: &plans.Kubernetes{Kubeconfig: kubeconfig, Selector: "app in (a,b)"}}
}

const lastPage = `{"kind": "PodList", "items": [{"metadata": {"namespace": "e2b", "name": "new"}, "status": {"phase": "Pending"}}]}`

func TestKubernetesWithAnOIDCProvider(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":99999999999}`)) + ".c2ln"
	url, caFile := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+token {
			fmt.Fprint(w, lastPage)
		}
	})
	text := fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %[1]q, certificate-authority: %[2]q}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, client-id: routegate, id-token: %[3]q}}}}]
`, url, caFile, token)
	expectList(t, pods(isolated.WriteFile(t, "config", text)), nil, "e2b/new@")
}

func TestKubernetesPages(t *testing.T) {
	config := apiServer(t, http.StatusOK, lastPage)
	const want = "e2b/old@127.0.0.2 e2b/new@"
	expectList(t, pods(config), nil, want)
	expectList(t, pods(""), map[string]string{"KUBECONFIG": filepath.Join(t.TempDir(), "absent") + ":" + config}, want)

	byPodIP := pods(config)
	byPodIP.Kubernetes.PodIP, byPodIP.Kubernetes.Context = true, "test"
	expectList(t, byPodIP, nil, "e2b/old@::1 e2b/new@")

	home := t.TempDir()
	if err := os.CopyFS(filepath.Join(home, ".kube"), os.DirFS(filepath.Dir(config))); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(home, ".kube", "kubeconfig"), filepath.Join(home, ".kube", "config")); err != nil {
		t.Fatal(err)
	}
	expectList(t, pods(""), map[string]string{"HOME": home}, want)
}

func TestAKubernetesListThatBreaksOffIsAnError(t *testing.T) {
	expectError(t, pods(apiServer(t, http.StatusGone, `{"kind": "Status", "message": "the continue token is too old"}`)), nil, "HTTP 410: the continue token")
	expectError(t, pods(apiServer(t, http.StatusBadGateway, "<html>")), nil, "HTTP 502")
	expectError(t, pods(apiServer(t, http.StatusOK, lastPage[:40])), nil, "unexpected EOF")
	expectError(t, pods(apiServer(t, http.StatusOK, "{}")), nil, "not a list of pods")
}

func TestABadKubeconfigIsAUsageError(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	wrongContext := pods(kubetest.WriteKubeconfig(t, "https://127.0.0.1:1", "", ""))
	wrongContext.Kubernetes.Context = "typo"
	for want, plan := range map[string]plans.Source{
		"typo": wrongContext, "no such file": pods(filepath.Join(t.TempDir(), "absent")), "set kubeconfig": pods(""),
	} {
		if _, err := open(plan, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPodWithBothAddressFamilies(t *testing.T) {
	source := pods(apiServer(t, http.StatusOK, `{"kind": "PodList", "items": [{"status": {
		"hostIP": "127.0.0.4", "hostIPs": [{"ip": "127.0.0.4"}, {"ip": "::1"}], "podIP": "::1", "podIPs": [{"ip": "::1"}, {"ip": "127.0.0.5"}]}}]}`))
	for podIP, want := range map[bool]string{false: "[::1]", true: "[127.0.0.5]"} {
		source.Kubernetes.PodIP = podIP
		members, err := list(t, source, nil)
		if err != nil || len(members) != 2 || members[0].OtherIPs != nil || fmt.Sprint(members[1].OtherIPs) != want {
			t.Errorf("got %v, %v; want %s", members, err, want)
		}
	}
}

func TestPodPagesThatRepeatAreAnError(t *testing.T) {
	expectError(t, pods(apiServer(t, http.StatusOK, `{"kind": "PodList", "metadata": {"continue": "a+b="}}`)), nil, "pages repeat")
}
