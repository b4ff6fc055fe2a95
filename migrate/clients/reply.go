package clients

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"example.com/routegate/migrate/shards"
)

// maxRow is how much of a row is kept. A client chooses its own name, of any length.
const maxRow = 4096

// replyParser folds the raw reply to CLIENT LIST into hosts as it arrives, so
// that only one row is in memory at a time.
type replyParser struct {
	hosts hostSet
	// refusal is the error that Redis gave in place of a list.
	refusal string
	err     error

	pastHeader bool
	row        []byte
}

// Write never fails, so that the whole reply is read and the connection stays usable.
func (p *replyParser) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		p.row = append(p.row, part[:min(len(part), maxRow-len(p.row))]...)
		if bytes.HasSuffix(part, []byte("\n")) {
			p.takeRow(strings.TrimSpace(string(p.row)))
			p.row = p.row[:0]
		}
	}
	return len(data), nil
}

func (p *replyParser) takeRow(row string) {
	isHeader := !p.pastHeader
	p.pastHeader = true
	switch {
	case isHeader && strings.HasPrefix(row, "-"):
		p.refusal = row[1:]
	case isHeader && !strings.HasPrefix(row, "$"):
		p.err = errUnreadable
	case !isHeader && row != "":
		p.takeClient(row)
	}
}

var errUnreadable error = &withheld{"CLIENT LIST gives no readable address", "Keep the inventory complete."}

func (p *replyParser) takeClient(row string) {
	addr := field(row, "addr")
	unixSocket := strings.HasPrefix(addr, "/") || strings.Contains(field(row, "flags"), "U")
	// Redis prints "?:0" for a connection that has just been reset.
	if unixSocket || addr == "?:0" || field(row, "name") == shards.ClientName {
		return
	}
	host := addr[:max(strings.LastIndexByte(addr, ':'), 0)]
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		p.err = errUnreadable
		return
	}
	p.hosts.add(Host{
		IP: ip.Unmap(), Idle: seconds(field(row, "idle")), NewestAge: seconds(field(row, "age")),
		Connections: 1, Users: strings.Fields(field(row, "user")),
	})
}

// field returns one value from a row such as "id=7 addr=127.0.0.1:50312 name=". No value holds a space.
func field(row, name string) string {
	for pair := range strings.SplitSeq(row, " ") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// seconds gives 0 for a missing figure, which makes the host count as active.
func seconds(text string) time.Duration {
	count, _ := strconv.Atoi(text)
	return time.Duration(count) * time.Second
}
