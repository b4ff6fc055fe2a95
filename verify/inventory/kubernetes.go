package inventory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig with auth-provider: oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

const maxPodPageBytes = 256 << 20

type kubernetes struct {
	plans.Kubernetes
	client *http.Client
	pods   url.URL
}

func newKubernetes(plan plans.Kubernetes, getenv func(string) string) (Source, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: plan.Kubeconfig, Precedence: filepath.SplitList(getenv("KUBECONFIG"))}
	if home := getenv("HOME"); len(rules.Precedence) == 0 && home != "" {
		rules.Precedence = []string{filepath.Join(home, ".kube", "config")}
	}
	// With no kubeconfig, this loader turns to the pod's own service account.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: plan.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("no kubeconfig names a cluster, and this is not a pod: set kubeconfig and context in the plan, or KUBECONFIG")
	}
	if err != nil {
		return Source{}, fmt.Errorf("kubernetes: %w", err)
	}
	if plan.Namespace == "" {
		if plan.Namespace, _, err = loader.Namespace(); err != nil {
			return Source{}, fmt.Errorf("kubernetes: %w", err)
		}
	}
	config.UserAgent = "routegate"
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return Source{}, fmt.Errorf("kubernetes: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return Source{}, errors.New("kubernetes: the cluster's server is not a URL: correct it in the kubeconfig")
	}
	pods := server.JoinPath("api/v1/namespaces", url.PathEscape(plan.Namespace), "pods")
	if plan.Namespace == "*" {
		pods = server.JoinPath("api/v1/pods")
	}
	return Source{
		Name:    "kubernetes " + plan.Namespace + "/" + plan.Selector,
		Secrets: secretsOf(config),
		lister:  kubernetes{plan, client, *pods},
	}, nil
}

func secretsOf(config *rest.Config) []secret.Value {
	secrets := []secret.Value{secret.Value(config.BearerToken), secret.Value(config.Password)}
	if config.AuthProvider != nil {
		for _, key := range []string{"id-token", "refresh-token", "client-secret"} {
			secrets = append(secrets, secret.Value(config.AuthProvider.Config[key]))
		}
	}
	return secrets
}

// podPage is a PodList, or the Status that the server sends in its place.
type podPage struct {
	Kind     string
	Message  string
	Metadata struct{ Continue string }
	Items    []struct {
		Metadata struct{ Namespace, Name string }
		Status   struct {
			Phase, HostIP, PodIP string
			HostIPs, PodIPs      []listedIP
		}
	}
}

type listedIP struct{ IP string }

// otherIPs returns those of the listed addresses that are not the host.
func otherIPs(listed []listedIP, host string) []netip.Addr {
	var others []netip.Addr
	for _, entry := range listed {
		ip, err := netip.ParseAddr(entry.IP)
		if err == nil && ip.Unmap().String() != host {
			others = append(others, ip.Unmap())
		}
	}
	return others
}

func (k kubernetes) list(ctx context.Context, _ []secret.Value) ([]Member, error) {
	var members []Member
	tokens := map[string]bool{}
	for next := ""; ; {
		page, err := k.page(ctx, next)
		if err != nil {
			return nil, err
		}
		for _, pod := range page.Items {
			// Readiness and deletion say nothing: a terminating pod drains for hours.
			if pod.Status.Phase == "Succeeded" || pod.Status.Phase == "Failed" {
				continue
			}
			ip, all := pod.Status.HostIP, pod.Status.HostIPs
			if k.PodIP {
				ip, all = pod.Status.PodIP, pod.Status.PodIPs
			}
			member := workloadAt(pod.Metadata.Namespace+"/"+pod.Metadata.Name, ip)
			member.OtherIPs = otherIPs(all, member.Addr.Host)
			members = append(members, member)
		}
		if len(members) > hostlist.MaxAddrs {
			return nil, errTooMany
		}
		if next = page.Metadata.Continue; next == "" {
			return members, nil
		}
		if tokens[next] {
			return nil, errPagesRepeat
		}
		tokens[next] = true
	}
}

func (k kubernetes) page(ctx context.Context, next string) (podPage, error) {
	k.pods.RawQuery = url.Values{"labelSelector": {k.Selector}, "limit": {"500"}, "continue": {next}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.pods.String(), nil)
	if err != nil {
		return podPage{}, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := k.client.Do(request)
	if err != nil {
		return podPage{}, err
	}
	defer response.Body.Close()

	var page podPage
	err = json.NewDecoder(io.LimitReader(response.Body, maxPodPageBytes)).Decode(&page)
	switch {
	case response.StatusCode != http.StatusOK:
		return podPage{}, fmt.Errorf("HTTP %d: %s", response.StatusCode, cmp.Or(page.Message, http.StatusText(response.StatusCode)))
	case err != nil:
		return podPage{}, fmt.Errorf("reading the list of pods: %w", err)
	case page.Kind != "PodList":
		return podPage{}, errors.New("the server's reply is not a list of pods")
	}
	return page, nil
}
