// Package lua holds routegate's compare-and-delete scripts and the contracts
// that such scripts follow. The bytes of a released script never change, so
// its SHA can be pinned in a plan for good.
package lua

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
)

// Contract names what a script takes and when it deletes.
type Contract string

const (
	// OwnerDelete takes execution, lifecycle and orchestrator IDs, and deletes
	// when all three match.
	OwnerDelete Contract = "owner-delete"
	// LegacyDelete takes an execution ID, and deletes when it matches a record
	// that has no lifecycle_id key.
	LegacyDelete Contract = "legacy-delete"
	// LifecycleDelete takes execution and lifecycle IDs, and deletes when the
	// execution matches and so does the lifecycle, if the record has one.
	// It has no built-in script.
	LifecycleDelete Contract = "lifecycle-delete"
	// ExactDelete takes a record's bytes, and deletes when the key holds exactly those.
	ExactDelete Contract = "exact-delete"
)

// Contracts lists every contract.
func Contracts() []Contract {
	return []Contract{OwnerDelete, LegacyDelete, LifecycleDelete, ExactDelete}
}

// Answer is what a script returns. Unless it is Deleted, the record's bytes
// and absolute expiry are untouched.
type Answer int64

// The answers shared by all contracts.
const (
	Absent        Answer = 0 // there is no record
	Deleted       Answer = 1 // the caller owned the record, and it is gone
	Superseded    Answer = 2 // the record has another owner
	Unverifiable  Answer = 3 // the record does not say who owns it
	OwnerRequired Answer = 4 // the caller did not give every ID that the record needs
)

// Script is Lua source that claims to follow a contract.
type Script struct {
	Contract Contract
	Source   string
}

// SHA1 is the name under which Redis caches the script.
func (s Script) SHA1() string {
	sum := sha1.Sum([]byte(s.Source))
	return hex.EncodeToString(sum[:])
}

var (
	//go:embed owner_delete.lua
	ownerDelete string
	//go:embed legacy_delete.lua
	legacyDelete string
	//go:embed exact_delete.lua
	exactDelete string
)

// Builtins lists the built-in scripts that go by a record's IDs, which a starter plan pins.
func Builtins() []Script {
	return []Script{{OwnerDelete, ownerDelete}, {LegacyDelete, legacyDelete}}
}

// Shipped lists every built-in script: Builtins, and the exact-delete, which no plan needs to pin.
func Shipped() []Script { return append(Builtins(), Script{ExactDelete, exactDelete}) }

// Builtin returns the script that ships for a contract, if there is one.
func Builtin(contract Contract) (Script, bool) {
	for _, s := range Shipped() {
		if s.Contract == contract {
			return s, true
		}
	}
	return Script{}, false
}
