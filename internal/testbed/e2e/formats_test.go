package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/simfleet"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/lua"
)

var formats = []string{"text", "json", "junit", "markdown", "prometheus"}

// everyFormat runs a command once with a report in each format, and returns them with its output.
func everyFormat(t *testing.T, env variables, args ...string) (outcome, map[string]string) {
	dir, all := t.TempDir(), []string{args[0]}
	for _, format := range formats {
		all = append(all, "--report", format+"="+filepath.Join(dir, format))
	}
	o := start(t, env, append(all, args[1:]...)...).wait()
	texts := map[string]string{"output": o.stdout + o.stderr}
	for _, format := range formats {
		if o.code != 2 {
			texts[format] = read(t, filepath.Join(dir, format))
		}
	}
	return o, texts
}

func TestEveryFormatHasTheSameVerdict(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	for _, c := range []struct {
		verdict                string
		code, failures, errors int
		cause                  func()
	}{
		{"pass", 0, 0, 0, func() {}},
		{"fail", 1, 1, 0, func() { w.fleet[0].Update(func(info *simfleet.Info) { info.Version = oldVersion }) }},
		{"unknown", 3, 0, 1, w.fleet[0].Stop},
		{"unknown", 3, 0, 4, w.server.Kill},
	} {
		c.cause()
		for _, format := range formats {
			w.run("preflight", "--format", format).exits(c.code)
		}
		o, texts := everyFormat(t, nil, "preflight", "-f", w.plan())
		var suites struct {
			Cases []struct {
				Failure *struct{} `xml:"failure"`
				Error   *struct{} `xml:"error"`
			} `xml:"testsuite>testcase"`
		}
		check(t, xml.Unmarshal([]byte(texts["junit"]), &suites))
		if len(suites.Cases) != 4 || strings.Count(texts["junit"], "<failure") != c.failures || strings.Count(texts["junit"], "<error") != c.errors {
			o.fail("wrong JUnit:\n%s", texts["junit"])
		}
		upper := strings.ToUpper(c.verdict)
		for format, want := range map[string]string{
			"text": upper + "  preflight", "json": `"verdict": "` + c.verdict, "markdown": "## " + upper, "prometheus": `verdict="` + c.verdict + `"} 1`,
		} {
			if o.exits(c.code); !strings.Contains(texts[format], want) {
				t.Errorf("want %q in:\n%s", want, texts[format])
			}
		}
	}
}

func TestAReportThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	w := standalone(t).intercept().publishers(newVersion)
	dir := filepath.Join(t.TempDir(), "reports")
	args := []string{"apply", "--report", "json=" + dir + "/r.json"}
	w.run(args...).exits(2).says("cannot write")
	w.run("status").gate(false, 0)

	check(t, os.Mkdir(dir, 0o700))
	w.meanwhile(args, word("scan"), 1, func() { check(t, os.Remove(dir)) }).exits(3).says("cannot write")
}

const hostile = "\x1b[2J\u009b\u202e\n::error::<script>|[x](http://127.0.0.1)\"\\"

// hostileWorld has that text wherever a record, a publisher or an operator can put it.
func hostileWorld(t *testing.T) *world {
	w := standalone(t).publishers(newVersion)
	w.fleet[0].Update(func(info *simfleet.Info) { info.Version, info.Commit, info.Instance = hostile, hostile, hostile+"1" })
	quoted, err := json.Marshal(hostile)
	check(t, err)
	w.server.Do("SET", prefix+"a", fmt.Sprintf(`{"execution_id":%s,"orchestrator_id":%[1]s,"orchestrator_ip":%[1]s}`, quoted))
	w.server.Do("SET", prefix+hostile+"\xff", "junk")
	w.server.Do("HSET", gate.HeartbeatsKey, hostile+"\xff", "junk")
	w.env["USER"] = hostile
	w.run("rollback", "--reason", hostile).exits(0)
	return w
}

func TestForeignTextStaysText(t *testing.T) {
	t.Parallel()
	w := hostileWorld(t)
	for _, args := range [][]string{{"scan"}, {"verify"}, {"preflight"}, {"status"}, {"explain", "a"}, {"explain", hostile}} {
		_, texts := everyFormat(t, nil, append([]string{args[0], "-f", w.plan()}, args[1:]...)...)
		for format, text := range texts {
			raw := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
			markup := format == "markdown" && (strings.Contains(text, "<script") || strings.Contains(text, "http://") || strings.Contains(text, ">|"))
			if raw >= 0 || markup || !utf8.ValidString(text) || strings.Contains(text, "\n::") {
				t.Errorf("%s as %s lets foreign text act:\n%q", args[0], format, text)
			}
		}
		if !json.Valid([]byte(texts["json"])) || xml.Unmarshal([]byte(texts["junit"]), new(struct{})) != nil {
			t.Errorf("%s wrote a malformed report", args[0])
		}
	}
}

func TestSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-5c1e9b77d0"
	env := variables{"REDIS_PASSWORD": secret, "TOKEN": secret}
	guarded := redistest.StartWith(t, redistest.Options{Password: password})
	// This server repeats the arguments of the commands that it does not know.
	echoing := redistest.Start(t, `rename-command AUTH ""`, `rename-command HELLO ""`)
	parrot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"version":%q,"status":%[1]q}`, r.Header.Get("Authorization"))
	}))
	defer parrot.Close()

	w := around(t, redistest.StartWith(t, redistest.Options{Password: secret})).publishers(newVersion)
	good := w.plan()
	w.fleet, w.publisherKeys = nil, []string{
		"probe: {type: http, token_env: TOKEN}",
		fmt.Sprintf(`inventory: [static: [%q], command: [sh, -c, 'cat "$0" >&2; exit 1', %s]]`, parrot.Listener.Addr(), file(t, "s", secret)),
	}
	cases := [][]string{
		{"apply", "-f", good}, {"rollback", "-f", good, "--reason", "r"}, {"status", "-f", good}, {"preflight", "-f", w.plan()}, {"verify", "-f", w.plan()},
		{"scan", "--redis", guarded.Addr}, {"scan", "--redis", echoing.Addr}, {"scan", "--redis", "rediss://:" + secret + "@" + guarded.Addr},
		{"scan", "-f", "redis://:" + secret + "@127.0.0.1:1"}, {"explain", "-f", good, "redis://:" + secret + "@127.0.0.1:1"},
		{"scan", "--password=" + secret}, {"scan", "redis://:" + secret + "@127.0.0.1:1"},
	}
	for _, url := range []string{"redis://u:%s@" + nowhere(), "redis://u:%s@127.0.0.1:port", "redis://u:%s/x@127.0.0.1", "http://u:%s@127.0.0.1",
		"u:%s@127.0.0.1:1", "redis://u:%s@127.0.0.1:1/db", "redis://127.0.0.1:1?password=%s", "redis://u:%s%%zz@127.0.0.1:1"} {
		url = fmt.Sprintf(url, secret)
		cases = append(cases, []string{"status", "--redis", url},
			[]string{"validate", "-f", file(t, "p.yaml", strings.Replace(read(t, good), w.server.Addr, url, 1))})
	}
	for _, key := range []string{"password", "password_env", "password_file", "pasword"} {
		w.redisKeys = []string{key + ": " + secret}
		cases = append(cases, []string{"status", "-f", w.plan()})
	}
	for _, args := range cases {
		_, texts := everyFormat(t, env, args...)
		for format, text := range texts {
			if strings.Contains(text, secret[:10]) || text == "" {
				t.Errorf("%q as %s:\n%s", args, format, text)
			}
		}
	}
	if stored := w.server.Do("GET", gate.StateKey) + w.server.Do("LRANGE", gate.HistoryKey, "0", "-1"); strings.Contains(stored, secret) {
		t.Errorf("the secret is stored: %s", stored)
	}
}

func TestNoReportClaimsMoreThanWasChecked(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion, oldVersion)
	path := filepath.Join(t.TempDir(), "report.md")
	w.run("verify", "--only", w.fleet[0].IP(), "--report", "markdown="+path).exits(0).says(`"only"`)
	if !strings.Contains(read(t, path), "PASS: routegate verify --only "+w.fleet[0].IP()) {
		t.Errorf("the wave is not named in:\n%s", read(t, path))
	}
	w.publisherKeys = []string{"at_lest: 1"}
	w.run("verify", "--report", "markdown="+path).exits(2)
	if !strings.HasPrefix(read(t, path), "## UNKNOWN") {
		t.Errorf("the earlier report stands:\n%s", read(t, path))
	}

	w.publisherKeys = nil
	w.upgrade(w.fleet[1], 4)
	w.run("watch", "--timeout", "2s").exits(3)
}

func TestEveryFormatNamesItsTarget(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion)
	w.topKeys = []string{"environment: staging"}
	_, texts := everyFormat(t, nil, "status", "-f", w.plan())
	_, withoutPlan := everyFormat(t, variables{"REDIS_URL": w.server.Addr}, "scan")
	for _, format := range formats {
		for _, want := range []string{w.server.Addr, "redis.url", "staging"} {
			if !strings.Contains(texts[format], want) {
				t.Errorf("want %q in:\n%s", want, texts[format])
			}
		}
		if !strings.Contains(strings.ReplaceAll(withoutPlan[format], `\_`, "_"), "REDIS_URL") {
			t.Errorf("want the variable in:\n%s", withoutPlan[format])
		}
	}
}

func TestReportsOfAChangeStandAlone(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(slices.Repeat([]string{newVersion}, 12)...)
	plan, reason := w.plan(), "change 1234: "+strings.Repeat("why ", 400)+"end"
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, plan))))
	common := []string{reason, "oncall@", w.server.Addr, "primary", digest, newVersion, lua.Builtins()[0].SHA1(), lua.Builtins()[1].SHA1()}
	requireAll := func(command string, wants []string) string {
		o, texts := everyFormat(t, variables{"USER": "oncall"}, command, "-f", plan, "--reason", reason, "--wait", "30s")
		o.exits(0)
		for _, want := range wants {
			if !strings.Contains(texts["json"], want) || !strings.Contains(texts["markdown"], want) {
				t.Errorf("want %q in:\n%s\n%s", want, texts["markdown"], texts["json"])
			}
		}
		return texts["markdown"]
	}

	wants := slices.Clone(common)
	for _, p := range w.fleet {
		wants = append(wants, p.Addr())
	}
	markdown := requireAll("apply", wants)
	if !strings.Contains(markdown, "<details><summary>12 publishers</summary>") {
		t.Errorf("the publishers are not folded away:\n%s", markdown)
	}
	w.follower("follower", "127.0.0.1", "2.7.1")
	requireAll("rollback", append(common, "2.7.1"))

	w.run("verify", "--format", "text").says("more; --all lists them")
	w.run("verify", "--format", "text", "--all").says(wants[len(common):]...)
}
