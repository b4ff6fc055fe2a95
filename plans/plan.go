// Package plans turns a YAML plan into a validated value.
//
// The struct tags in this file declare the plan's keys, once, for the loader,
// its suggestions and the JSON Schema. strictyaml.Field explains them.
package plans

import (
	"net/netip"
	"time"

	"example.com/routegate/lua"
)

// Plan is a validated plan: defaults are filled in, paths are resolved against
// the folder of the file that holds them, and every script matches its pin.
type Plan struct {
	Name string
	// Environment is empty if the plan names none.
	Environment string
	// Fence is nil if the plan asks for none.
	Fence *Fence
	// Inputs are the paths of the plan's own files, and of every file that it names.
	Inputs     []string
	Redis      Redis
	Records    Records
	Scripts    []lua.Script
	Publishers Publishers
	// Digest is the SHA-256, in hex, of the plan file. With extends, it is that of
	// the files' own digests, one a line, from the plan to its last base.
	Digest string
	// Skipped is set only by LoadPartly, to the problems that it passed over.
	Skipped Problems
}

// document is a plan as written, before its scripts are read.
type document struct {
	Version     string     `key:"version,required" as:"format" doc:"the plan format, which is 1"`
	Extends     string     `key:"extends" as:"path" doc:"the file of the base plan"`
	Name        string     `key:"name,blank" as:"sentence" doc:"a name for the rollout"`
	Environment string     `key:"environment" as:"environment" doc:"the name of the environment that the plan is for"`
	Redis       Redis      `key:"redis,blank" doc:"where the route records live"`
	Records     Records    `key:"records,blank" doc:"which keys are route records, and how many of each class may remain"`
	Scripts     []pin      `key:"scripts,required" doc:"the delete scripts, each with its contract, source and SHA"`
	Publishers  Publishers `key:"publishers,required" doc:"how to find the publishers, and what makes one current"`
	Fence       *Fence     `key:"fence" doc:"the Redis users that may run only pinned scripts on route keys"`
}

// Fence makes Redis refuse every script on a route key that is not pinned.
type Fence struct {
	Users []string `key:"users,required" as:"acl-user" doc:"the ACL users that publishers log in as, such as default"`
}

// pin is one entry of scripts: exactly one of Builtin, File and GoSource is set.
type pin struct {
	Contract lua.Contract `key:"contract,required" as:"contract" doc:"the contract that the script follows"`
	Builtin  bool         `key:"builtin" as:"switch" doc:"true, for the script that ships with routegate"`
	File     string       `key:"file" as:"path" doc:"a file that holds the script's exact bytes"`
	GoSource *goSource    `key:"go_source" doc:"a variable or constant in a Go file that holds the script"`
	SHA1     string       `key:"sha1,required" as:"sha1" doc:"the SHA-1 of the script's exact bytes"`

	source string
}

type goSource struct {
	File string `key:"file,required" as:"path" doc:"the Go file that declares the script"`
	Name string `key:"name,required" as:"text" doc:"the name of a package-level variable or constant"`
}

// Redis says where the route records live.
type Redis struct {
	URL      string    `key:"url" as:"redis-url" doc:"host:port, or a redis:// or rediss:// URL, of any one node, or of several between commas"`
	Username string    `key:"username,blank" as:"text" doc:"the ACL user"`
	Password Secret    `key:"password,either" doc:"the Redis password"`
	TLS      *TLS      `key:"tls,switch" doc:"true, or the TLS settings"`
	Sentinel *Sentinel `key:"sentinel" doc:"the settings for a url that names a Sentinel"`
	// AddressMap maps an announced host:port to a reachable one, both in the
	// canonical form of hostlist.Addr.
	AddressMap       map[string]string `key:"address_map,blank" as:"host:port" doc:"a reachable host:port for each one that a node announces"`
	ReplicasOptional bool              `key:"replicas" as:"replicas" default:"required" doc:"required, or optional if an unreachable replica should only warn"`
	// InheritsTLS is set if URL has no scheme, and replaces a base's rediss:// URL.
	InheritsTLS bool
}

// Sentinel makes Redis.URL name a Sentinel.
type Sentinel struct {
	Master   string `key:"master,required" as:"text" doc:"the name under which Sentinel monitors the primary"`
	Username string `key:"username,blank" as:"text" doc:"Sentinel's own ACL user"`
	Password Secret `key:"password,either" doc:"Sentinel's own password"`
}

// Secret says where a password or token is kept: Env or File, or neither.
type Secret struct {
	Env  string `key:"env" as:"variable" doc:"the name of an environment variable that holds"`
	File string `key:"file" as:"path" doc:"a file that holds"`
	// PlainlyPath is set if File can be shown: it is not the secret itself, typed in the wrong place.
	PlainlyPath bool
	// NeedsTLS is set if a plan turned off the TLS of its base, and named no secret of its own.
	NeedsTLS bool
}

// Named reports whether the plan says where the secret is.
func (s Secret) Named() bool { return s.Env != "" || s.File != "" }

// TLS holds client-side TLS settings. Verification cannot be turned off.
type TLS struct {
	CAFile     string `key:"ca_file" as:"path" doc:"a PEM file of the authorities to trust in place of the system's"`
	CertFile   string `key:"cert_file" as:"path" doc:"a PEM file with the client certificate"`
	KeyFile    string `key:"key_file" as:"path" doc:"a PEM file with the client certificate's key"`
	ServerName string `key:"server_name" as:"host" group:"identity" doc:"the name that the server's certificate must have"`
	// SpiffeID belongs to a probe, and takes the place of the check of the name.
	SpiffeID string `key:"spiffe_id" as:"spiffe-id" group:"identity" doc:"the spiffe:// URI that a publisher's certificate must have"`
}

// Records says which keys are route records, and how many of each class may remain.
type Records struct {
	Prefix     string `key:"prefix" as:"prefix" doc:"the literal start of every route record's key"`
	AllowEmpty bool   `key:"allow_empty" as:"switch" default:"false" doc:"true, if finding no records at all may pass"`
	// The limits are nil for no limit.
	MaxLegacy       *int `key:"max_legacy" as:"count" doc:"the most legacy records that may remain"`
	MaxUnverifiable *int `key:"max_unverifiable" as:"count" doc:"the most unverifiable records that may remain"`
	MaxOrphaned     *int `key:"max_orphaned" as:"count" doc:"the most records whose sandbox is gone that may remain"`
}

// Publishers says how to find the publishers and what makes one current.
type Publishers struct {
	MinVersion string `key:"min_version" as:"version" doc:"the first publisher version that has the fix"`
	// Commits are lower-case hex, seven digits at least.
	Commits   []string      `key:"commits,blank" as:"commit" doc:"the commits of builds that have the fix, whatever their version"`
	AtLeast   int           `key:"at_least" as:"positive" default:"1" doc:"the fewest distinct current publishers that may pass"`
	StableFor time.Duration `key:"stable_for" as:"duration" default:"0s" doc:"the time over which every round must pass"`
	Probe     Probe         `key:"probe,required" doc:"how to ask a publisher for its version, such as {type: grpc, port: 5008}"`
	// Inventory is nil if the plan has none, and empty if it says [].
	Inventory     []Source       `key:"inventory,none" doc:"the sources that list publishers, or [] for none"`
	OwnerNetworks []netip.Prefix `key:"owner_networks,blank" as:"network" doc:"the networks in which an address found in a record may be probed"`
	Waivers       []Waiver       `key:"waivers,blank" doc:"the publishers that are excused for not answering"`
	// FindByConnection and LifecycleWrites have defaults that depend on the probe's type.
	FindByConnection bool            `key:"find_by_connection" as:"switch" doc:"true, to ask the hosts that are connected to Redis whether they are publishers"`
	LifecycleWrites  LifecycleWrites `key:"lifecycle_writes" as:"lifecycle-writes" doc:"on_upgrade or after_gate: when a fixed publisher starts to write lifecycle IDs"`
}

// LifecycleWrites says when a fixed publisher starts to write lifecycle IDs.
type LifecycleWrites string

// The moments.
const (
	OnUpgrade LifecycleWrites = "on_upgrade"
	AfterGate LifecycleWrites = "after_gate"
)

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
	Type ProbeType `key:"type,required" as:"probe" doc:"grpc, http or heartbeat"`
	// Port serves addresses that have none; 0 when the plan gives none.
	Port    int           `key:"port" as:"port" doc:"the port for addresses that have none"`
	Timeout time.Duration `key:"timeout" as:"timeout" default:"2s" doc:"the time that one attempt may take"`
	TLS     *TLS          `key:"tls,switch" doc:"true, or the TLS settings"`
	Token   Secret        `key:"token,either" doc:"the bearer token"`
	// Path and the fields belong to the HTTP probe. A field is a dotted JSON
	// path, or empty when that fact is not to be read.
	Path          string `key:"path" as:"url-path" doc:"the path that an http probe requests"`
	VersionField  string `key:"version_field" as:"json-field" doc:"the JSON field that holds the version, such as build.version"`
	CommitField   string `key:"commit_field" as:"json-field" doc:"the JSON field that holds the commit"`
	InstanceField string `key:"instance_field" as:"json-field" doc:"the JSON field that holds the instance ID"`
}

// Source is one inventory entry: exactly one of Static, File, Command,
// Kubernetes and Nomad is set.
type Source struct {
	Static     []string    `key:"static" as:"address" doc:"every publisher's host or host:port, draining ones too"`
	File       string      `key:"file" as:"path" doc:"a file with one address a line"`
	Command    *Command    `key:"command" as:"argument" doc:"a program, with its arguments, that prints one address a line"`
	Kubernetes *Kubernetes `key:"kubernetes" doc:"the pods to list"`
	Nomad      *Nomad      `key:"nomad" doc:"the jobs whose allocations to list"`
	// Timeout bounds the whole listing.
	Timeout time.Duration `key:"timeout" as:"timeout" default:"30s" doc:"the time that the whole listing may take"`
}

// Command is a program that prints one address a line. It runs without a shell, in Dir.
type Command struct {
	Argv []string
	Dir  string
}

// Kubernetes selects pods. An empty Namespace means the context's own, and "*" all.
type Kubernetes struct {
	Kubeconfig string `key:"kubeconfig" as:"path" doc:"the kubeconfig file"`
	Context    string `key:"context" as:"text" doc:"the kubeconfig context"`
	Namespace  string `key:"namespace" as:"namespace" doc:"the publishers' namespace, or \"*\" for all"`
	Selector   string `key:"selector,required" as:"text" doc:"a label selector, such as app.kubernetes.io/name=orchestrator"`
	// PodIP reaches a pod at its own IP and not at its host's.
	PodIP bool `key:"address" as:"pod-address" default:"host_ip" doc:"host_ip or pod_ip: where a pod is reached"`
}

// Nomad selects the allocations of every job whose ID has a prefix. Empty
// fields fall back to the NOMAD_* variables; the namespace "*" means all.
type Nomad struct {
	Address    string   `key:"address" as:"nomad-url" doc:"the URL of Nomad's API"`
	Region     string   `key:"region" as:"text" doc:"the Nomad region"`
	Namespaces []string `key:"namespace" as:"namespace" doc:"the publishers' namespaces, or \"*\" for all"`
	JobPrefix  string   `key:"job_prefix,required" as:"job-prefix" doc:"the literal start of every publisher job's ID"`
	Token      Secret   `key:"token,either" doc:"the Nomad ACL token"`
}

// Waiver excuses a publisher that does not answer, named by address or
// instance ID, up to the instant Until.
type Waiver struct {
	Publisher string    `key:"publisher,required" as:"text" doc:"the publisher's address or instance ID"`
	Reason    string    `key:"reason,required" as:"sentence" doc:"why it is safe that the publisher does not answer"`
	Until     time.Time `key:"until,required" as:"date" doc:"the last day on which the waiver holds, as YYYY-MM-DD"`
}
