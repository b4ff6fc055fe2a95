package gate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/routegate/lua"
)

// Build is what a publisher reports about itself. Any part may be missing.
type Build struct {
	Version string                  `json:"version,omitempty"`
	Commit  string                  `json:"commit,omitempty"`
	Scripts map[lua.Contract]string `json:"scripts,omitempty"`
	// Rules is the edition of Judge by which a publisher decides whether it may start. The first two releases of the library report none.
	Rules int `json:"rules,omitempty"`
}

// Rules is the present edition of Judge. From edition 3 on, a commit after a version is no pre-release,
// and a reported version may have further parts after its patch number.
const Rules = 3

// Equal reports whether two builds are described alike.
func (b Build) Equal(other Build) bool {
	return b.Version == other.Version && b.Commit == other.Commit && maps.Equal(b.Scripts, other.Scripts)
}

// Standing is how a build compares with a requirement. Only Current passes.
type Standing int

// The standings.
const (
	Undecided Standing = iota // what the requirement needs cannot be read or ordered
	Current
	Outdated
)

func (s Standing) String() string {
	switch s {
	case Current:
		return "current"
	case Outdated:
		return "outdated"
	}
	return "undecided"
}

var (
	commitSyntax = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

	exactDeleteSHA = builtinSHA(lua.ExactDelete)
	// firstLibraryScripts is what the first release of the publisher library reports, and no later one does.
	firstLibraryScripts = map[lua.Contract]string{
		lua.OwnerDelete:  builtinSHA(lua.OwnerDelete),
		lua.LegacyDelete: builtinSHA(lua.LegacyDelete),
	}
)

func builtinSHA(contract lua.Contract) string {
	script, _ := lua.Builtin(contract)
	return script.SHA1()
}

// Judge compares a build with the requirement. For Current and Outdated the
// text completes "the publisher runs ...", and for Undecided it is a reason.
// The text holds no control characters, whatever the build does.
func (r Requirement) Judge(b Build) (Standing, string) {
	standing, text := r.judgeStart(b)
	if standing != Outdated && r.pinsNoneOf(b) {
		return Outdated, fmt.Sprintf("delete scripts for %.64q, none of them pinned", slices.Sorted(maps.Keys(scriptsToPin(b))))
	}
	return standing, text
}

// judgeStart says whether a publisher may start under an open gate. Unlike Judge
// it lets one start whose contracts have no pins at all: the first release of
// routegate opened gates for such publishers, and they must be able to restart.
func (r Requirement) judgeStart(b Build) (Standing, string) {
	if err := r.Check(); err != nil {
		return Undecided, err.Error()
	}
	pins, scripts := r.Pins(), scriptsToPin(b)
	for _, contract := range slices.Sorted(maps.Keys(scripts)) {
		pinned := pins[contract]
		if len(pinned) > 0 && !slices.Contains(pinned, scripts[contract]) {
			return Outdated, fmt.Sprintf("the %.64q script %.64q, not the pinned one", contract, scripts[contract])
		}
	}

	commit, commitReadable := parseCommit(b.Commit)
	if commitReadable && r.lists(commit) {
		return Current, "commit " + commit + ", which is listed"
	}
	standing, text := Outdated, "commit "+commit+", which is not listed"
	if r.MinVersion != "" {
		standing, text = r.judgeVersion(b)
	}
	mayBeListed := len(r.Commits) > 0 && !commitReadable
	if standing != Outdated || !mayBeListed {
		return standing, text
	}
	reason := fmt.Sprintf("commit %.64q is not 7 or more hex digits", b.Commit)
	if b.Commit == "" {
		reason = "no commit is reported"
	}
	if r.MinVersion != "" {
		reason += ", and the version is " + text
	}
	return Undecided, reason
}

// scriptsToPin returns a build's scripts in lower case, less the built-in exact-delete, which needs no pin.
func scriptsToPin(b Build) map[lua.Contract]string {
	scripts := map[lua.Contract]string{}
	for contract, sha := range b.Scripts {
		if !strings.EqualFold(sha, exactDeleteSHA) {
			scripts[contract] = strings.ToLower(sha)
		}
	}
	return scripts
}

func (r Requirement) pinsNoneOf(b Build) bool {
	pinned, scripts := r.SHAs(), scriptsToPin(b)
	for _, sha := range scripts {
		if slices.Contains(pinned, sha) {
			return false
		}
	}
	return len(pinned) > 0 && len(scripts) > 0
}

func (r Requirement) judgeVersion(b Build) (Standing, string) {
	if b.Version == "" {
		return Undecided, "no version is reported"
	}
	reported, err := parseReported(b.Version)
	if err != nil {
		return Undecided, "version " + err.Error()
	}
	minimum, err := parseVersion(r.Minimum())
	if err != nil {
		return Undecided, "the minimum version " + err.Error()
	}
	commit, commitReadable := parseCommit(b.Commit)
	if commitReadable && reported.builtFrom == "" {
		reported.builtFrom = commit
	}
	have, want := strings.TrimSpace(b.Version), minimum.String()
	reaches, err := reported.reaches(minimum)
	onFirstLibrary := maps.Equal(b.Scripts, firstLibraryScripts)
	onEarlierRules := len(b.Scripts) > 0 && b.Rules < Rules
	needsPresentRules := reported.furtherParts != "" || (reported.endsInCommit() && minimum.preRelease == "")
	switch {
	case err != nil:
		return Undecided, fmt.Sprintf("version %s cannot be ordered against %s: %v", have, want, err)
	case !reaches:
		return Outdated, have + ", below " + want
	case (onFirstLibrary || (onEarlierRules && needsPresentRules)) && !reported.reachesBySemVer(minimum):
		return Undecided, fmt.Sprintf("version %s is at least %s, but its release of the routegate library does not read it so, "+
			"and would refuse to restart under the open gate: upgrade the library, or list the build's commit", have, want)
	}
	return Current, have + ", at least " + want
}

func (r Requirement) lists(commit string) bool {
	return slices.ContainsFunc(r.Commits, func(text string) bool {
		listed, readable := parseCommit(text)
		return readable && sameCommit(listed, commit)
	})
}

// sameCommit allows either to be abbreviated.
func sameCommit(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

func parseCommit(text string) (commit string, readable bool) {
	commit = strings.ToLower(strings.TrimSpace(text))
	return commit, commitSyntax.MatchString(commit)
}
