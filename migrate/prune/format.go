package prune

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/routegate/migrate/shards"
	"example.com/routegate/plans/connect"
)

// A backup is JSON Lines: a Header, a line for each record, and a closing line. docs/state.md describes it.
const (
	formatName    = "routegate-backup"
	formatVersion = 1
)

// Header is a backup's first line.
type Header struct {
	Format    string    `json:"format"`
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	By        string    `json:"by"`
	Reason    string    `json:"reason,omitempty"`
	Plan      string    `json:"plan,omitempty"`
	Prefix    string    `json:"prefix"`
	Origin
}

// Origin tells one Redis from another.
type Origin struct {
	Environment string `json:"environment,omitempty"`
	// Addrs are the address that the operator gave, and then those of the primaries.
	Addrs []string `json:"addrs"`
	DB    int      `json:"db"`
	// ServerIDs are the primaries' run and replication IDs, which hold when the address is another.
	ServerIDs []string `json:"server_ids"`
}

// differences says why a Redis does not seem to be the one that a backup came from, or "" if it does.
func (o Origin) differences(here Origin) string {
	bothNamed := o.Environment != "" && here.Environment != ""
	switch {
	case bothNamed && o.Environment != here.Environment:
		return fmt.Sprintf("the environment %.64q, not %.64q", o.Environment, here.Environment)
	case o.DB != here.DB:
		return fmt.Sprintf("database %d, not %d", o.DB, here.DB)
	case !overlap(o.Addrs, here.Addrs) && !overlap(o.ServerIDs, here.ServerIDs):
		return fmt.Sprintf("the Redis at %.100s, not the one at %s", o.Addrs[0], here.Addrs[0])
	default:
		return ""
	}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

func parseHeader(text []byte) (Header, error) {
	var h Header
	// A later version may give the other fields other types, so the version is judged first.
	err := json.Unmarshal(text, &h)
	switch {
	case h.Format != formatName:
		return h, errors.New("it is not the first line of a backup that `routegate prune` wrote")
	case h.Version > formatVersion:
		return h, fmt.Errorf("the backup has version %d, and this release reads %d: use the release that wrote it", h.Version, formatVersion)
	case err != nil, h.Version < 1, len(h.Addrs) == 0:
		return h, errors.New("the header is damaged")
	default:
		return h, nil
	}
}

// closing is a backup's last line. A run that was killed leaves none.
type closing struct {
	Records *int `json:"records"`
}

// parseClosing reports whether a line is the closing line, and gives its count.
func parseClosing(text []byte) (records int, ok bool) {
	var c closing
	if json.Unmarshal(text, &c) != nil || c.Records == nil {
		return 0, false
	}
	return *c.Records, true
}

// Saved is one record in a backup.
type Saved struct {
	Key, Value string
	// ExpiresAt is in Unix milliseconds by Redis's clock, and 0 for a record that never expires.
	ExpiresAt int64
}

// line is a Saved as it is stored. JSON strings hold only UTF-8, so other bytes go in base64.
type line struct {
	Key         string `json:"key,omitempty"`
	KeyBase64   []byte `json:"key_base64,omitempty"`
	Value       string `json:"value,omitempty"`
	ValueBase64 []byte `json:"value_base64,omitempty"`
	ExpiresAt   int64  `json:"expires_at_ms"`
	CRC32       uint32 `json:"crc32"`
}

func (s Saved) checksum() uint32 {
	return crc32.ChecksumIEEE([]byte(s.Key + "\n" + s.Value + "\n" + strconv.FormatInt(s.ExpiresAt, 10)))
}

func (s Saved) line() line {
	l := line{ExpiresAt: s.ExpiresAt, CRC32: s.checksum()}
	l.Key, l.KeyBase64 = textOrBytes(s.Key)
	l.Value, l.ValueBase64 = textOrBytes(s.Value)
	return l
}

func textOrBytes(text string) (string, []byte) {
	if utf8.ValidString(text) {
		return text, nil
	}
	return "", []byte(text)
}

func parseSaved(text []byte) (Saved, error) {
	var l line
	if err := json.Unmarshal(text, &l); err != nil {
		return Saved{}, errors.New("it is not a record in JSON")
	}
	s := Saved{Key: l.Key + string(l.KeyBase64), Value: l.Value + string(l.ValueBase64), ExpiresAt: l.ExpiresAt}
	switch {
	case s.Key == "", s.Value == "", s.ExpiresAt < 0:
		return s, errors.New("the record lacks its key, its value or its expiry")
	case s.checksum() != l.CRC32:
		return s, errors.New("the record does not match its checksum")
	default:
		return s, nil
	}
}

// OriginOf describes the Redis that has the given primaries.
func OriginOf(conn connect.Redis, environment string, primaries []shards.Node) Origin {
	// One Sentinel can serve several Redis deployments, so its address alone names none.
	o := Origin{Environment: environment, DB: conn.DB, Addrs: []string{strings.TrimSuffix(conn.Addr+"/"+conn.SentinelMaster, "/")}}
	for _, node := range primaries {
		if !slices.Contains(o.Addrs, node.Addr) {
			o.Addrs = append(o.Addrs, node.Addr)
		}
		for _, field := range []string{"run_id", "master_replid", "master_replid2"} {
			isSet := strings.Trim(node.Info(field), "0") != ""
			if isSet {
				o.ServerIDs = append(o.ServerIDs, node.Info(field))
			}
		}
	}
	return o
}
