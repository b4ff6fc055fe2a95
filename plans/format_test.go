package plans

import "testing"

func TestCheckPrefix(t *testing.T) {
	for _, prefix := range []string{"sandbox:routing:", "routes:", "routegate2:", "a*[b]?\\"} {
		if err := CheckPrefix(prefix); err != nil {
			t.Errorf("%q: %v", prefix, err)
		}
	}
	for _, prefix := range []string{"r", "routegate", "routegate:", "routegate:routes:"} {
		wantError(t, CheckPrefix(prefix), "overlaps")
	}
	wantError(t, CheckPrefix(""), "empty")
}
