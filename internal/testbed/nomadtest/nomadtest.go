// Package nomadtest starts real Nomad agents, with the update check, Consul
// joining and every cloud fingerprinter off.
package nomadtest

import (
	"fmt"
	"testing"

	"github.com/hashicorp/nomad/api"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/isolated"
)

const agentConfig = `
name = %[1]q
bind_addr = %[1]q
advertise {
  http = %[1]q
  rpc = %[1]q
  serf = %[1]q
}
ports {
  http = %[2]d
  rpc = %[3]d
  serf = %[4]d
}
disable_update_check = true
acl { enabled = %[5]t }
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  min_heartbeat_ttl = "2s"
  heartbeat_grace = "8s"
}
client {
  network_interface = "lo"
  cpu_total_compute = 10000
  options = {
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
`

// Cluster is a development agent, which is the server and the first node.
type Cluster struct {
	// Addr is the value for NOMAD_ADDR, and Token a management token if ACLs are on.
	Addr, Token string
	// Client may do anything.
	Client *api.Client

	t     testing.TB
	agent *isolated.Process
	acls  bool
	rpc   string
}

// Start runs `nomad agent -dev` from PATH until the test ends. Its node's address is ip.
func Start(t testing.TB, ip string, acls bool) *Cluster {
	t.Helper()
	port := testbed.FreePort()
	c := &Cluster{Addr: fmt.Sprintf("http://%s:%d", ip, port), t: t, acls: acls, rpc: fmt.Sprint(ip, ":", port+10000)}
	c.agent = c.startAgent(ip, port, "-dev")

	var err error
	c.Client, err = api.NewClient(&api.Config{Address: c.Addr})
	expect.NoError(c.t, err)
	t.Cleanup(c.Client.Close)
	if acls {
		c.agent.Await("ACLs are set up", func() bool {
			token, _, err := c.Client.ACLTokens().Bootstrap(nil)
			if err == nil {
				c.Token = token.SecretID
			}
			return err == nil
		})
		c.Client.SetSecretID(c.Token)
	}
	c.awaitNode(c.agent, ip)
	return c
}

// AddNode starts another client agent. It returns the node's ID, and a function that cuts its power.
func (c *Cluster) AddNode(ip string) (id string, kill func()) {
	c.t.Helper()
	agent := c.startAgent(ip, testbed.FreePort(), "-client", "-servers", c.rpc, "-data-dir", c.t.TempDir())
	return c.awaitNode(agent, ip), agent.Kill
}

// startAgent runs Nomad as an ordinary user, since as root it changes cgroups and
// file owners, and in a PID namespace, so that its tasks end with it.
func (c *Cluster) startAgent(ip string, port int, flags ...string) *isolated.Process {
	c.t.Helper()
	config := isolated.WriteFile(c.t, "agent.hcl", fmt.Sprintf(agentConfig, ip, port, port+10000, testbed.FreePort(), c.acls))
	return isolated.Start(c.t, "unshare", append([]string{
		"--map-user=1000", "--map-group=1000", "--pid", "--mount-proc", "--kill-child", "nomad", "agent", "-config", config,
	}, flags...)...)
}

func (c *Cluster) awaitNode(agent *isolated.Process, ip string) (id string) {
	c.t.Helper()
	agent.Await("the node is ready", func() bool {
		nodes, _, _ := c.Client.Nodes().List(nil)
		for _, node := range nodes {
			if node.Address == ip && node.Status == api.NodeStatusReady {
				id = node.ID
			}
		}
		return id != ""
	})
	return id
}

// RunJob registers a system job that sleeps on the node at ip, waits until it
// runs, and returns its allocation's ID. The namespace is created if need be.
func (c *Cluster) RunJob(namespace, id, ip string) string {
	c.t.Helper()
	_, err := c.Client.Namespaces().Register(&api.Namespace{Name: namespace}, nil)
	expect.NoError(c.t, err)
	task := api.NewTask("main", "raw_exec").SetConfig("command", "sleep").SetConfig("args", []string{"600"})
	task.Require(&api.Resources{CPU: new(10), MemoryMB: new(32)})
	job := api.NewSystemJob(id, id, "global", 50).AddTaskGroup(api.NewTaskGroup("main", 1).AddTask(task))
	job.Constrain(api.NewConstraint("${node.unique.name}", "=", ip)).Namespace = &namespace
	_, _, err = c.Client.Jobs().Register(job, nil)
	expect.NoError(c.t, err)
	return c.AwaitStatus(namespace, id, api.AllocClientStatusRunning)
}

// StopJob stops a job, which stays registered, and waits until its allocation is complete.
func (c *Cluster) StopJob(namespace, id string) {
	c.t.Helper()
	_, _, err := c.Client.Jobs().Deregister(id, false, &api.WriteOptions{Namespace: namespace})
	expect.NoError(c.t, err)
	c.AwaitStatus(namespace, id, api.AllocClientStatusComplete)
}

// AwaitStatus waits for an allocation of a job with a client status, and returns its ID.
func (c *Cluster) AwaitStatus(namespace, job, status string) (id string) {
	c.t.Helper()
	c.agent.Await(job+" is "+status, func() bool {
		allocations, _, _ := c.Client.Jobs().Allocations(job, true, &api.QueryOptions{Namespace: namespace})
		for _, a := range allocations {
			if a.ClientStatus == status {
				id = a.ID
			}
		}
		return id != ""
	})
	return id
}

// NewToken makes a client token with one policy, written in HCL.
func (c *Cluster) NewToken(name, rules string) string {
	c.t.Helper()
	_, err := c.Client.ACLPolicies().Upsert(&api.ACLPolicy{Name: name, Rules: rules}, nil)
	expect.NoError(c.t, err)
	token, _, err := c.Client.ACLTokens().Create(&api.ACLToken{Type: "client", Policies: []string{name}}, nil)
	expect.NoError(c.t, err)
	return token.SecretID
}
