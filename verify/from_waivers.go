package verify

import (
	"regexp"
	"strings"
	"time"

	"example.com/routegate/plans"
)

const sourceWaivers = "waivers"

// uuid is the form of instance and allocation IDs, which is a valid host name too.
var uuid = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

// fromWaivers has each waived address asked: a waiver never stands in for asking.
func fromWaivers(waivers []plans.Waiver, e Evidence, now time.Time) []sighting {
	instances := map[string]bool{}
	for _, o := range e.Owners {
		instances[strings.ToLower(o.ID)] = o.ID != o.IP
	}
	for _, h := range e.Heartbeats {
		instances[strings.ToLower(h.Instance)] = h.Instance != addrInRedis(h.Addr).Host && h.Instance != h.Addr
	}
	var found []sighting
	for _, w := range waivers {
		namesInstance := instances[strings.ToLower(w.Publisher)] || uuid.MatchString(w.Publisher)
		if namesInstance || now.After(w.Until) {
			continue
		}
		addr := addrInRedis(w.Publisher)
		found = append(found, sighting{
			source: sourceWaivers, addr: addr, wholeHost: addr.Port == 0, origin: operator, ask: askAlways, certainty: ifAlive,
		})
	}
	return found
}
