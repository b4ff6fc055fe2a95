package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"example.com/routegate/internal/gate"
)

func TestEveryCommandGivesTheSameLoginHint(t *testing.T) {
	t.Parallel()
	w := standalone(t)
	w.server.Do("CONFIG", "SET", "requirepass", password)
	for _, command := range []string{"scan", "status", "list"} {
		start(t, nil, command, "--redis", "redis://word@"+w.server.Addr).wait().exits(3).says("needs a colon")
	}
}

func TestTheGatesLineSaysWhenItOpened(t *testing.T) {
	t.Parallel()
	w := standalone(t).withFixedPublisher(newVersion)
	w.minVersion = oldVersion
	w.run("apply").exits(0)
	opened := regexp.MustCompile(`"changed_at":"[^"]*"`).ReplaceAllString(w.server.Do("GET", gate.StateKey), `"changed_at":"2020-01-02T03:04:05Z"`)
	w.server.Do("SET", gate.StateKey, opened)
	w.minVersion = newVersion
	w.run("apply").exits(0).gate(true, 2)
	w.run("status", "--format", "text").exits(0).says("open, epoch 2, since 2020-01-02 03:04:05Z")
}

func TestAnInstanceFieldThatNoReplyHasIsNamed(t *testing.T) {
	t.Parallel()
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"id": "a", "version": %q}`, newVersion)
	}))
	defer publisher.Close()
	w := standalone(t)
	w.recordKeys = []string{"allow_empty: true"}
	for field, absent := range map[string]bool{"id": false, "instance": true} {
		w.publisherKeys = []string{
			fmt.Sprintf("probe: {type: http, path: /, version_field: version, instance_field: %s, timeout: 10s}", field),
			fmt.Sprintf("inventory: [static: [%q]]", publisher.Listener.Addr()),
		}
		if o := w.run("verify").exits(0); strings.Contains(o.stdout, "no reply has the field "+field) != absent {
			o.fail("want the field %s to be called absent: %t", field, absent)
		}
	}
}
