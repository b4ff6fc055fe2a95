package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"example.com/routegate/internal/finding"
	"example.com/routegate/migrate"
	"example.com/routegate/verify"
)

var noon = time.Date(2027, 1, 12, 12, 0, 0, 0, time.UTC)

// answering makes hosts that answer with one version, in 127.0.subnet.0/24.
func answering(subnet, hosts int, version string, state verify.State) []verify.Publisher {
	var publishers []verify.Publisher
	for i := range hosts {
		publishers = append(publishers, verify.Publisher{Addr: fmt.Sprintf("127.0.%d.%d:5008", subnet, i+1), Version: version, State: state, Reports: true})
	}
	return publishers
}

func waitingFor(publishers ...[]verify.Publisher) migrate.Result {
	return migrate.Result{
		Verdict: finding.Failed, Publishers: slices.Concat(publishers...), WaitsUntil: noon.Add(25 * time.Minute),
		Findings: []finding.Finding{{Message: "the first finding"}},
	}
}

func midDeploy() migrate.Result {
	old := answering(2, 2, "0.16.1", verify.Outdated)
	old[1].Status, old[1].Records, old[1].LastExpiry = "draining", 12, noon.Add(3*time.Hour)
	return waitingFor(answering(1, 7, "0.17.0", verify.Current), old, []verify.Publisher{
		{Addr: "127.0.3.1:5008", State: verify.Unknown},
		{Addr: "127.0.1.1:5008", State: verify.Replaced},
	})
}

func TestThePictureOfADeploy(t *testing.T) {
	want := `Waiting: 7 of 10 current
██████████████████████████░░░░░░░░····
█ 7 on 0.17.0
░ 2 on 0.16.1 (outdated)
· 1 not answering
  127.0.2.2:5008 (draining) has 12 routes left, the last expiring in 3h
  127.0.2.1:5008 has 0 routes left
the first finding
25m of the wait left`
	if got := strings.Join(Picture(midDeploy(), 79, noon), "\n"); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestThePictureFitsASmallTerminalAndHidesNoOldHost(t *testing.T) {
	var fleet [][]verify.Publisher
	for i := range 9 {
		fleet = append(fleet, answering(i, 100, fmt.Sprint("0.17.", i), verify.Current), answering(10+i, 1, fmt.Sprint("\x1b[2J\n0.16.", i), verify.Outdated))
	}
	for _, width := range []int{20, 79} {
		lines := Picture(waitingFor(fleet...), width, noon)
		text := strings.Join(lines, "\n")
		tooWide := slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > width })
		if len(lines) > 20 || tooWide || strings.Contains(text, "\x1b") || strings.Count(text, "\n") != len(lines)-1 {
			t.Errorf("this does not fit %d columns:\n%s", width, text)
		}
		if !strings.HasSuffix(lines[1], markOtherBuild) || !strings.Contains(text, "░ 7 on other builds") {
			t.Errorf("the old hosts do not show:\n%s", text)
		}
	}
}

func TestAHostWithAnOldAndANewProcessCountsAsOld(t *testing.T) {
	current, old := answering(1, 1, "0.17.0", verify.Current), answering(1, 1, "0.16.1", verify.Outdated)
	for _, r := range []migrate.Result{waitingFor(current, old), waitingFor(old, current)} {
		if _, state := Progress(r, noon); state != "0 of 1 current; 1 on 0.16.1 (outdated)" {
			t.Errorf("got %s", state)
		}
	}
}

func TestAPipesStateIgnoresRoutesAndTime(t *testing.T) {
	r := midDeploy()
	line, state := Progress(r, noon)
	want := "Waiting: 7 of 10 current; 7 on 0.17.0; 2 on 0.16.1 (outdated); 1 not answering; " +
		"old hosts have 12 routes left, the last expiring in 3h; the first finding; 25m of the wait left"
	if line != want {
		t.Errorf("got %s", line)
	}
	r.Publishers[8].Records--
	if _, later := Progress(r, noon.Add(time.Minute)); later != state {
		t.Errorf("the state went from %q to %q", state, later)
	}
}

func TestTheMetricsNameABoundedNumberOfBlockers(t *testing.T) {
	r := Report{Result: waitingFor(answering(1, 50, "0.17.0", verify.Current), answering(2, 50, "", verify.Unknown), answering(3, 2, "0.16.1", verify.Outdated))}
	metrics := string(r.Render(Prometheus, Style{}))
	if strings.Count(metrics, "routegate_blocking_publisher{") != namedBlockers || strings.Count(metrics, `publisher="127.0.3.`) != 2 || strings.Contains(metrics, "127.0.1.") {
		t.Errorf("want %d blockers, both outdated ones among them:\n%s", namedBlockers, metrics)
	}
}
