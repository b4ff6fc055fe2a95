package prose

import (
	"cmp"
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Number(0), "0"}, {Number(999), "999"}, {Number(1234567), "1,234,567"}, {Number(-123456), "-123,456"},
		{Count(1, "node"), "1 node"}, {Count(1200, "node"), "1,200 nodes"},
		{Span(time.Millisecond), "1s"}, {Span(90 * time.Second), "1m30s"}, {Span(24*time.Hour - time.Second), "24h"},
		{Span(23*time.Hour + 41*time.Minute), "23h41m"}, {Span(73 * time.Hour), "3d1h"},
		{Safe("é \x1b[2J\n\xff\u202e'"), `é \x1b[2J\n\xff\u202e'`}, {Clip("ééééééé", 6), "ééé..."}, {Clip("éééééé", 6), "éééééé"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestCompare(t *testing.T) {
	sorted := []string{"", "127.0.1.9:5008", "127.0.1.10:5008", "127.0.2.1", "node", "node-9", "node-09", "node-10", "node-a"}
	for i, a := range sorted {
		for j, b := range sorted {
			if cmp.Compare(Compare(a, b), 0) != cmp.Compare(i, j) {
				t.Errorf("Compare(%q, %q) = %d", a, b, Compare(a, b))
			}
		}
	}
}
