package connect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/routegate/internal/hostlist"
	"example.com/routegate/internal/redisurl"
	"example.com/routegate/plans"
)

const (
	redisPort    = 6379
	sentinelPort = 26379
)

// addressVariables may hold the address, in this order of precedence.
var addressVariables = []string{"REDIS_CLUSTER_URL", "REDIS_URL"}

// address is a Redis URL, and where it was found.
type address struct {
	redisurl.URL
	source  string
	fromEnv bool
}

func parseAddress(source, text string) (address, error) {
	url, err := redisurl.Parse(text)
	if err != nil {
		return address{}, fmt.Errorf("%s: %w", source, err)
	}
	return address{URL: url, source: source}, nil
}

// seeds returns the addresses, each with a port.
func (a address) seeds(plan plans.Redis) []hostlist.Addr {
	port := redisPort
	if plan.Sentinel != nil || a.Master != "" {
		port = sentinelPort
	}
	seeds := slices.Clone(a.Seeds)
	for i := range seeds {
		seeds[i].Port = cmp.Or(seeds[i].Port, port)
	}
	return seeds
}

func chooseAddress(plan plans.Redis, flagURL string, getenv func(string) string) (address, error) {
	if flagURL == "" && plan.URL == "" {
		return addressFromEnv(plan, getenv)
	}
	if flagURL == "" {
		return planAddress(plan)
	}
	flag, err := parseAddress("--redis", flagURL)
	if err != nil || flag.Scheme != "" || plan.URL == "" {
		return flag, err
	}
	// A bare address replaces only the address. Dropping the plan's rediss://
	// with it would send the password in the clear.
	merged, err := planAddress(plan)
	merged.Seeds, merged.source = flag.Seeds, flag.source
	return merged, err
}

func planAddress(plan plans.Redis) (address, error) {
	a, err := parseAddress("redis.url", plan.URL)
	if plan.InheritsTLS {
		a.Scheme = "rediss"
	}
	return a, err
}

func addressFromEnv(plan plans.Redis, getenv func(string) string) (address, error) {
	var found []address
	for _, name := range addressVariables {
		if strings.TrimSpace(getenv(name)) == "" {
			continue
		}
		a, err := parseAddress(name, getenv(name))
		if err != nil {
			return address{}, err
		}
		a.fromEnv = true
		found = append(found, a)
	}
	if len(found) == 0 {
		return address{}, errors.New("no Redis address; pass --redis HOST:PORT, set redis.url in the plan, or export REDIS_CLUSTER_URL or REDIS_URL")
	}
	if len(found) == 1 {
		return found[0], nil
	}
	how := difference(found[0], found[1], plan, getenv)
	if how != "" {
		return address{}, fmt.Errorf("REDIS_CLUSTER_URL and REDIS_URL disagree: %s; unset the one that is wrong, or choose with --redis or redis.url", how)
	}
	return found[0], nil
}

// difference says how two addresses disagree, or returns "" if they name the same Redis in the same way.
func difference(a, b address, plan plans.Redis, getenv func(string) string) string {
	seedsA, seedsB := a.seeds(plan), b.seeds(plan)
	shareSeed := slices.ContainsFunc(seedsA, func(seed hostlist.Addr) bool {
		return slices.ContainsFunc(seedsB, func(other hostlist.Addr) bool { return sameSeed(seed, other) })
	})
	// A wrong TLS variable is reported when the chosen address is resolved.
	tlsA, _ := usesTLS(a, plan.TLS, getenv)
	tlsB, _ := usesTLS(b, plan.TLS, getenv)
	switch {
	case !shareSeed:
		return fmt.Sprintf("they name %s and %s", seedsA[0], seedsB[0])
	case a.DB != b.DB:
		return fmt.Sprintf("they name databases %d and %d", a.DB, b.DB)
	case a.Master != b.Master:
		return "they differ in master_name"
	case tlsA != tlsB:
		return "only one of them uses TLS"
	}
	return ""
}

func sameSeed(a, b hostlist.Addr) bool {
	return a.Port == b.Port && strings.TrimSuffix(a.Host, ".") == strings.TrimSuffix(b.Host, ".")
}
