package shards

import (
	"fmt"
	"strconv"
	"testing"

	"example.com/routegate/internal/testbed/redistest"
)

func TestSlotAgreesWithRedis(t *testing.T) {
	server := redistest.Start(t, "cluster-enabled yes")
	for _, key := range []string{"", "a", "sandbox:routing:i1", "{a}b", "x{a}{b}", "{}a", "{}{a}", "a{", "}a{b", "{{a}}", "\xff\x00é"} {
		if want := server.Do("CLUSTER", "KEYSLOT", key); strconv.Itoa(Slot(key)) != want {
			t.Errorf("Slot(%q) = %d, want %s", key, Slot(key), want)
		}
	}
}

func TestParseMembers(t *testing.T) {
	members, err := parseMembers(`a :7001@17001 myself,master - 0 0 1 connected 0-5 9 [9->-b]
b ::1:7002@17002,node-b.test,shard-id=x master,fail? - 0 0 2 connected 6-8
c Localhost:7003@1122 slave,fail a 0 0 1 disconnected
d :0@0 slave,noaddr a 0 0 1 disconnected
e 127.0.0.1:7005@17005 handshake - 0 0 0 connected
`, "127.0.0.1:7001")
	const want = "[{a {127.0.0.1:7001  false} primary - true 1 [{0 5} {9 9}] true} {b {[::1]:7002 node-b.test false} primary - false 2 [{6 8}] false} " +
		"{c {Localhost:7003  false} replica a false 1 [] false} {d {:0  false} replica a false 1 [] false}]"
	if got := fmt.Sprint(members); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	for _, text := range []string{"a b c", "a :1@2 master - 0 0 1 connected 0-16384", "a :1@2 master - 0 0 1 connected x"} {
		if _, err := parseMembers(text, ""); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
