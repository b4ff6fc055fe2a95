package scan

import (
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestHowValuesAreRead(t *testing.T) {
	const mib, gib, refused = 1 << 20, 1 << 30, commandCount
	for name, c := range map[string]struct {
		room            room
		allowed, denied command
	}{
		"room for a copy":            {room{limited: true, spare: 100 * mib, data: 50 * mib, keys: 1e5}, mget, mget},
		"no room for a copy":         {room{limited: true, spare: 40 * mib, data: 50 * mib, keys: 1e5}, getRange, refused},
		"over the limit":             {room{limited: true, spare: -mib, data: mib, keys: 10}, getRange, refused},
		"room for any single value":  {room{limited: true, spare: 4 * gib, data: 6 * gib, keys: 1e7}, getRange, mget},
		"no limit, on a full host":   {room{spare: gib, data: 6 * gib, keys: 1e7}, getRange, mget},
		"no limit, and large values": {room{spare: 20 * gib, data: gib, keys: 100}, getRange, mget},
		"a limit that is not told":   {room{hidden: true, spare: gib}, getRange, mget},
	} {
		for denial, want := range map[error]command{nil: c.allowed, errors.New("NOPERM"): c.denied} {
			got, err := (&gauge{rangesDenied: denial}).method(c.room)
			if err != nil {
				got = refused
			}
			if got != want {
				t.Errorf("%s, denial %v: command %d, want %d", name, denial, got, want)
			}
		}
	}
}

func TestPageSize(t *testing.T) {
	const far = 20 * time.Millisecond
	dense, sparse := page{keys: make([]want, 1002), examined: 1000}, page{examined: 1000}
	tight := room{limited: true, spare: 1 << 20, data: 1 << 30}
	got := []int{
		pageSize(0, page{}, room{}, 0), pageSize(0, dense, room{}, 40), pageSize(0, sparse, room{}, 40),
		pageSize(far, dense, room{}, 40), pageSize(far, sparse, room{}, 40),
		pageSize(far, page{}, tight, 0), pageSize(far, sparse, tight, 40), pageSize(far, dense, tight, 1<<20),
	}
	if want := []int{1000, 1000, 5000, 2500, 9600, 60, 630, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRepliesComeInAnyPieces(t *testing.T) {
	const stream = "*3\r\n$3\r\na\r\n\r\n$-1\r\n$9\r\nlong text\r\n$0\r\n\r\n:-2\r\n-ERR no\r\n$4\r\nover\r\n"
	for size := 1; size <= len(stream); size++ {
		values, keys := replies{longest: 4, capacity: 10}, replies{longest: 4, digest: new(maphash.Hash)}
		for _, r := range []*replies{&values, &keys} {
			for piece := range slices.Chunk([]byte(stream), size) {
				if _, err := r.Write(piece); err != nil {
					t.Fatal(err)
				}
			}
		}
		var texts []string
		var sizes []int64
		for _, answer := range values.list {
			texts, sizes = append(texts, values.text(answer)), append(sizes, answer.size)
		}
		if !slices.Equal(texts, []string{"a\r\n", "", "", "", "", "ERR no", ""}) || !slices.Equal(sizes, []int64{3, absent, 9, 0, -2, 0, 4}) {
			t.Fatalf("in pieces of %d: %q, %v", size, texts, sizes)
		}
		if long := keys.text(keys.list[2]); !strings.HasPrefix(long, "long...") {
			t.Fatalf("in pieces of %d, the long key is %q", size, long)
		}
	}
}
