package plans

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"example.com/routegate/catalog"
	"example.com/routegate/internal/gate"
	"example.com/routegate/internal/mistake"
	"example.com/routegate/internal/strictyaml"
	"example.com/routegate/lua"
)

// placeholder marks what the starter and the examples leave to their user.
const placeholder = "FILL_IN"

var format = &strictyaml.Format{
	Noun:        "plan",
	Placeholder: placeholder,
	FixEmpty:    "routegate init writes one to start from",
	FixLarge:    "move long address lists to an inventory file",
	Scalars:     scalars(),
	Rules: []strictyaml.Rule{
		strictyaml.RuleFor((*header).locate),
		strictyaml.RuleFor((*document).checkScripts),
		strictyaml.RuleFor((*Fence).check),
		strictyaml.RuleFor((*Redis).check),
		strictyaml.RuleFor((*Sentinel).check),
		strictyaml.RuleFor((*TLS).check),
		strictyaml.RuleFor((*Publishers).check),
		strictyaml.RuleFor((*Probe).check),
		strictyaml.RuleFor((*Source).check),
		strictyaml.RuleFor((*Command).check),
		strictyaml.RuleFor((*Nomad).check),
	},
}

// scalars holds every kind of value that an as tag can name.
func scalars() map[string]strictyaml.Scalar {
	probes := []ProbeType{ProbeGRPC, ProbeHTTP, ProbeHeartbeat}
	moments := []LifecycleWrites{OnUpgrade, AfterGate}
	argument := strictyaml.Exact(asTyped)
	// A program may expand its own arguments, as sh -c and kubectl's templates do.
	argument.AllowBlank, argument.Verbatim = true, true
	sentence := strictyaml.Exact(parseSentence)
	sentence.Prose = true
	matching := strictyaml.Matching
	variable := matching(`^[A-Za-z_][A-Za-z0-9_]*$`, asTyped, "not the name of an environment variable", "write the name alone, without $, and never the secret itself")
	// Its own fix is the right one for $NAME.
	variable.Verbatim = true
	return map[string]strictyaml.Scalar{
		"text":     strictyaml.Line(asTyped),
		"argument": argument,
		"sentence": sentence,
		"variable": variable,
		"path":     strictyaml.Path(),
		"prefix":   strictyaml.Exact(parsePrefix),
		"version":  strictyaml.Line(parseVersion),

		"format":      matching(`^1(\.0+)?$`, asTyped, "this routegate reads only format 1", "write version: 1, or upgrade routegate for a newer plan"),
		"environment": matching(`^.{1,64}$`, parseEnvironment, "longer than 64 characters", "write a short name, such as staging"),
		"sha1":        matching(`^[0-9a-fA-F]{40}$`, lowerCase, "not 40 hex digits", "give the SHA-1 of the script's exact bytes"),
		"commit":      matching(`^[0-9a-fA-F]{7,64}$`, lowerCase, "not a commit", "write 7 to 64 hex digits, one commit a list item"),
		"json-field":  matching(`^[^.]+(\.[^.]+)*$`, asTyped, "not a field name", "join nested names with single dots, as in build.version"),
		"namespace":   matching(`^(\*|[A-Za-z0-9_-]+)$`, asTyped, "not one namespace", `write a name, or "*" for all`),
		"job-prefix":  matching(`^[^*\s]+$`, asTyped, "not the start of a job ID", "write it without spaces or *, as in orchestrator"),
		"acl-user":    matching(`^\S+$`, asTyped, "not one ACL user", "write each name without spaces, as in [default, orchestrator]"),
		"spiffe-id":   matching(`^spiffe://[a-z0-9._-]+(/[A-Za-z0-9._-]+)+$`, parseSpiffeID, "not a SPIFFE ID", spiffeFix),

		"switch":           strictyaml.Line(strictyaml.ParseSwitch),
		"contract":         strictyaml.OneOf(lua.Contracts(), lua.Contracts()),
		"probe":            strictyaml.OneOf(probes, probes),
		"lifecycle-writes": strictyaml.OneOf(moments, moments),
		"replicas":         strictyaml.OneOf([]string{"required", "optional"}, []bool{false, true}),
		"pod-address":      strictyaml.OneOf([]string{"host_ip", "pod_ip"}, []bool{false, true}),

		"count":    strictyaml.Between(0, math.MaxInt32),
		"positive": strictyaml.Between(1, math.MaxInt32),
		"port":     strictyaml.Between(1, math.MaxUint16),

		"duration": strictyaml.Line(ParseDuration),
		"timeout":  strictyaml.Line(parseTimeout),
		"date":     strictyaml.Line(parseDeadline),

		"address":   strictyaml.Line(parseAddress),
		"host":      strictyaml.Line(parseHost),
		"host:port": strictyaml.Line(parseHostPort),
		"network":   strictyaml.Line(parseNetwork),
		"url-path":  strictyaml.Line(parseURLPath),
		"nomad-url": strictyaml.Line(parseNomadURL),
		"redis-url": strictyaml.Line(parseRedisURL),
	}
}

func asTyped(text string) (string, error) { return text, nil }

func lowerCase(text string) (string, error) { return strings.ToLower(text), nil }

func parseVersion(text string) (string, error) {
	if err := gate.CheckVersion(text); err != nil {
		return "", mistake.New(err.Error(), "write major.minor at least, such as 0.17 or v0.17.0, with no operator before it")
	}
	return text, nil
}

// parseEnvironment refuses {name}, which elsewhere in a plan may be a hash tag.
func parseEnvironment(text string) (string, error) {
	if strings.ContainsAny(text, "{}") {
		return "", mistake.New("has braces, as a template's placeholder does", "render the template with every variable set, or write a name such as staging")
	}
	return text, nil
}

// parseSentence joins the lines of a block of prose.
func parseSentence(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	return text, strictyaml.CheckPrintable(text)
}

func parsePrefix(text string) (string, error) {
	return text, cmp.Or(CheckPrefix(text), strictyaml.CheckPrintable(text))
}

// CheckPrefix refuses a key prefix that is empty or would take in routegate's
// own keys. A prefix is literal: it may hold glob characters.
func CheckPrefix(prefix string) error {
	if prefix == "" {
		return mistake.New("an empty prefix would take every key for a route record",
			fmt.Sprintf("give the start of the records' keys, such as %q", catalog.DefaultPrefix))
	}
	shared := min(len(prefix), len(gate.KeyPrefix))
	if prefix[:shared] == gate.KeyPrefix[:shared] {
		return mistake.New(fmt.Sprintf("the prefix overlaps routegate's own keys, which start with %q", gate.KeyPrefix),
			fmt.Sprintf("give more of the records' keys, such as %q", catalog.DefaultPrefix))
	}
	return nil
}
