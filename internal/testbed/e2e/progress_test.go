package e2e_test

import (
	"strings"
	"testing"

	"example.com/routegate/internal/testbed"
	"example.com/routegate/internal/testbed/stockfleet"
)

func TestAPipeFollowsADeploy(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(oldVersion, oldVersion)
	waiting := w.start("verify", "--wait", "5m")
	waiting.await("Waiting: 0 of 2 current; 2 on 0.16.1 (outdated); old hosts have 8 routes left, the last expiring in ")
	w.upgrade(w.fleet[0], 4)
	waiting.await("Waiting: 1 of 2 current; 1 on 0.17.0; 1 on 0.16.1 (outdated); old hosts have 4 routes left")
	w.upgrade(w.fleet[1], 4)
	w.own(w.fleet[1], 1, 0)
	if o := waiting.wait().exits(0).says("of the wait left"); strings.ContainsAny(o.stderr, "\r\x1b█") {
		o.fail("want plain lines")
	}
}

func TestAFailingReportListsOnlyThePublishersThatBlock(t *testing.T) {
	t.Parallel()
	w := standalone(t).publishers(newVersion, oldVersion, newVersion)
	healthy, old := w.fleet[0].Addr(), w.fleet[1].Addr()
	for _, command := range []string{"verify", "preflight", "apply"} {
		if o := w.run(command, "--format", "text").exits(1).says("2 current, 1 outdated", old); strings.Contains(o.stdout, healthy) {
			o.fail("want %s only counted", healthy)
		}
	}
	w.run("verify", "--format", "text", "--all").exits(1).says(healthy, old)
}

func TestWatchServesItsCurrentReportAndNamesWhoBlocks(t *testing.T) {
	t.Parallel()
	w, _ := upgraded(t)
	w.publisherKeys = []string{"owner_networks: [127.0.5.0/24]"}
	w.run("apply").exits(0)
	listen := nowhere()
	w.start("watch", "--interval", "100ms", "--listen", listen)
	awaitPage := func(beginning string) string {
		var page string
		testbed.Eventually(t, beginning, func() bool {
			page = servedPage(listen, "/")
			return strings.HasPrefix(page, beginning)
		})
		return page
	}
	const blocker = "routegate_blocking_publisher{"
	awaitPage("PASS  watch")
	if metrics := scrape(listen); !strings.Contains(metrics, "routegate_verdict") || strings.Contains(metrics, blocker) {
		t.Errorf("want no blocker:\n%s", metrics)
	}

	old := w.stock.Publisher(insideHost(1), stockfleet.Old)
	if page := awaitPage("FAIL  watch"); !strings.Contains(page, old.Endpoint.Addr()+" runs 0.16.1") {
		t.Errorf("want the old publisher named:\n%s", page)
	}
	named := `publisher="` + old.Endpoint.Addr() + `",state="outdated"} 1`
	if metrics := scrape(listen); strings.Count(metrics, blocker) != 1 || !strings.Contains(metrics, named) {
		t.Errorf("want one blocker, with %s:\n%s", named, metrics)
	}
	if page := servedPage(listen, "/other"); page != "" {
		t.Errorf("another path serves:\n%s", page)
	}
}
