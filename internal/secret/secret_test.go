package secret

import (
	"fmt"
	"testing"
)

func TestScrub(t *testing.T) {
	for text, want := range map[string]string{
		"wrong password hunter2.":             "wrong password [redacted].",
		`401: "Bearer ey.J-x_1", Basic dTpw=`: `401: "Bearer [redacted]", Basic [redacted]`,
		"bad proxy htp://u:p@ss@127.0.0.1/a":  "bad proxy htp://[redacted]@127.0.0.1/a",
		"http://127.0.0.1/a@b":                "http://127.0.0.1/a@b",
	} {
		if got := Scrub(text, "", "hunter2"); got != want {
			t.Errorf("Scrub(%q) = %q", text, got)
		}
	}
	if got := fmt.Sprintf("%v %+v %#v", Value("a"), struct{ P Value }{"a"}, Value("a")); got != "[redacted] {P:[redacted]} [redacted]" {
		t.Errorf("a Value prints as %s", got)
	}
}
