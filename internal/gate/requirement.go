package gate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/routegate/lua"
)

// Requirement says which builds of a publisher are current.
type Requirement struct {
	MinVersion string `json:"min_version,omitempty"`
	// MinRemark is what followed the minimum in brackets. It is stored apart because
	// the first release of the publisher library cannot read it.
	MinRemark string `json:"min_version_remark,omitempty"`
	// Commits are current whatever their version.
	Commits []string `json:"commits,omitempty"`
	// Scripts holds the SHA-1 of each contract that has one pin, and ScriptSets
	// those of each contract that has several. Pins joins the two. They are
	// stored apart because the first release of the publisher library reads
	// only Scripts, and does not start if that names another script than its own.
	Scripts    map[lua.Contract]string   `json:"scripts,omitempty"`
	ScriptSets map[lua.Contract][]string `json:"script_sets,omitempty"`
}

// NewRequirement accepts several scripts for one contract.
func NewRequirement(minVersion string, commits []string, scripts []lua.Script) Requirement {
	r := Requirement{MinVersion: minVersion, Commits: commits}
	minimum, err := parseVersion(minVersion)
	if err == nil {
		r.MinVersion, r.MinRemark = minimum.text, minimum.remark
	}
	pins := map[lua.Contract][]string{}
	for _, script := range scripts {
		pins[script.Contract] = append(pins[script.Contract], script.SHA1())
	}
	single, several := map[lua.Contract]string{}, map[lua.Contract][]string{}
	for contract, shas := range pins {
		shas = hexSet(shas)
		if len(shas) == 1 {
			single[contract] = shas[0]
		} else {
			several[contract] = shas
		}
	}
	// An empty map is left nil, as it is when read back from Redis.
	if len(single) > 0 {
		r.Scripts = single
	}
	if len(several) > 0 {
		r.ScriptSets = several
	}
	return r
}

// Minimum returns the minimum version with its remark.
func (r Requirement) Minimum() string { return strings.TrimSpace(r.MinVersion + " " + r.MinRemark) }

// Pins returns the pinned SHA-1s of each contract, sorted and in lower case.
func (r Requirement) Pins() map[lua.Contract][]string {
	pins := map[lua.Contract][]string{}
	for contract, shas := range r.ScriptSets {
		pins[contract] = hexSet(shas)
	}
	for contract, sha := range r.Scripts {
		pins[contract] = hexSet(append(pins[contract], sha))
	}
	return pins
}

// SHAs returns every pinned SHA-1, sorted and in lower case.
func (r Requirement) SHAs() []string {
	return hexSet(slices.Concat(slices.Collect(maps.Values(r.Pins()))...))
}

// Equal ignores the order and case of commits and pins, and the difference between v0.17 and 0.17.0.
func (r Requirement) Equal(other Requirement) bool { return len(r.Changes(other)) == 0 }

// Lowers reports whether replacing old with r may admit a version that old
// refuses, and why: the minimum is lower, is gone, or has no order against the old one.
func (r Requirement) Lowers(old Requirement) (lowers bool, why string) {
	oldMinimum, err := parseVersion(old.Minimum())
	if err != nil {
		return false, "" // old admits no version
	}
	minimum, err := parseVersion(r.Minimum())
	if err != nil {
		return true, fmt.Sprintf("min_version %s would be dropped", oldMinimum)
	}
	reaches, err := minimum.reaches(oldMinimum)
	switch {
	case err != nil:
		return true, fmt.Sprintf("min_version %s cannot be ordered against the gate's %s: %v", minimum, oldMinimum, err)
	case !reaches:
		return true, fmt.Sprintf("min_version %s is below the gate's %s", minimum, oldMinimum)
	}
	return false, ""
}

// Changes lists what replacing old with r does, such as "raise min_version from 0.17.0 to 0.18.0".
func (r Requirement) Changes(old Requirement) []string {
	changes := slices.Concat(r.minVersionChange(old), setChanges("commit", hexSet(old.Commits), hexSet(r.Commits)))
	oldPins, pins := old.Pins(), r.Pins()
	contracts := slices.AppendSeq(slices.Collect(maps.Keys(oldPins)), maps.Keys(pins))
	slices.Sort(contracts)
	for _, contract := range slices.Compact(contracts) {
		changes = append(changes, setChanges(string(contract)+" script", oldPins[contract], pins[contract])...)
	}
	return changes
}

func (r Requirement) minVersionChange(old Requirement) []string {
	rises, falls := old.versionAdmits(r.Minimum()), r.versionAdmits(old.Minimum())
	fromTo := fmt.Sprintf(" min_version from %s to %s", old.Minimum(), r.Minimum())
	switch {
	case r.Minimum() == old.Minimum(), rises && falls:
		return nil
	case old.Minimum() == "":
		return []string{"set min_version to " + r.Minimum()}
	case r.Minimum() == "":
		return []string{"drop min_version " + old.Minimum()}
	case rises:
		return []string{"raise" + fromTo}
	case falls:
		return []string{"lower" + fromTo}
	}
	return []string{"change" + fromTo}
}

func (r Requirement) versionAdmits(version string) bool {
	standing, _ := r.judgeVersion(Build{Version: version})
	return standing == Current
}

func setChanges(what string, before, after []string) []string {
	var changes []string
	for _, item := range after {
		if !slices.Contains(before, item) {
			changes = append(changes, "accept the "+what+" "+item)
		}
	}
	for _, item := range before {
		if !slices.Contains(after, item) {
			changes = append(changes, "stop accepting the "+what+" "+item)
		}
	}
	return changes
}

// hexSet returns the distinct values, sorted and in lower case.
func hexSet(values []string) []string {
	var set []string
	for _, value := range values {
		set = append(set, strings.ToLower(strings.TrimSpace(value)))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// Check rejects a requirement that no build can meet.
func (r Requirement) Check() error {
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
