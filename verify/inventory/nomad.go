package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
	"example.com/routegate/plans/connect"
)

type nomad struct {
	client     *api.Client
	namespaces []string
	jobPrefix  string
	// loginWithheld is set if the environment's login was left out, because it is meant for TLS.
	loginWithheld bool
}

func newNomad(plan plans.Nomad, getenv func(string) string) (Source, error) {
	token, err := connect.ReadSecret(plan.Token, getenv)
	if err != nil {
		return Source{}, fmt.Errorf("nomad: %w", err)
	}
	dropsTLS := hasScheme(plan.Address, "http") && hasScheme(getenv("NOMAD_ADDR"), "https")
	if !dropsTLS {
		token = cmp.Or(token, secret.Clean(strings.TrimSpace(getenv("NOMAD_TOKEN"))))
	}
	tlsConfig, err := nomadTLS(getenv)
	if err != nil {
		return Source{}, fmt.Errorf("nomad: %w", err)
	}
	config := &api.Config{
		Address:   cmp.Or(plan.Address, getenv("NOMAD_ADDR"), "http://127.0.0.1:4646"),
		Region:    cmp.Or(plan.Region, getenv("NOMAD_REGION")),
		SecretID:  string(token),
		TLSConfig: tlsConfig,
	}
	user, password, _ := strings.Cut(getenv("NOMAD_HTTP_AUTH"), ":")
	if user != "" && !dropsTLS {
		config.HttpAuth = &api.HttpBasicAuth{Username: user, Password: password}
	}
	// The client's own complaint would quote the address, password and all.
	if u, err := url.Parse(config.Address); err != nil || u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "unix" {
		return Source{}, errors.New("nomad: the address is not a URL: write it as https://host:4646, in the plan or in NOMAD_ADDR")
	}
	client, err := api.NewClient(config)
	if err != nil {
		return Source{}, fmt.Errorf("nomad: %w", err)
	}
	if len(plan.Namespaces) == 0 {
		plan.Namespaces = []string{cmp.Or(getenv("NOMAD_NAMESPACE"), api.DefaultNamespace)}
	}
	return Source{
		Name:    "nomad " + strings.Join(plan.Namespaces, ",") + "/" + plan.JobPrefix,
		Secrets: []secret.Value{token, secret.Value(password)},
		lister:  nomad{client, plan.Namespaces, plan.JobPrefix, dropsTLS},
	}, nil
}

func hasScheme(address, scheme string) bool {
	return strings.HasPrefix(strings.ToLower(address), scheme+"://")
}

// nomadTLS reads the certificates itself, so that they are decoded as the plan's are.
func nomadTLS(getenv func(string) string) (*api.TLSConfig, error) {
	insecure, _ := strconv.ParseBool(getenv("NOMAD_SKIP_VERIFY"))
	config := &api.TLSConfig{CAPath: getenv("NOMAD_CAPATH"), TLSServerName: getenv("NOMAD_TLS_SERVER_NAME"), Insecure: insecure}
	for variable, pem := range map[string]*[]byte{
		"NOMAD_CACERT": &config.CACertPEM, "NOMAD_CLIENT_CERT": &config.ClientCertPEM, "NOMAD_CLIENT_KEY": &config.ClientKeyPEM,
	} {
		if getenv(variable) == "" {
			continue
		}
		var err error
		*pem, err = connect.ReadPEM(getenv(variable))
		if err == nil && len(*pem) == 0 {
			err = errors.New("it is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the file that %s names: %w", variable, err)
		}
	}
	return config, nil
}

func (n nomad) list(ctx context.Context, _ []secret.Value) ([]Member, error) {
	var allocations []*api.AllocationListStub
	for _, namespace := range n.namespaces {
		found, err := n.allocations(ctx, namespace)
		if err != nil && n.loginWithheld {
			err = fmt.Errorf("%w (the login for the https NOMAD_ADDR is not sent to an http address: name a token with token_env)", err)
		}
		if err != nil {
			return nil, fmt.Errorf("namespace %s: %w", namespace, err)
		}
		allocations = append(allocations, found...)
	}
	// Nodes come second, so that none is too new for the list.
	hosts := map[string]string{}
	err := eachPage(ctx, api.QueryOptions{}, n.client.Nodes().List, func(node *api.NodeListStub) error {
		hosts[node.ID] = node.Address
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	members := make([]Member, len(allocations))
	for i, allocation := range allocations {
		members[i] = workloadAt(allocation.ID, hosts[allocation.NodeID])
	}
	return members, nil
}

// allocations lists those that the node has not reported ended. What the
// scheduler wants says nothing, and a lost or unknown one may well be running.
func (n nomad) allocations(ctx context.Context, namespace string) ([]*api.AllocationListStub, error) {
	if err := n.seesAllOf(ctx, namespace); err != nil {
		return nil, err
	}
	query := api.QueryOptions{
		Namespace: namespace,
		Filter:    "JobID matches `^" + regexp.QuoteMeta(n.jobPrefix) + "`",
		Params:    map[string]string{"task_states": "false"},
	}
	var found []*api.AllocationListStub
	err := eachPage(ctx, query, n.client.Allocations().List, func(a *api.AllocationListStub) error {
		ended := a.ClientStatus == api.AllocClientStatusComplete || a.ClientStatus == api.AllocClientStatusFailed
		if !ended && strings.HasPrefix(a.JobID, n.jobPrefix) {
			found = append(found, a)
		}
		if len(found) > hostlist.MaxAddrs {
			return errTooMany
		}
		return nil
	})
	return found, err
}

// seesAllOf guards against the lists that Nomad shortens without saying so:
// that of a misspelt namespace, and that of "*" under a token with limits.
func (n nomad) seesAllOf(ctx context.Context, namespace string) error {
	query := new(api.QueryOptions).WithContext(ctx)
	if namespace != api.AllNamespacesNamespace {
		_, _, err := n.client.Namespaces().Info(namespace, query)
		return err
	}
	token, _, err := n.client.ACLTokens().Self(query)
	switch {
	case err != nil && strings.Contains(err.Error(), "ACL support disabled"):
		return nil
	case err != nil:
		return fmt.Errorf("checking what the token may see: %w", err)
	case token != nil && (token.Type == "management" || token.AccessorID == "acls-disabled"):
		return nil
	}
	return errors.New("only a management token is sure to see every namespace: name the namespaces in the plan")
}

// eachPage asks for the whole list at once: before 1.10, Nomad's pages of allocations
// can repeat for ever. It goes on to another page only if the server says that there is one.
func eachPage[T any](ctx context.Context, query api.QueryOptions, list func(*api.QueryOptions) ([]*T, *api.QueryMeta, error), visit func(*T) error) error {
	tokens := map[string]bool{}
	for {
		items, meta, err := list(query.WithContext(ctx))
		if err != nil {
			return err
		}
		for _, item := range items {
			if item == nil {
				return errors.New("the server's list has a null entry")
			}
			if err := visit(item); err != nil {
				return err
			}
		}
		if query.NextToken = meta.NextToken; query.NextToken == "" {
			return nil
		}
		if tokens[query.NextToken] {
			return errPagesRepeat
		}
		tokens[query.NextToken] = true
	}
}
