package kubetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"example.com/routegate/internal/testbed/expect"
)

// AddRestrictedNamespace creates a namespace that admits only pods which meet the "restricted" Pod Security Standard.
func (c *Cluster) AddRestrictedNamespace(name string) {
	c.t.Helper()
	c.post(adminToken, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, name))
}

// Create stores one YAML document in a namespace. An unknown or repeated field fails the test.
func (c *Cluster) Create(namespace, document string) {
	c.t.Helper()
	var object struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
	}
	expect.NoError(c.t, yaml.Unmarshal([]byte(document), &object))
	root := "/api/"
	if strings.Contains(object.APIVersion, "/") {
		root = "/apis/"
	}
	c.post(adminToken, root+object.APIVersion+"/namespaces/"+namespace+"/"+strings.ToLower(object.Kind)+"s?fieldValidation=Strict", document)
}

// Token issues a token for a service account, as the kubelet would for its pod.
func (c *Cluster) Token(namespace, account string) string {
	c.t.Helper()
	var issued struct{ Status struct{ Token string } }
	expect.NoError(c.t, json.Unmarshal(c.post(adminToken, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+account+"/token", "{}"), &issued))
	return issued.Status.Token
}

// Grants lists what a token may do in a namespace, such as "list pods", beyond what a stranger may.
func (c *Cluster) Grants(namespace, token string) []string {
	c.t.Helper()
	everyones := c.rules(namespace, strangerToken)
	return slices.DeleteFunc(c.rules(namespace, token), func(rule string) bool { return slices.Contains(everyones, rule) })
}

func (c *Cluster) rules(namespace, token string) []string {
	c.t.Helper()
	var review struct {
		Status struct {
			ResourceRules []struct{ Verbs, Resources []string }
		}
	}
	reply := c.post(token, "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", fmt.Sprintf(`{"spec": {"namespace": %q}}`, namespace))
	expect.NoError(c.t, json.Unmarshal(reply, &review))
	var rules []string
	for _, rule := range review.Status.ResourceRules {
		rules = append(rules, strings.Join(rule.Verbs, ",")+" "+strings.Join(rule.Resources, ","))
	}
	return rules
}

// post sends YAML, or JSON, with a token. It returns the reply, which must be a success.
func (c *Cluster) post(token, path, body string) []byte {
	c.t.Helper()
	request, err := http.NewRequest(http.MethodPost, c.url+path, strings.NewReader(body))
	expect.NoError(c.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/yaml"}}
	response, err := c.client.Do(request)
	expect.NoError(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	expect.NoError(c.t, err)
	if response.StatusCode != http.StatusCreated {
		c.t.Fatalf("POST %s: %s: %s", path, response.Status, bytes.TrimSpace(reply))
	}
	return reply
}
