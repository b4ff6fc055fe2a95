package route_test

import (
	"testing"
	"time"

	"example.com/routegate/internal/route"
)

func TestOnlyALifecycleIDWithoutAPlacementShowsTheFix(t *testing.T) {
	at := time.Unix(1e9, 0)
	for fields, want := range map[string]route.Writes{
		``:                    {LastWrite: at, LastLegacyWrite: at},
		`,"lifecycle_id":"l"`: {LastWrite: at, ShowsFix: true, LastFixWrite: at},
		`,"lifecycle_id":"l","network_placement":{}`: {LastWrite: at},
	} {
		record := route.Classify(`{"orchestrator_id":"o","orchestrator_ip":"127.0.0.1","execution_id":"e"` + fields + `}`)
		var got route.Writes
		got.Note(&record, at)
		if got != want {
			t.Errorf("%q: got %+v, want %+v", fields, got, want)
		}
	}
}

func TestHoldingsAddUpInEitherOrder(t *testing.T) {
	early, late := time.Unix(1e9, 0), time.Unix(2e9, 0)
	a := route.Holdings{Records: 2, Legacy: 2, NeverExpire: 1, FirstWrite: early, Writes: route.Writes{LastWrite: early, LastLegacyWrite: early}}
	b := route.Holdings{Records: 1, FirstWrite: late, Writes: route.Writes{LastWrite: late, ShowsFix: true, LastFixWrite: late}}
	want := route.Holdings{Records: 3, Legacy: 2, NeverExpire: 1, FirstWrite: early, Writes: route.Writes{LastWrite: late, LastLegacyWrite: early, ShowsFix: true, LastFixWrite: late}}
	for _, pair := range [][2]route.Holdings{{a, b}, {b, a}} {
		got := pair[0]
		got.Add(pair[1])
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
