package scan

import (
	"strings"
	"time"

	"example.com/routegate/internal/route"
)

// The most bytes that a record may have in its value, in its key and in each ID. Beyond them it is unverifiable.
const (
	MaxValue = 1 << 20
	MaxKey   = 1024
	MaxID    = 256
)

// What PTTL answers in place of a time.
const (
	noExpiry = -1
	noKey    = -2
)

// longestTTL keeps a TTL within what a time.Duration holds.
const longestTTL = 250 * 365 * 24 * time.Hour

// Record is one key as it was read. Its strings share a buffer that the next read
// overwrites: keep a Clone, or a strings.Clone of single fields.
type Record struct {
	// Key is cut short, and ends in a hash, if a scan finds it longer than MaxKey.
	Key string
	route.Record
	// Value is the record's exact bytes. It is empty if the key holds no string, or one that is too large to read.
	Value string
	// Expires is by the local clock, and zero for a record that never expires.
	Expires time.Time
	// Written is by the local clock, and zero if the record does not tell.
	Written time.Time
}

// Gone reports whether the key did not exist when it was read.
func (r Record) Gone() bool { return r.Class == "" }

// Clone returns a copy that stays valid.
func (r Record) Clone() Record {
	for _, text := range []*string{
		&r.Key, &r.Value, &r.ExecutionID, &r.LifecycleID, &r.OrchestratorID, &r.OrchestratorIP, &r.StartedAt, &r.MaxHours,
	} {
		*text = strings.Clone(*text)
	}
	return r
}

// setTTL takes in what PTTL answered.
func (r *Record) setTTL(milliseconds int64, now time.Time) {
	switch milliseconds {
	case noKey:
		*r = Record{Key: r.Key}
	case noExpiry:
	default:
		r.Expires = now.Add(time.Duration(min(milliseconds, longestTTL.Milliseconds())) * time.Millisecond)
	}
}

func unverifiable(reason route.Reason) route.Record {
	return route.Record{Class: route.Unverifiable, Reason: reason}
}

// dropLongIDs keeps IDs beyond MaxID out of every count and report. A record that has one is unverifiable.
func (r *Record) dropLongIDs() {
	for _, id := range [...]*string{&r.ExecutionID, &r.LifecycleID, &r.OrchestratorID, &r.OrchestratorIP} {
		if len(*id) > MaxID {
			*id, r.Class, r.Reason = "", route.Unverifiable, route.IDTooLong
		}
	}
}
