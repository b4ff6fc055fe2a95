package plans

import (
	"strings"
	"testing"
)

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	got := strings.Join(problemsOf(t, t.TempDir(), `version: 1
redis:
  password: `+canary+`
scripts:
  - contract: owner-delete
    builtin: true
publishers:
  min_vrsion: 1.2.3
  stable_for: 60
  probe: {type: grpc}
  inventory:
    - static: [node-1]
`), "\n")
	want := `plan.yaml:3:3: redis.password would keep a secret in the plan
    name an environment variable with password_env, or a file with password_file
plan.yaml:5:5: scripts[0].sha1 is missing
    if this is the script that you mean to pin, write sha1: ` + builtin("owner-delete").SHA1() + `
plan.yaml:8:3: publishers has an unknown key "min_vrsion"
    did you mean min_version?
plan.yaml:9:15: publishers.stable_for: 60 has no unit, so it is ambiguous
    write 60s for seconds or 60m for minutes
plan.yaml:12:16: publishers.inventory[0].static[0] gives no port, and publishers.probe has none
    add port to the probe`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestEachMistakeGivesOneProblem(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct{ old, text, want string }{
		{basic(), "# nothing\n", "1:1: the plan is empty"},
		{basic(), "- a\n", "1:1: the plan must be a mapping"},
		{"", "---\nversion: 1", "6:1: a second YAML document"},
		{"", "\tat_least: 2", "6:1: not valid YAML: this line is indented with a tab"},
		{"", "records:\n  prefix: sandbox:routing:", "quote a value that ends in a colon"},
		{"", "  inventory: {nomad: {namespace: *}}", "quote a value that starts with *"},
		{"", "  commits: *builds", "6:12: this alias names no anchor"},
		{"", "name: \x00", "6:7: not valid YAML: this is a control character"},
		{"min_version: ", "min_version:\u00a0", "4:15: not valid YAML: this is a no-break space"},
		{"version: 1", "```yaml\nversion: 1", "1:1: not valid YAML: this is a Markdown code fence"},
		{"", "name: Z\xfcrich", "save the file as UTF-8"},
		{"", `name: "a\e[2J"`, "control character"},
		{"", "name: !env NAME", "6:7: name has a YAML tag"},
		{"", "name: [a]", "takes one value"},
		{"", "records: {<<: 1}", "can merge only mappings"},
		{"", "  min_version: 0.0.1", `6:3: publishers repeats the key "min_version" of line 4`},
		{"version: 1\n", "", "1:1: version is missing"},
		{"version: 1", "version: 2", "reads only format 1"},

		{"min_version", "minVersion", "did you mean min_version?"},
		{"publishers", "Publisher", "did you mean publishers?"},
		{"", "\u00a0\u00a0at_least: 3", "no-break spaces"},
		{"", "at_least: 3", "there is a key publishers.at_least"},
		{"", "records: {colour: red}", "its keys are prefix, allow_empty"},
		{"", "records: {max_legacy:5}", "put a space after max_legacy:"},
		{"", "redis: {tls: {insecure_skip_verify: true}}", `unknown key "insecure_skip_verify"`},

		{"1.2.3", "", "4:15: publishers.min_version is empty"},
		{"", "  at_least:", "publishers.at_least is empty"},
		{"", "  stable_for: ''", "publishers.stable_for is empty"},
		{"", "  inventory:", "or [] for none"},
		{"", "  inventory:\n    -", "inventory[0] is empty"},
		{"", "  inventory: [static: []]", "static is empty"},
		{"", "  inventory: [static: [a, ~]]", "static[1] is empty"},
		{"", "  inventory: {command: }", "names no program"},
		{"", "  inventory: {command: ['']}", "names no program"},
		{"", "  inventory: {kubernetes: {selector: a, namespace: }}", "namespace is empty"},
		{"", "records: {max_legacy: null}", "records.max_legacy is empty"},
		{"", "records: {prefix: ''}", "records.prefix is empty"},
		{"", "redis: {url: }", "redis.url is empty"},
		{"", "redis: {tls: }", "redis.tls is empty"},

		{"", "redis: {tls: maybe}", "neither true, false nor a mapping"},
		{"", "redis: {tls: {cert_file: a}}", "half of a client certificate"},
		{"", "redis: {tls: {server_name: 'a:1'}}", "has a port"},
		{"", "redis: {password_env: A, password_file: b}", "password_env and redis.password_file are both set"},
		{"", "redis: {sentinel: {}}", "redis.sentinel.master is missing"},
		{"", "redis: {replicas: no}", "write required or optional"},
		{"", "redis: {address_map: {a: 'b:1'}}", "a has no port"},
		{"", "redis: {address_map: {'a:1': 'b:1', 'A:1': 'c:1'}}", "has a:1 twice"},
		{"", "redis: {address_map: ['a:1']}", "must be a mapping"},
		{"", "records: {prefix: route}", "overlaps routegate's own keys"},
		{"", "records: {max_legacy: -1}", "not a whole number"},
		{"", "records: {max_legacy: 1.000}", "not a whole number"},
		{"", "records: {allow_empty: sure}", "neither true nor false"},

		{"1.2.3", "latest", "4:16: publishers.min_version: "},
		{"  min_version: 1.2.3\n", "  commits: []\n", "add min_version, commits or both"},
		{"", "  commits: [9f3c2a]", "7 to 64 hex digits"},
		{"", "  at_least: 0", "from 1 to"},
		{"", "  owner_networks: [10.0.0.0/33]", "not a network"},
		{"  probe: {type: grpc, port: 5008}\n", "", "publishers.probe is missing"},
		{"{type: grpc, port: 5008}", "grpc", "its keys are type, port"},
		{"grpc", "tcp, path: /", "write grpc, http or heartbeat"},
		{"5008", "65536", "from 1 to 65535"},
		{"grpc", "grpc, timeout: 0", "within 0s"},
		{"grpc", "grpc, path: /health", "path does not apply to a grpc probe"},
		{"grpc", "heartbeat, tls: true", "tls does not apply to a heartbeat probe"},
		{"grpc", "http, path: 'http://a/health'", "not a URL path"},
		{"grpc", "http, version_field: a..b", "not a field name"},
		{"grpc", "http, commit_field: version", "min_version cannot be checked"},
		{"grpc", "http, commit_field: v, version_field: v", "the same field"},
		{"grpc", "http, instance_field: version", "differs for every process"},
		{"min_version: 1.2.3\n  probe: {type: grpc", "commits: 9f3c2ab\n  probe: {type: http", "commits cannot be checked"},
		{", port: 5008}", "}\n  inventory: {nomad: {job_prefix: o}}", "add port to the probe"},

		{"", "environment: " + strings.Repeat("x", 65), "longer than 64"},
		{"", "environment:", "environment is empty"},
		{"", "fence: {users: []}", "fence.users is empty"},
		{"", "fence: {users: [a, b, a]}", "users[2] repeats an earlier user"},
		{"", "fence: {users: a b}", "not one ACL user"},
		{"", "redis: {url: 'rediss://a?skip_verify=true'}", "option skip_verify would accept any certificate\n"},
		{"", "redis: {tls: {spiffe_id: 'spiffe://a/b'}}", "spiffe_id does not apply to Redis"},
		{"grpc", "grpc, tls: {spiffe_id: 'spiffe://a/b', server_name: a}", "are both set"},
		{"grpc", "grpc, tls: {spiffe_id: 'https://a/b'}", "not a SPIFFE ID"},
		{"grpc", "grpc, tls: {spiffe_id: 'spiffe://a/*'}", "not a SPIFFE ID"},
		{"grpc", "grpc, tls: {spiffe_id: 'spiffe://a/b/..'}", "no . or .."},
		{"grpc, port: 5008}", "heartbeat}\n  find_by_connection: true", "find_by_connection does not apply to a heartbeat probe"},
		{"", "  lifecycle_writes: never", "write on_upgrade or after_gate"},

		{"", "  inventory: [timeout: 1s]", "has no source"},
		{"", "  inventory: {static: a, file: b}", "has several sources"},
		{"", "  inventory:\n    - static: a, b", "not one address"},
		{"", "  inventory: {command: ./list --all}", "no shell will split it"},
		{"", "  inventory: {kubernetes: {namespace: e2b}}", "selector is missing"},
		{"", "  inventory: {kubernetes: {selector: a, namespace: 'a,b'}}", "not one namespace"},
		{"", "  inventory: {nomad: {job_prefix: o*}}", "not the start of a job ID"},
		{"", "  inventory: {nomad: {job_prefix: o, address: 'localhost:4646'}}", "not an http, https or unix URL"},
		{"", "  waivers: {publisher: a, until: 2027-02-01}", "reason is missing"},
		{"", "  waivers: {publisher: a, reason: b}", "until is missing"},
		{"", "  waivers: {publisher: a, reason: b, until: 01/02/2027}", "01/02/2027 is ambiguous\n    write 2027-02-01 or 2027-01-02"},
	} {
		wantOneProblem(t, dir, edited(c.old, c.text), c.want)
	}
}

func TestProblemsHoldNoSecret(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{
		"redis: {password: §}", "redis: {pasword: §}", "redis: {password:§}", "redis: {password: a,§}", "redis: {password: a,§,§}",
		"redis:\n  password: *§", "redis:\n  password: !§", "redis:\n  password: '§", "redis:\n  password §", "redis:\n  password: a\n  password: §",
		"redis: {password_env: §-1}", "redis: {password_env: [§]}", "redis: {sentinel: {master: m, password: §}}", "redis: {sentinel: §}",
		"redis: redis://:§@localhost", "redis: {uri: 'redis://:§@localhost'}", "redis: {'redis://:§@localhost': a}",
		"redis: {url: 'redis://me:§@localhost'}", "redis: {url: ':§@localhost'}", "redis: {url: 'redis://me:§/x@localhost'}",
		"redis: {url: 'redis://localhost?password=§'}", "redis: {url: 'localhost:§'}", "redis: {url: 'redis://me:§'}",
		"redis: {address_map: {'a:1': 'redis://:§@localhost'}}", "redis: {tls: {cert_file: a, key_file: '-----BEGIN KEY----- §'}}",
		"  inventory: {static: 'me:§@localhost'}", "  inventory: {command: list --token §}",
		"  inventory: {nomad: {job_prefix: o, token: §}}", "  inventory: {nomad: {job_prefix: o, address: 'http://me:§@localhost'}}",
	} {
		problems := strings.Join(problemsOf(t, dir, edited("", strings.ReplaceAll(text, "§", canary))), "\n")
		if strings.Contains(problems, canary) {
			t.Errorf("%q leaks: %s", text, problems)
		}
	}
}
