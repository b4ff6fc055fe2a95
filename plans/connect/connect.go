// Package connect turns what a plan refers to into what a connection needs:
// an address, secrets and certificates. It contacts nothing.
package connect

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"

	"example.com/routegate/internal/secret"
	"example.com/routegate/plans"
)

// Redis is all that it takes to reach Redis.
type Redis struct {
	// Addr is the host:port of any one node, or of a Sentinel if SentinelMaster is set.
	Addr string
	// MoreSeeds are tried in order when Addr does not answer.
	MoreSeeds []string
	// Source says where the address came from: "--redis", "redis.url" or a variable's name.
	Source string
	DB     int
	// A Username must be logged in even if Password is empty.
	Username string
	Password secret.Value
	// PasswordWithheld is set if a password was left out because it is meant for TLS, and TLS is nil.
	PasswordWithheld bool
	// UserWithoutPassword is set for redis://word@host if no password goes with it. The word may be one.
	UserWithoutPassword bool
	// TLS is nil for plaintext. It has a ServerName only if the plan gives one.
	TLS *tls.Config

	SentinelMaster   string
	SentinelUsername string
	SentinelPassword secret.Value

	AddressMap       map[string]string
	ReplicasOptional bool
}

// Resolve combines the --redis flag, the plan and the environment, in that order of
// precedence. The zero plans.Redis stands for no plan.
func Resolve(plan plans.Redis, flagURL string, getenv func(string) string) (Redis, error) {
	address, err := chooseAddress(plan, flagURL, getenv)
	if err != nil {
		return Redis{}, err
	}
	seeds := address.seeds(plan)
	conn := Redis{
		Addr: seeds[0].String(), Source: address.source, DB: address.DB, Username: cmp.Or(address.Login.Username, plan.Username),
		AddressMap: plan.AddressMap, ReplicasOptional: plan.ReplicasOptional,
	}
	for _, seed := range seeds[1:] {
		conn.MoreSeeds = append(conn.MoreSeeds, seed.String())
	}

	conn.TLS, err = redisTLS(address, plan.TLS, getenv)
	if err != nil {
		return Redis{}, err
	}
	logins := loginReader{getenv: getenv}
	if conn.TLS == nil {
		logins.keepOutOfPlaintext(plan)
	}
	conn.Password, err = logins.redisPassword(address.Login, plan.Password)
	if err != nil {
		return Redis{}, fmt.Errorf("the Redis password: %w", err)
	}
	if err := conn.setSentinel(address, plan.Sentinel, &logins); err != nil {
		return Redis{}, err
	}
	conn.PasswordWithheld = logins.withheld
	conn.UserWithoutPassword = (address.Login.NoColon && conn.Password == "") || (address.SentinelLogin.NoColon && conn.SentinelPassword == "")
	return conn, nil
}

func (conn *Redis) setSentinel(address address, inPlan *plans.Sentinel, logins *loginReader) error {
	sentinel := cmp.Or(inPlan, &plans.Sentinel{})
	conn.SentinelMaster = cmp.Or(address.Master, sentinel.Master)
	if inPlan != nil && inPlan.Master != conn.SentinelMaster {
		return errors.New(address.source + " has a master_name that differs from redis.sentinel.master; keep the one that is right")
	}
	conn.SentinelUsername = cmp.Or(address.SentinelLogin.Username, sentinel.Username)
	var err error
	conn.SentinelPassword, err = logins.password(address.SentinelLogin, sentinel.Password)
	if err != nil {
		return fmt.Errorf("the Sentinel password: %w", err)
	}
	return nil
}
