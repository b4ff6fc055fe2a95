//go:build orchestrators

package e2e_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/nomadtest"
	"example.com/routegate/internal/testbed/stockscripts"
)

func TestRealNomadJob(t *testing.T) {
	t.Parallel()
	const name = "routegate-watch"
	w := standalone(t).withFixedPublisher(newVersion).as("apply")
	publisher := w.fleet[0]
	cluster := nomadtest.Start(t, publisher.IP(), true)
	cluster.RunJob("default", "orchestrator-9f3", publisher.IP())
	client := cluster.Client

	_, err := client.ACLPolicies().Upsert(&api.ACLPolicy{
		Name: name, Rules: read(t, "../../../docs/deploy/nomad-policy.hcl"), JobACL: &api.JobACL{Namespace: "default", JobID: name},
	}, nil)
	check(t, err)
	pin := "scripts: [{contract: lifecycle-delete, go_source: {file: catalog_redis.go, name: deleteIfSameOwner}, sha1: " + scriptWithFix.SHA1() + "}]\n"
	storePlan := func(minVersion string) {
		plan := fmt.Sprintf("version: 1\n%spublishers: {min_version: %s, probe: {type: grpc, port: %d}, inventory: [nomad: {job_prefix: orchestrator}]}\n",
			pin, minVersion, publisher.Port())
		items := api.VariableItems{"plan": plan, "source": stockscripts.Newest().GoFile(), "redis_password": password}
		_, _, err := client.Variables().Update(&api.Variable{Path: "nomad/jobs/" + name, Items: items}, nil)
		check(t, err)
	}
	storePlan(newVersion)

	job, err := client.Jobs().ParseHCLOpts(&api.JobsParseRequest{
		JobHCL: read(t, "../../../docs/deploy/nomad.hcl"),
		// The exec driver needs root on the host.
		Variables: fmt.Sprintf("driver = \"raw_exec\"\nbinary = %q\nnomad_addr = %q\nredis_url = %q\n", binary, cluster.Addr, "redis://routegate-apply@"+w.server.Addr),
	})
	check(t, err)
	_, _, err = client.Jobs().Register(job, nil)
	check(t, err)
	id := cluster.AwaitStatus("default", name, api.AllocClientStatusRunning)
	allocation := func() *api.Allocation {
		a, _, err := client.Allocations().Info(id, nil)
		check(t, err)
		return a
	}
	port := allocation().AllocatedResources.Shared.Ports[0]
	awaitVerdict := func(verdict string) {
		t.Helper()
		gauge := regexp.MustCompile(`verdict="` + verdict + `"\} 1`)
		testbed.Eventually(t, "the verdict "+verdict, func() bool { return gauge.MatchString(scrape(fmt.Sprint(port.HostIP, ":", port.Value))) })
	}
	awaitVerdict("pass")
	testbed.Eventually(t, "the job to be healthy", func() bool {
		status := allocation().DeploymentStatus
		return status != nil && status.Healthy != nil && *status.Healthy
	})

	storePlan("0.18.0")
	awaitVerdict("fail")
	testbed.Eventually(t, "SIGHUP", func() bool {
		return slices.ContainsFunc(allocation().TaskStates["watch"].Events, func(e *api.TaskEvent) bool { return e.Type == api.TaskSignaling })
	})

	cluster.StopJob("default", name)
	task := allocation().TaskStates["watch"]
	var story strings.Builder
	for _, event := range task.Events {
		fmt.Fprintf(&story, "%s: %s\n", event.Type, event.DisplayMessage)
	}
	if task.Restarts != 0 || !strings.Contains(story.String(), "Terminated: Exit Code: 0\n") {
		t.Errorf("want exit 0 and no restart:\n%s", &story)
	}
}
