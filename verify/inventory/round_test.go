package inventory_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/expect"
	"example.com/routegate/internal/testbed/gatetest"
	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/plans"
	"example.com/routegate/verify"
)

func TestAPodsConnectionsFromEitherFamilyAreItsOwn(t *testing.T) {
	publisher, err := simfleet.Start("127.0.0.1:0", simfleet.Info{Instance: "a", Version: "0.17.0"})
	expect.NoError(t, err)
	defer publisher.Stop()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"kind": "PodList", "items": [{"status": {"hostIP": "127.0.0.1", "hostIPs": [{"ip": "127.0.0.1"}, {"ip": "::1"}]}}]}`)
	}))
	defer api.Close()
	plan := &plans.Plan{Records: plans.Records{Prefix: "r:"}, Publishers: plans.Publishers{
		MinVersion: "0.17.0", AtLeast: 1, FindByConnection: true,
		Probe:     plans.Probe{Type: plans.ProbeGRPC, Port: publisher.Port(), Timeout: gatetest.Patient},
		Inventory: []plans.Source{{Kubernetes: &plans.Kubernetes{Kubeconfig: kubetest.WriteKubeconfig(t, api.URL, "", ""), Selector: "a"}}},
	}}
	verifier, err := verify.New(plan, verify.Options{Getenv: func(string) string { return "" }})
	expect.NoError(t, err)

	for _, from := range []string{"127.0.0.1", "::1"} {
		roster := verifier.Round(t.Context(), verify.Evidence{ClientsSeen: true, Clients: []verify.Client{{IP: netip.MustParseAddr(from)}}})
		if len(roster.Publishers) != 1 || roster.OtherClients != 0 || len(roster.Findings("")) > 0 {
			t.Errorf("from %s: %d publishers, %d other clients and %+v", from, len(roster.Publishers), roster.OtherClients, roster.Findings(""))
		}
	}
}
