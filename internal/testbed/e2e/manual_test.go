package e2e_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

// captures returns the first group of each match. It fails the test if there
// is none, since a check of no names would pass.
func captures(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s in %.80q", pattern, text)
	}
	return found
}

// gaugeNames reads the source, since no one run writes every gauge.
func gaugeNames(t *testing.T) []string {
	var names []string
	for _, name := range captures(t, `g\.(?:set|count)\("([a-z_]+)"`, read(t, "../../cli/report/prometheus.go")) {
		names = append(names, "routegate_"+name)
	}
	return names
}

func TestTheAlertsReadOnlyRealGauges(t *testing.T) {
	t.Parallel()
	gauges := gaugeNames(t)
	for _, name := range captures(t, `(routegate_[a-z_]+)`, readAll(t, "../../../docs/ci/alerts*.yml")) {
		if !slices.Contains(gauges, name) {
			t.Errorf("an alert reads %s, which no command writes", name)
		}
	}
}

// readAll joins the files that match a pattern.
func readAll(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	check(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	var text strings.Builder
	for _, path := range paths {
		text.WriteString(read(t, path))
	}
	return text.String()
}

func TestTheManualListsEveryMetricCommandAndFlag(t *testing.T) {
	t.Parallel()
	metrics, commands := sectionOf(t, read(t, "../../../docs/ci.md"), "Metrics"), read(t, "../../../docs/commands.md")
	want := func(page, name string) {
		if !strings.Contains(page, name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
	gauges := gaugeNames(t)
	for _, name := range gauges {
		want(metrics, "`"+name+"`")
	}
	for _, name := range captures(t, "`(routegate_[a-z_]+)`", metrics) {
		if !slices.Contains(gauges, name) {
			t.Errorf("the manual lists %s, which no command writes", name)
		}
	}
	for _, command := range captures(t, `(?m)^   ([a-z]+)  `, start(t, nil, "--help").wait().stdout) {
		want(commands, "| `"+command)
		help := start(t, nil, command, "--help").wait().stdout
		if wide := regexp.MustCompile(`.{81,}`).FindString(help); wide != "" {
			t.Errorf("a line of help is too wide: %s", wide)
		}
		for _, flag := range captures(t, `(?m)^   (--[a-z-]+)`, help) {
			want(commands, "`"+flag)
		}
	}
}

// manualPages returns the text of each page by its path.
func manualPages(t *testing.T) map[string]string {
	paths, err := filepath.Glob(repository + "docs/*.md")
	check(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, repository+"README.md", repository+"CHANGELOG.md") {
		pages[path] = read(t, path)
	}
	return pages
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	links := 0
	for path, page := range manualPages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(withoutCodeBlocks(page), -1) {
			links++
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is not there", filepath.Base(path), link[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(read(t, target)), anchor) {
				t.Errorf("%s links to #%s, which %s lacks", filepath.Base(path), anchor, filepath.Base(target))
			}
		}
	}
	if links == 0 {
		t.Error("the manual has no links")
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	t.Parallel()
	contents := sectionOf(t, read(t, repository+"README.md"), "Manual")
	for path := range manualPages(t) {
		if name := strings.TrimPrefix(path, repository); name != "README.md" && !strings.Contains(contents, "("+name+")") {
			t.Errorf("the README's table lacks %s", name)
		}
	}
}

func TestTheManualsCommandsHaveTheirFlags(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	delete(pages, repository+"CHANGELOG.md") // it also names flags that are gone
	manual := strings.Join(slices.Collect(maps.Values(pages)), "\n")
	commands, checked := commandsIn(manual), 0
	for _, name := range captures(t, `(?m)^   ([a-z]+)  `, start(t, nil, "--help").wait().stdout) {
		flags := captures(t, `(?m)^   (--[a-z-]+)`, start(t, nil, name, "--help").wait().stdout)
		for _, command := range commands {
			if !strings.HasPrefix(command, name+" ") {
				continue
			}
			for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(command, -1) {
				checked++
				if !slices.Contains(flags, flag) {
					t.Errorf("the manual shows routegate %s, but %s has no %s", command, name, flag)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the manual shows no command with a flag")
	}
}

func TestEveryAlertLinksToItsPartOfTheOnCallPage(t *testing.T) {
	t.Parallel()
	var rules struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, repository+"docs/ci/alerts.yml")), &rules))
	var alerts []string
	for _, rule := range rules.Groups[0].Rules {
		alerts = append(alerts, rule.Alert)
		if link := rule.Annotations["runbook_url"]; link != "docs/on-call.md#"+strings.ToLower(rule.Alert) {
			t.Errorf("%s links to %q", rule.Alert, link)
		}
	}
	if parts := captures(t, `(?m)^### (.*)$`, read(t, repository+"docs/on-call.md")); !slices.Equal(parts, alerts) {
		t.Errorf("the page has the parts %q, and the alerts are %q", parts, alerts)
	}
}
