package gate

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"example.com/routegate/lua"
)

// Requirement says which builds of a publisher are current.
type Requirement struct {
	MinVersion string `json:"min_version,omitempty"`
	// Commits are current whatever their version.
	Commits []string `json:"commits,omitempty"`
	// Scripts holds the pinned SHA-1 of each contract.
	Scripts map[lua.Contract]string `json:"scripts,omitempty"`
}

// Build is what a publisher reports about itself. Any part may be missing.
type Build struct {
	Version string                  `json:"version,omitempty"`
	Commit  string                  `json:"commit,omitempty"`
	Scripts map[lua.Contract]string `json:"scripts,omitempty"`
}

func (b Build) equal(other Build) bool {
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

var commitSyntax = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// Judge compares a build with the requirement. For Current and Outdated the
// text completes "the publisher runs ...", and for Undecided it is a reason.
// The text holds no control characters, whatever the build does.
func (r Requirement) Judge(b Build) (Standing, string) {
	if err := r.check(); err != nil {
		return Undecided, err.Error()
	}
	for _, contract := range slices.Sorted(maps.Keys(r.Scripts)) {
		if sha, reported := b.Scripts[contract]; reported && !strings.EqualFold(sha, r.Scripts[contract]) {
			return Outdated, fmt.Sprintf("the %.64q script %.64q, not the pinned one", contract, sha)
		}
	}

	commit, commitReadable := parseCommit(b.Commit)
	if commitReadable && r.lists(commit) {
		return Current, "commit " + commit + ", which is listed"
	}
	standing, text := Outdated, "commit "+commit+", which is not listed"
	if r.MinVersion != "" {
		standing, text = r.judgeVersion(b.Version)
	}
	// A commit that cannot be read may be a listed one.
	if standing == Outdated && len(r.Commits) > 0 && !commitReadable {
		reason := fmt.Sprintf("commit %.64q is not 7 or more hex digits", b.Commit)
		if b.Commit == "" {
			reason = "no commit is reported"
		}
		if r.MinVersion != "" {
			reason += ", and the version is " + text
		}
		return Undecided, reason
	}
	return standing, text
}

// check rejects a requirement that no build can meet.
func (r Requirement) check() error {
	if r.MinVersion == "" {
		if len(r.Commits) == 0 {
			return errors.New("the requirement has neither a minimum version nor commits")
		}
		return nil
	}
	if err := CheckVersion(r.MinVersion); err != nil {
		return fmt.Errorf("the minimum version %w", err)
	}
	return nil
}

func (r Requirement) judgeVersion(text string) (Standing, string) {
	if text == "" {
		return Undecided, "no version is reported"
	}
	reported, err := parseVersion(text)
	if err != nil {
		return Undecided, "version " + err.Error()
	}
	minimum, _ := parseVersion(r.MinVersion) // check has accepted it
	have, want := strings.TrimSpace(text), strings.TrimSpace(r.MinVersion)
	switch order, ordered := reported.compare(minimum); {
	case !ordered:
		return Undecided, fmt.Sprintf("version %s cannot be ordered against %s: a patch number is a timestamp", have, want)
	case order < 0:
		return Outdated, have + ", below " + want
	}
	return Current, have + ", at least " + want
}

func (r Requirement) lists(commit string) bool {
	return slices.ContainsFunc(r.Commits, func(text string) bool {
		listed, readable := parseCommit(text)
		return readable && (strings.HasPrefix(listed, commit) || strings.HasPrefix(commit, listed))
	})
}

func parseCommit(text string) (commit string, readable bool) {
	commit = strings.ToLower(strings.TrimSpace(text))
	return commit, commitSyntax.MatchString(commit)
}
