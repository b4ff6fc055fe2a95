package plans

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"example.com/routegate/internal/smallfile"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/lua"
)

func TestAPlanOfTheFirstRelease(t *testing.T) {
	got, err := loadPath("testdata/first-release.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	const listing = 30 * time.Second
	want := &Plan{
		Name: "lifecycle-ids",
		Redis: Redis{
			URL: "rediss://127.0.0.1:26379/2", Username: "routegate", Password: Secret{Env: "ROUTES_PASSWORD"},
			TLS:        &TLS{CAFile: dir + "/ca.pem", CertFile: dir + "/me.pem", KeyFile: "/keys/me.key", ServerName: "cache.internal"},
			Sentinel:   &Sentinel{Master: "routes", Username: "watcher", Password: Secret{File: dir + "/secrets/sentinel", PlainlyPath: true}},
			AddressMap: map[string]string{"node-1.internal:6379": "127.0.0.1:7001"}, ReplicasOptional: true,
		},
		Records: Records{Prefix: "sandbox:catalog:", AllowEmpty: true, MaxLegacy: new(100), MaxUnverifiable: new(0)},
		Scripts: []lua.Script{{Contract: lua.LifecycleDelete, Source: "return 0\n"}},
		Publishers: Publishers{
			MinVersion: "1.10", Commits: []string{"0012345", "1234e56", "9f3c2ab"}, AtLeast: 3, LifecycleWrites: AfterGate, StableFor: 90 * time.Second,
			Probe: Probe{
				Type: ProbeHTTP, Port: 5008, Timeout: 5 * time.Second, TLS: &TLS{}, Token: Secret{Env: "PROBE_TOKEN"},
				Path: "/info", VersionField: "build.version", CommitField: "build.commit", InstanceField: "id",
			},
			Inventory: []Source{
				{Static: []string{"localhost", "[::1]:5009"}, Timeout: listing},
				{File: dir + "/hosts.txt", Timeout: listing},
				{Command: &Command{Argv: []string{dir + "/list-nodes", "--zone", "", "007"}, Dir: dir}, Timeout: 2 * time.Minute},
				{Kubernetes: &Kubernetes{Kubeconfig: filepath.Dir(dir) + "/kube", Context: "prod", Namespace: "*", Selector: "app=orchestrator", PodIP: true}, Timeout: listing},
				{Nomad: &Nomad{Address: "http://127.0.0.1:4646", Region: "eu", Namespaces: []string{"a", "b"}, JobPrefix: "orchestrator", Token: Secret{File: dir + "/token"}}, Timeout: listing},
			},
			OwnerNetworks: []netip.Prefix{netip.MustParsePrefix("127.1.0.0/16"), netip.MustParsePrefix("127.0.0.9/32"), netip.MustParsePrefix("::1/128")},
			Waivers:       []Waiver{{Publisher: "127.0.0.9", Reason: "powered off", Until: time.Date(2027, 2, 1, 23, 59, 59, 999_999_999, time.UTC)}},
		},
		Inputs: []string{
			"testdata/first-release.yaml", dir + "/ca.pem", dir + "/me.pem", "/keys/me.key", dir + "/secrets/sentinel", dir + "/script.lua",
			dir + "/hosts.txt", filepath.Dir(dir) + "/kube", dir + "/token", dir + "/list-nodes",
		},
		Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(mustRead(t, "testdata/first-release.yaml")))),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestLaterKeys(t *testing.T) {
	got, err := loadPath("testdata/later-keys.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want, err := loadPath("testdata/first-release.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want.Environment, want.Fence, want.Records.MaxOrphaned = "production-eu", &Fence{Users: []string{"default", "Orchestrator"}}, new(5)
	want.Publishers.FindByConnection, want.Publishers.LifecycleWrites = true, OnUpgrade
	want.Publishers.Probe.TLS.SpiffeID = "spiffe://example.org/ns/e2b/Orchestrator"
	if !reflect.DeepEqual(settings(got), settings(want)) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestAnEmptyInventoryIsNotAMissingOne(t *testing.T) {
	inventory := mustLoad(t, t.TempDir(), edited("", "  inventory: []")).Publishers.Inventory
	if inventory == nil || len(inventory) != 0 {
		t.Errorf("got %#v", inventory)
	}
}

func TestDefaults(t *testing.T) {
	plan := mustLoad(t, t.TempDir(), basic())
	want := &Plan{
		Records: Records{Prefix: "sandbox:routing:"}, Scripts: []lua.Script{builtin(lua.OwnerDelete)}, Digest: plan.Digest, Inputs: plan.Inputs,
		Publishers: Publishers{MinVersion: "1.2.3", AtLeast: 1, FindByConnection: true, LifecycleWrites: OnUpgrade, Probe: Probe{Type: ProbeGRPC, Port: 5008, Timeout: 2 * time.Second}},
	}
	if !reflect.DeepEqual(plan, want) {
		t.Errorf("got  %+v\nwant %+v", plan, want)
	}
	for settings, versionField := range map[string]string{"": "version", ", commit_field: sha": "version", ", commit_field: version": ""} {
		probe := mustLoad(t, t.TempDir(), edited("grpc", "http"+settings)+"  commits: 9f3c2ab").Publishers.Probe
		if probe.Path != "/health" || probe.VersionField != versionField {
			t.Errorf("http%s: %+v", settings, probe)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean, dir := mustRead(t, "testdata/first-release.yaml"), t.TempDir()
	write(t, dir, "script.lua", mustRead(t, "testdata/script.lua"))
	want := mustLoad(t, dir, clean)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16,
		"Latin-1 comment": "# Z\xfcrich\n" + clean,
		"markers":         "---\n" + clean + "...\n",
		"trailing marker": "---\n" + clean + "---\n# nothing\n",
		"trailing space":  strings.ReplaceAll(clean, "1\n", "1 \t\n"),
		"upper-case SHA":  strings.Replace(clean, want.Scripts[0].SHA1(), strings.ToUpper(want.Scripts[0].SHA1()), 1),
	} {
		got := mustLoad(t, dir, text)
		if !reflect.DeepEqual(settings(got), settings(want)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEquivalentSpellings(t *testing.T) {
	const waiver = "{publisher: a, reason: off, until: 2027-02-01}"
	dir := t.TempDir()
	t.Setenv("HOME", "/home/me")
	for _, pair := range [][2]string{
		{"", "redis:\nrecords:\n  # max_legacy: 0\nname:"},
		{"", "  waivers:\n  commits: []\n  owner_networks: ~"},
		{"", "redis: {tls: false, replicas: Required, username: '', address_map: }"},
		{"redis: {tls: {}}", "redis: {tls: Yes}"},
		{"records: {allow_empty: true, max_legacy: 10000}", "records:\n  allow_empty: 'ON'\n  max_legacy: 10,000"},
		{"records: {max_legacy: 10}", "records: {max_legacy: '010'}"},
		{"  commits: [1234567]", "  commits: !!str 1234567"},
		{"  inventory: [{static: [a]}]", "  inventory: {static: ' A '}"},
		{"  inventory: [{command: [list]}]", "  inventory: {command: list}"},
		{"  inventory: [{file: /home/me/hosts}]", "  inventory: [{file: ~/hosts}]"},
		{"  inventory: {nomad: {job_prefix: o, namespace: [a]}}", "  inventory: {nomad: {job_prefix: o, namespace: a}}"},
		{"  inventory: {kubernetes: {selector: a, address: pod_ip}}", "  inventory: {kubernetes: {selector: a, address: podIP}}"},
		{"  inventory: [{static: [a]}, {static: [a]}]", "  inventory: [{static: &hosts [a]}, {static: *hosts}]"},
		{
			"  waivers: [" + waiver + ", {publisher: b, reason: gone, until: 2027-02-01}]",
			"  waivers: [&w " + waiver + ", {publisher: b, <<: [{reason: gone}, *w]}]",
		},
	} {
		want, got := mustLoad(t, dir, edited("", pair[0])), mustLoad(t, dir, edited("", pair[1]))
		if !reflect.DeepEqual(settings(got), settings(want)) {
			t.Errorf("%q: got %+v", pair[1], got)
		}
	}
}

func TestPlansThatNeedNoPortOrInventory(t *testing.T) {
	for _, text := range []string{
		edited("", "  inventory: []"),
		edited("grpc, port: 5008", "heartbeat") + "  inventory: {static: a}",
		edited(", port: 5008", "") + "  inventory: [static: 'a:1', file: hosts]",
	} {
		mustLoad(t, t.TempDir(), text)
	}
}

func TestMissingPlan(t *testing.T) {
	_, err := loadPath("testdata/none.yaml")
	if wantError(t, err, "testdata/none.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
}

func TestLimits(t *testing.T) {
	dir := t.TempDir()
	padding := "#" + strings.Repeat("x", smallfile.MaxBytes-len(basic())-1)
	mustLoad(t, dir, basic()+padding)
	wantOneProblem(t, dir, basic()+padding+"x", "plan.yaml: the plan is larger than the limit of 1 MiB")

	laughs := "a0: &a0 [x, x]\n"
	for i := range 25 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, text := range []string{
		laughs,
		"redis: &r {<<: *r}",
		"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 50) + "]",
		"a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100),
	} {
		wantOneProblem(t, dir, text, "passes the limit")
	}
	wantOneProblem(t, dir, edited("", "  inventory: {static: ["+strings.Repeat("a,", 50_001)+"]}"), "more than 50000 addresses")

	problems := problemsOf(t, dir, edited("", "  commits:"+strings.Repeat("\n  - x", 1000)))
	if last := problems[len(problems)-1]; len(problems) != strictyaml.MaxProblems+1 || !strings.HasPrefix(last, "plan.yaml:207:5: more problems") {
		t.Errorf("%d problems, ending with %s", len(problems), last)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(basic()))
	f.Add(Starter())
	f.Add([]byte(mustRead(f, "testdata/later-keys.yaml")))
	f.Add([]byte(mustRead(f, "testdata/first-release.yaml")))
	f.Add([]byte(edited("", "  waivers: [&w {publisher: a, reason: b, until: 1 Feb 2027 18:00}, {<<: *w}]\n---\n")))
	f.Add([]byte(withScripts("{contract: owner-delete, go_source: {file: release.go.txt, name: deleteIfSameOwner}}")))
	f.Fuzz(func(t *testing.T, data []byte) {
		plan, _, err := load(planFile{name: "fuzz", dir: "testdata", data: data})
		problems, _ := errors.AsType[Problems](err)
		if (plan == nil) == (problems == nil) {
			t.Fatalf("plan %v with problems %v", plan, problems)
		}
		for _, p := range problems {
			if p.Message == "" || p.Fix == "" || strings.ContainsAny(p.Message+p.Fix, "\x00\x1b\r\n") {
				t.Fatalf("unhelpful or unprintable: %q", p)
			}
		}
		if plan == nil {
			return
		}
		p := plan.Publishers
		if len(plan.Scripts) == 0 || CheckPrefix(plan.Records.Prefix) != nil || p.MinVersion == "" && len(p.Commits) == 0 ||
			p.AtLeast < 1 || p.Probe.Type == "" || p.Probe.Timeout <= 0 {
			t.Fatalf("a plan that checks too little: %+v", plan)
		}
	})
}
