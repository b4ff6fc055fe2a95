package fence_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"example.com/routegate/internal/finding"
	"example.com/routegate/internal/testbed/redistest"
	"example.com/routegate/migrate/fence"
)

// generator makes random users and calls around one prefix.
type generator struct {
	*rand.Rand
	rule      *fence.Rule
	databases bool
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) pattern() string {
	literal := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace
	head := literal(g.rule.Prefix[:g.IntN(len(g.rule.Prefix)+1)])
	tail := g.pick("*", "*", "*", "*", "*", "", "x*", "i*", "?", "?*", "[^a]*", "[a-c]*", "[c-a:]x", `[\]]*`, "[x", "*x")
	return g.pick("~", "~", "~", "~", "%RW~", "%R~", "%W~") + g.pick(head, head, head, "jobs:") + tail
}

func (g generator) selector(rules ...string) []string {
	for range g.IntN(4) {
		rules = append(rules, g.pick("+@all", "+@scripting", "+@slow", "+@read", "-@dangerous", "-@write", "-@scripting", "+get", "-del",
			"+eval", "-eval", "+evalsha", "-evalsha", "-eval_ro", "+script|load", "+evalsha|"+oldScript.SHA1(), "+evalsha|"+g.rule.SHAs[0]))
	}
	for range 1 + g.IntN(3) {
		rules = append(rules, g.pattern())
	}
	if g.databases && g.IntN(4) == 0 {
		rules = append(rules, "db=0,2")
	}
	return append(rules, "resetchannels", g.pick("&*", "&news", "resetchannels"))
}

func (g generator) user() []string {
	rules := g.selector("reset", g.pick("on", "off"), ">secret", g.pick("+@all", "+@all", "+@scripting", "+evalsha"))
	for range g.IntN(3) {
		rules = append(rules, "("+strings.Join(g.selector(), " ")+")")
	}
	return rules
}

// call is a command, and whether the fence must refuse it.
type call struct {
	args   []string
	fenced bool
}

func (g generator) calls() []call {
	keys := []string{"jobs:", "jobs:x", "routegate:fence"}
	for i := range len(g.rule.Prefix) + 1 {
		for _, tail := range []string{"", "x", "i1", "b", "]"} {
			keys = append(keys, g.rule.Prefix[:i]+tail)
		}
	}
	isRoute := func(key string) bool { return strings.HasPrefix(key, g.rule.Prefix) }
	calls := []call{{args: []string{"eval", "return", "0"}}, {args: []string{"evalsha", oldScript.SHA1(), "0"}},
		{args: []string{"publish", "news", "x"}}, {args: []string{"publish", "other", "x"}}, {args: []string{"flushall"}}}
	for _, key := range keys {
		second := g.pick(keys...)
		calls = append(calls,
			call{[]string{"eval", "return", "1", key}, isRoute(key)},
			call{[]string{"evalsha", oldScript.SHA1(), "1", key}, isRoute(key)},
			call{[]string{"evalsha", oldScript.SHA1(), "2", key, second}, isRoute(key) || isRoute(second)},
			call{args: []string{"evalsha", g.pick(g.rule.SHAs...), "2", key, second}},
			call{args: []string{"eval_ro", "return", "1", key}},
			call{args: []string{"get", key}},
			call{args: []string{"del", key}},
		)
	}
	return calls
}

// permissions asks the server which of the calls the user may make.
func permissions(t *testing.T, client *redis.Client, calls []call) []bool {
	pipe := client.Pipeline()
	for _, c := range calls {
		args := []any{"acl", "dryrun", "app"}
		for _, arg := range c.args {
			args = append(args, arg)
		}
		pipe.Do(t.Context(), args...)
	}
	replies, err := pipe.Exec(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var allowed []bool
	for _, reply := range replies {
		allowed = append(allowed, reply.(*redis.Cmd).Val() == "OK")
	}
	return allowed
}

func TestRandomUsersLoseOnlyUnpinnedScriptsOnRoutes(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "acl-pubsub-default allchannels")
	s, ok := siteOf(t, server)
	if !ok {
		return
	}
	otherDatabase := redis.NewClient(&redis.Options{Addr: server.Addr, DB: 1})
	defer otherDatabase.Close()
	_, noDatabaseRules := server.Try("ACL", "SETUSER", "app", "alldbs")

	raised, refused := 0, 0
	for seed := range uint64(600) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 13)), databases: noDatabaseRules == nil}
		plan := planOf(g.pick("ab:", "aab", `a*[b]`, `\?^-`), []string{"app"}, newScript)
		g.rule = ruleOf(plan)
		rules := g.user()
		_, invalid := server.Try(append([]string{"ACL", "SETUSER", "app"}, rules...)...)
		if invalid != nil {
			continue // such as a pattern after ~*
		}
		calls := g.calls()
		if strings.Contains(strings.Join(rules, " "), "W~*") {
			// Redis lists %RW~* as ~*, although only ~* matches the key with no name.
			calls = slices.DeleteFunc(calls, func(c call) bool { return slices.Contains(c.args, "") })
		}
		observe := func() []bool {
			return slices.Concat(permissions(t, server.Client, calls), permissions(t, otherDatabase, calls[:2]))
		}
		listed, before := server.Do("ACL", "LIST"), observe()

		findings := s.raise(plan)
		fenced := server.Do("ACL", "LIST")
		if len(findings) > 0 {
			expect(t, findings, finding.FenceImpossible)
			refused++
			if fenced != listed {
				t.Fatalf("seed %d: refused, yet %s became %s", seed, listed, fenced)
			}
			continue
		}
		raised++
		expect(t, s.check(plan))
		for i, allowed := range observe() {
			c := calls[i%len(calls)]
			if allowed != (before[i] && !c.fenced) {
				t.Fatalf("seed %d: %q was allowed: %t, is: %t\n%s\n%s", seed, c.args, before[i], allowed, listed, fenced)
			}
		}

		recordLost := seed%2 == 0
		if recordLost {
			server.Do("DEL", fence.RecordKey)
		}
		findings = s.lift(plan)
		after := server.Do("ACL", "LIST")
		sameRules := recordLost || after == listed
		if finding.Judge(findings) != finding.Passed || !slices.Equal(observe(), before) || !sameRules {
			t.Fatalf("seed %d: %s became %s; %+v", seed, listed, after, findings)
		}
	}
	t.Logf("%d users fenced, %d refused", raised, refused)
	if raised < 50 || refused < 50 {
		t.Error("the generator makes too few users of one kind")
	}
}
