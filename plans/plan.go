// Package plans turns a YAML plan into a validated value, and resolves the
// secrets and certificates that it refers to.
package plans

import (
	"net/netip"
	"time"

	"example.com/routegate/lua"
)

// Plan is a validated plan: defaults are filled in, paths are resolved against
// the plan's folder, and every script matches its pin.
type Plan struct {
	Name       string
	Redis      Redis
	Records    Records
	Scripts    []lua.Script
	Publishers Publishers
	// Digest is the SHA-256, in hex, of the plan file.
	Digest string
}

// Redis says where the route records live.
type Redis struct {
	URL      string
	Username string
	Password Secret
	TLS      *TLS
	Sentinel *Sentinel
	// AddressMap maps an announced host:port to a reachable one.
	AddressMap       map[string]string
	ReplicasOptional bool
}

// Sentinel makes Redis.URL name a Sentinel.
type Sentinel struct {
	Master   string
	Username string
	Password Secret
}

// Secret says where a password or token is kept: at most one field is set.
type Secret struct {
	Env  string
	File string
}

// TLS holds client-side TLS settings. Verification cannot be turned off.
type TLS struct {
	CAFile     string
	CertFile   string
	KeyFile    string
	ServerName string
}

// Records says which keys are route records, and how many of each class may remain.
type Records struct {
	Prefix     string
	AllowEmpty bool
	// MaxLegacy and MaxUnverifiable are nil for no limit.
	MaxLegacy       *int
	MaxUnverifiable *int
}

// Publishers says how to find the publishers and what makes one current.
type Publishers struct {
	MinVersion string
	// Commits are lower-case hex, seven digits at least.
	Commits       []string
	AtLeast       int
	StableFor     time.Duration
	Probe         Probe
	Inventory     []Source
	OwnerNetworks []netip.Prefix
	Waivers       []Waiver
}

// ProbeType is how a publisher is asked for its version.
type ProbeType string

// The probe types.
const (
	ProbeGRPC      ProbeType = "grpc"
	ProbeHTTP      ProbeType = "http"
	ProbeHeartbeat ProbeType = "heartbeat"
)

// Probe says how to ask a publisher for its version.
type Probe struct {
	Type ProbeType
	// Port serves addresses that have none; 0 when the plan gives none.
	Port    int
	Timeout time.Duration
	TLS     *TLS
	Token   Secret
	// Path and the fields belong to the HTTP probe. A field is a dotted JSON
	// path, or empty when that fact is not to be read.
	Path          string
	VersionField  string
	CommitField   string
	InstanceField string
}

// Source is one inventory entry: exactly one of Static, File, Command,
// Kubernetes and Nomad is set.
type Source struct {
	Static     []string
	File       string
	Command    *Command
	Kubernetes *Kubernetes
	Nomad      *Nomad
	// Timeout bounds the whole listing.
	Timeout time.Duration
}

// Command is a program that prints one address a line. It runs without a shell, in Dir.
type Command struct {
	Argv []string
	Dir  string
}

// Kubernetes selects pods. An empty Namespace means the context's own, and "*" all.
type Kubernetes struct {
	Kubeconfig string
	Context    string
	Namespace  string
	Selector   string
	// PodIP reaches a pod at its own IP and not at its host's.
	PodIP bool
}

// Nomad selects the allocations of every job whose ID has a prefix. Empty
// fields fall back to the NOMAD_* variables; the namespace "*" means all.
type Nomad struct {
	Address    string
	Region     string
	Namespaces []string
	JobPrefix  string
	Token      Secret
}

// Waiver excuses a publisher that does not answer, named by address or
// instance ID, up to the instant Until.
type Waiver struct {
	Publisher string
	Reason    string
	Until     time.Time
}
