//go:build orchestrators

package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gopkg.in/yaml.v3"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/internal/testbed/stockscripts"
)

// manifestObject has the fields of a manifest's objects that a kubelet would act on.
type manifestObject struct {
	Kind       string
	Metadata   struct{ Name string }
	Data       map[string]string
	StringData map[string]string `yaml:"stringData"`
	Spec       struct {
		Template struct{ Spec yaml.Node }
	}
}

type podProbe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type podSpec struct {
	Account    string `yaml:"serviceAccountName"`
	Containers []struct {
		Args  []string
		Ports []struct {
			Name   string
			Number int `yaml:"containerPort"`
		}
		Liveness  podProbe `yaml:"livenessProbe"`
		Readiness podProbe `yaml:"readinessProbe"`
		Mounts    []struct {
			Name    string
			Path    string `yaml:"mountPath"`
			SubPath string `yaml:"subPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		ConfigMap struct{ Name string } `yaml:"configMap"`
		Secret    struct {
			Name string `yaml:"secretName"`
		}
	}
}

// project fills a volume as the kubelet does: each file is a link through ..data, which is swapped in one step.
func project(t *testing.T, volume string, files map[string]string) {
	version, err := os.MkdirTemp(volume, "..version")
	check(t, err)
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(version, name), []byte(text), 0o600))
		err := os.Symlink("..data/"+name, filepath.Join(volume, name))
		if !os.IsExist(err) {
			check(t, err)
		}
	}
	check(t, os.Symlink(filepath.Base(version), filepath.Join(volume, "..new")))
	check(t, os.Rename(filepath.Join(volume, "..new"), filepath.Join(volume, "..data")))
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

func TestRealKubernetesManifest(t *testing.T) {
	t.Parallel()
	w, cluster := standalone(t).as("apply"), kubetest.Start(t)
	// The manifest's ports are free, since the tests have a network namespace of their own.
	publisher := w.unlisted("127.0.2.1:5008", newVersion)
	w.own(publisher, 2, 0)
	cluster.AddNamespace("e2b")
	cluster.AddPod(kubetest.Pod{Namespace: "e2b", Name: "a", Labels: map[string]string{"app.kubernetes.io/name": "orchestrator"}, HostIP: publisher.IP()})

	manifest := strings.NewReplacer("FILL_IN_REDIS", w.server.Addr, "FILL_IN_VERSION", newVersion, "FILL_IN_PASSWORD", password, "FILL_IN_IMAGE", "routegate",
		"FILL_IN_SHA1", scriptWithFix.SHA1(), "FILL_IN_SOURCE", strconv.Quote(stockscripts.Newest().GoFile())).
		Replace(read(t, "../../../docs/deploy/kubernetes.yaml"))
	objects := map[string]manifestObject{}
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		cluster.Create("e2b", document)
		var object manifestObject
		check(t, yaml.Unmarshal([]byte(document), &object))
		objects[object.Kind+"/"+object.Metadata.Name] = object
	}
	template := objects["Deployment/routegate-watch"].Spec.Template.Spec
	var pod podSpec
	check(t, template.Decode(&pod))
	container := pod.Containers[0]

	asPod, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]string{"name": "watch"}, "spec": &template})
	check(t, err)
	cluster.AddRestrictedNamespace("strict")
	cluster.Create("strict", string(asPod))

	token := cluster.Token("e2b", pod.Account)
	testbed.Eventually(t, "the role to be bound", func() bool { return slices.Contains(cluster.Grants("e2b", token), "list pods") })
	here, elsewhere := cluster.Grants("e2b", token), cluster.Grants("strict", token)
	if len(here) != 1 || len(elsewhere) != 0 {
		t.Errorf("the account may %q in its namespace, and %q in another", here, elsewhere)
	}

	contents := map[string]map[string]string{}
	for _, volume := range pod.Volumes {
		contents[volume.Name] = objects["ConfigMap/"+volume.ConfigMap.Name].Data
		if volume.Secret.Name != "" {
			contents[volume.Name] = objects["Secret/"+volume.Secret.Name].StringData
		}
	}
	folders, mounts := map[string]string{}, map[string]string{}
	for _, mount := range container.Mounts {
		if mount.SubPath != "" {
			t.Errorf("%s has a subPath, so it would never be updated", mount.Path)
		}
		folders[mount.Name] = t.TempDir()
		mounts[mount.Path] = folders[mount.Name]
		project(t, folders[mount.Name], contents[mount.Name])
	}
	watch := startAsPod(t, cluster, token, mounts, container.Args...)
	watch.await("PASS")

	ports := map[string]string{}
	for _, port := range container.Ports {
		ports[port.Name] = fmt.Sprint("127.0.0.1:", port.Number)
	}
	for _, probe := range []podProbe{container.Liveness, container.Readiness} {
		reply, err := http.Get("http://" + ports[probe.HTTPGet.Port] + probe.HTTPGet.Path)
		check(t, err)
		check(t, reply.Body.Close())
		if reply.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", probe.HTTPGet.Path, reply.Status)
		}
	}

	contents["plan"]["routegate.yaml"] = strings.Replace(contents["plan"]["routegate.yaml"], newVersion, "0.18.0", 1)
	project(t, folders["plan"], contents["plan"])
	watch.await("below 0.18.0")
	check(t, watch.process.Signal(syscall.SIGTERM))
	watch.wait().exits(0)
}
