package finding

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/testbed/expect"
)

var update = flag.Bool("update", false, "rewrite docs/findings.md from the registry")

const (
	pagePath = "../../docs/findings.md"
	pageHead = `<!-- Generated from internal/finding/registry.go by: go test ./internal/finding -update -->

# Findings

A finding is one problem with one subject, such as a node or a publisher. Its code names the cause, and is safe to match
in a script. Its level is ` + "`fail` if a check does not hold, `unknown` if it could not be made, or `warn`" + `, which does not
change the verdict. The tables give the usual next step. A report's own hint is more exact.
`
)

func page() string {
	var text strings.Builder
	text.WriteString(pageHead)
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, a := range areas {
		fmt.Fprintf(&text, "\n## %s\n\n| Code | Level | Meaning | Next step |\n|---|---|---|---|\n", a.title)
		for _, e := range a.entries {
			fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", e.code, e.levels, cell(e.meaning), cell(e.nextStep))
		}
	}
	return text.String()
}

func TestTheManualMatchesTheRegistry(t *testing.T) {
	if *update {
		expect.NoError(t, os.WriteFile(pagePath, []byte(page()), 0o644))
	}
	stored, err := os.ReadFile(pagePath)
	expect.NoError(t, err)
	if strings.ReplaceAll(string(stored), "\r\n", "\n") != page() {
		t.Fatal("docs/findings.md is stale; run: go test ./internal/finding -update")
	}
}

func TestEachCodeIsDescribedOnce(t *testing.T) {
	levels := regexp.MustCompile(`^(fail|unknown|warn)((, | or )(fail|unknown|warn))*$`)
	seen := map[Code]bool{}
	for _, a := range areas {
		for _, e := range a.entries {
			if seen[e.code] {
				t.Errorf("%s is registered twice", e.code)
			}
			seen[e.code] = true
			if !levels.MatchString(e.levels) || e.meaning == "" || e.nextStep == "" {
				t.Errorf("%s lacks its levels, meaning or next step: %+v", e.code, e)
			}
		}
	}
}
