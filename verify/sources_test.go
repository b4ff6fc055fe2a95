package verify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/secret"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/kubetest"
	"example.com/routegate/plans"
)

func (f *fleet) shell(script string) {
	f.Inventory = append(f.Inventory, plans.Source{Command: &plans.Command{Argv: []string{"sh", "-c", script}}})
}

// pods adds a Kubernetes source that lists name, host IP, name, host IP...
func (f *fleet) pods(pods ...string) {
	var items []string
	for i := 0; i < len(pods); i += 2 {
		items = append(items, fmt.Sprintf(`{"metadata": {"namespace": "e2b", "name": %q}, "status": {"hostIP": %q}}`, pods[i], pods[i+1]))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprintf(w, `{"kind": "PodList", "items": [%s]}`, strings.Join(items, ","))
	}))
	f.t.Cleanup(server.Close)
	config := kubetest.WriteKubeconfig(f.t, server.URL, "", "")
	f.Inventory = append(f.Inventory, plans.Source{Kubernetes: &plans.Kubernetes{Kubeconfig: config, Selector: "app=orchestrator"}})
}

func TestOneBadSourceIsNoPass(t *testing.T) {
	t.Parallel()
	for code, adds := range map[finding.Code][]func(*fleet){
		finding.InventoryEmpty: {
			func(f *fleet) { f.pods() },
			func(f *fleet) { f.shell("echo '# nobody'") },
		},
		finding.InventoryFailed: {
			func(f *fleet) { f.shell("echo " + f.ip(1) + "; exit 1") },
			func(f *fleet) {
				f.Inventory = append(f.Inventory, plans.Source{File: filepath.Join(t.TempDir(), "absent")})
			},
		},
	} {
		for _, add := range adds {
			f := newFleet(t, plans.ProbeGRPC)
			f.start(1, newBuild("a"))
			f.list(f.ip(1))
			add(f)
			f.expect(unknown, "1 current", code)
			f.AtLeast = 5
			f.expect(unknown, "1 current", code, finding.RosterTooFew)
		}
	}
}

func TestEachRoundListsAfresh(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.start(2, oldBuild("b"))
	hosts := filepath.Join(t.TempDir(), "hosts")
	f.Inventory = []plans.Source{{File: hosts}}
	v := f.verifier()
	for list, want := range map[string]string{f.ip(1): "1 current", f.ip(2): "1 outdated"} {
		if err := os.WriteFile(hosts, []byte(list), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := tally(v.Round(t.Context(), Evidence{})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPodWithNoAddressIsUnknown(t *testing.T) {
	f := parallelFleet(t, plans.ProbeGRPC)
	f.start(1, newBuild("a"))
	f.pods("running", f.ip(1), "pending", "")
	f.pods("running", f.ip(1), "pending", "")
	f.expect(unknown, "1 current, 1 unknown", finding.PublisherNoAddress)
	f.waive("e2b/pending")
	f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
}

func TestOneAnswerDoesNotSpeakForTwoPods(t *testing.T) {
	eachProbe(t, func(_ *testing.T, f *fleet) {
		f.start(1, newBuild("a"))
		f.pods("terminating", f.ip(1), "new", f.ip(1))
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherSharedAddress)
		f.waive(f.ip(1))
		f.expect(unknown, "1 current, 1 unknown", finding.PublisherSharedAddress, finding.WaiverUnused)
		f.waive("e2b/terminating")
		f.expect(pass, "1 current, 1 waived", finding.PublisherWaived)
	})
}

func TestSecretsReachNoResult(t *testing.T) {
	f := parallelFleet(t, plans.ProbeHTTP)
	password, token := "Hunter2"+strings.Repeat("x", 700), "Hunter3"+strings.Repeat("y", 100)
	f.opts.Secrets = []secret.Value{secret.Value(password)}
	f.env["TOKEN"], f.Probe.Token.Env = token, "TOKEN"
	f.readInstances()
	f.shell("echo " + password + " >&2; exit 1")
	f.shell("echo 'bad line " + password + "'")
	f.shell("echo " + token)
	f.serve(1, func(w http.ResponseWriter, r *http.Request) {
		echo := r.Header.Get("Authorization")
		answerAs(w, simfleet.Info{Instance: echo, Commit: echo})
	})
	f.serve(2, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.Header.Get("Authorization"))
	})
	f.list(f.ip(1), f.ip(2))
	f.owner(password, password, 1)
	f.owner("replaced", f.ip(1), 1)
	result := f.expect(unknown, "4 unknown, 1 replaced", finding.InventoryFailed, finding.PublisherNoAddress,
		finding.PublisherUnreachable, finding.PublisherUndecided, finding.PublisherUnreadable, finding.PublisherReplaced)
	shown, err := json.Marshal(result.Publishers)
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("%s %+v", shown, result.Findings(""))
	for _, p := range result.Publishers {
		text += p.Why()
	}
	if strings.Contains(strings.ToLower(text), "hunter") {
		t.Error(text)
	}
}
