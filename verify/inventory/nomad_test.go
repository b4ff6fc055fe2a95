package inventory

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/isolated"
	"example.com/routegate/plans"
)

// nomadServer serves pages by path and token, and 500 for a page that is "".
func nomadServer(t *testing.T, changed map[string]string) map[string]string {
	pages := map[string]string{
		"/v1/namespace/e2b":  `{"Name": "e2b"}`,
		"/v1/acl/token/self": `{"Type": "management"}`,
		"/v1/allocations": `[
			{"ID": "draining", "JobID": "orchestrator-0dd", "NodeID": "1", "DesiredStatus": "stop", "ClientStatus": "running"},
			{"ID": "complete", "JobID": "orchestrator-0dd", "NodeID": "1", "ClientStatus": "complete"},
			{"ID": "failed", "JobID": "orchestrator-0dd", "NodeID": "1", "ClientStatus": "failed"},
			{"ID": "unrelated", "JobID": "api", "NodeID": "1", "ClientStatus": "running"}]`,
		"/v1/allocations2": `[
			{"ID": "lost", "JobID": "orchestrator-9f3", "NodeID": "2", "DesiredStatus": "stop", "ClientStatus": "lost"},
			{"ID": "unknown", "JobID": "orchestrator-9f3", "NodeID": "2", "ClientStatus": "unknown"},
			{"ID": "purged", "JobID": "orchestrator-9f3", "NodeID": "3", "ClientStatus": "pending"}]`,
		"/v1/nodes":  `[{"ID": "1", "Address": "127.0.0.2", "Drain": true}]`,
		"/v1/nodes2": `[{"ID": "2", "Address": "127.0.0.3", "Status": "down"}]`,
	}
	maps.Copy(pages, changed)
	url, caFile := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Nomad-Token") != "token" || r.FormValue("region") != "eu" || r.URL.Query().Has("stale") {
			t.Errorf("asked for %s with %v", r.URL, r.Header)
		}
		key := r.URL.Path + r.FormValue("next_token")
		w.Header().Set("X-Nomad-Index", "1")
		w.Header().Set("X-Nomad-LastContact", "0")
		if _, more := pages[key+"2"]; more {
			w.Header().Set("X-Nomad-NextToken", "2")
		}
		if pages[key] == "" {
			http.Error(w, "No cluster leader", http.StatusInternalServerError)
		}
		fmt.Fprint(w, pages[key])
	})
	return map[string]string{"NOMAD_ADDR": url, "NOMAD_CACERT": caFile, "NOMAD_TOKEN": "token", "NOMAD_REGION": "eu", "NOMAD_NAMESPACE": "e2b"}
}

// mayStillRun is what the unchanged pages of nomadServer list.
const mayStillRun = "draining@127.0.0.2 lost@127.0.0.3 unknown@127.0.0.3 purged@"

func allocations(namespaces ...string) plans.Source {
	return plans.Source{Nomad: &plans.Nomad{JobPrefix: "orchestrator", Namespaces: namespaces}}
}

func TestNomadListsAllThatMayStillRun(t *testing.T) {
	env := nomadServer(t, nil)
	expectList(t, allocations(), env, mayStillRun)
	expectList(t, allocations("*"), env, mayStillRun)

	planned := allocations()
	planned.Nomad.Address, planned.Nomad.Token.Env = env["NOMAD_ADDR"], "MINE"
	env["NOMAD_ADDR"], env["NOMAD_TOKEN"], env["MINE"] = "http://127.0.0.1:1", "other", "token"
	expectList(t, planned, env, mayStillRun)
}

func TestANomadListThatMayBeShortIsAnError(t *testing.T) {
	for _, c := range []struct{ namespace, path, page, want string }{
		{"e2b", "/v1/allocations2", "", "No cluster leader"},
		{"e2b", "/v1/allocations2", `[{"ID": "lo`, "unexpected EOF"},
		{"e2b", "/v1/allocations2", "[null]", "null entry"},
		{"e2b", "/v1/nodes2", "", "listing nodes"},
		{"e2b", "/v1/namespace/e2b", "", "namespace e2b"},
		{"*", "/v1/acl/token/self", `{"Type": "client"}`, "management token"},
		{"*", "/v1/acl/token/self", "", "what the token may see"},
	} {
		expectError(t, allocations(c.namespace), nomadServer(t, map[string]string{c.path: c.page}), c.want)
	}
}

func TestABadNomadAddressIsNotQuoted(t *testing.T) {
	for _, addr := range []string{"http://me:hunter2@127.0.0.1:port", "me:hunter2@127.0.0.1"} {
		if _, err := open(allocations(), map[string]string{"NOMAD_ADDR": addr}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

// Before 1.10, Nomad can answer every request for a page with the same page. A request for the whole list works.
func TestANomadWhosePagesRepeat(t *testing.T) {
	var all []string
	for i := range 600 {
		all = append(all, fmt.Sprintf(`{"ID": "%d", "JobID": "orchestrator-%d"}`, i, i/300))
	}
	url, caFile := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Nomad-Index", "1")
		w.Header().Set("X-Nomad-LastContact", "0")
		switch {
		case r.URL.Path != "/v1/allocations":
			fmt.Fprint(w, "null")
		case r.FormValue("per_page") != "" || r.FormValue("namespace") == "always-paged":
			w.Header().Set("X-Nomad-NextToken", "again")
			fmt.Fprintf(w, "[%s]", strings.Join(all[:500], ","))
		default:
			fmt.Fprintf(w, "[%s]", strings.Join(all, ","))
		}
	})
	env := map[string]string{"NOMAD_ADDR": url, "NOMAD_CACERT": caFile}
	if members, err := list(t, allocations(), env); len(members) != 600 || err != nil {
		t.Errorf("got %d members, %v", len(members), err)
	}
	expectError(t, allocations("always-paged"), env, "pages repeat")
}

func TestNomadsAuthorityMayHaveAByteOrderMark(t *testing.T) {
	env := nomadServer(t, nil)
	pem, err := os.ReadFile(env["NOMAD_CACERT"])
	if err != nil {
		t.Fatal(err)
	}
	env["NOMAD_CACERT"] = isolated.WriteFile(t, "ca.pem", "\ufeff"+string(pem))
	expectList(t, allocations(), env, mayStillRun)
}

func TestANomadLoginForTLSIsNotSentWithoutIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Nomad-Token") != "" || r.Header.Get("Authorization") != "" {
			t.Errorf("was sent %v", r.Header)
		}
		http.Error(w, "Permission denied", http.StatusForbidden)
	}))
	defer server.Close()
	source := allocations()
	source.Nomad.Address = server.URL
	expectError(t, source, map[string]string{"NOMAD_ADDR": "https://127.0.0.1:1", "NOMAD_TOKEN": "token", "NOMAD_HTTP_AUTH": "me:pw"}, "is not sent")
}
