package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin"
	"example.com/routegate/plans"
)

// release is what init makes of a release's Go file.
type release struct {
	pins []plans.GoPin
	// summary has a line for each script in the file, pinned or not.
	summary []string
}

// readRelease finds the delete scripts in a Go file, for a plan that will be saved at planPath.
func readRelease(goFile, planPath string) (release, error) {
	if isStream(goFile) {
		return release{}, fmt.Errorf("--from-go: %s is not a file: the plan will name it, so save the Go source first", goFile)
	}
	scripts, err := plans.GoScripts(goFile)
	if err != nil {
		return release{}, fmt.Errorf("--from-go: %s: %w", goFile, err)
	}
	fromPlan, err := relativeToPlan(goFile, planPath)
	if err != nil {
		return release{}, err
	}

	var found release
	var unsafe []string
	for _, script := range scripts {
		if script.Err != nil {
			found.summary = append(found.summary, fmt.Sprintf("Left out %s: %v.", script.Name, script.Err))
			continue
		}
		contract, known := pin.Identify(script.Source)
		sha := lua.Script{Source: script.Source}.SHA1()
		switch {
		case slices.ContainsFunc(found.pins, func(p plans.GoPin) bool { return p.SHA1 == sha }):
			found.summary = append(found.summary, "Left out "+script.Name+": the same script is pinned already.")
		case known:
			found.pins = append(found.pins, plans.GoPin{Contract: contract, File: fromPlan, Name: script.Name, SHA1: sha})
			found.summary = append(found.summary, fmt.Sprintf("Pinned %s as %s, SHA-1 %s.", script.Name, contract, sha))
		case pin.DeletesByExecutionAlone(script.Source):
			unsafe = append(unsafe, script.Name)
			found.summary = append(found.summary, "Left out "+script.Name+": it is unsafe, since it compares only the execution ID. Check that this release never runs it.")
		default:
			found.summary = append(found.summary, "Left out "+script.Name+": it matches no contract of a delete script.")
		}
	}

	switch {
	case len(found.pins) > 0:
		return found, nil
	case len(unsafe) > 0:
		return release{}, fmt.Errorf("%s holds only the unsafe delete script, %s, so no plan was written\n"+
			"It compares only the execution ID, and can delete the route of a running VM. Use the file of a release that has the fix",
			goFile, strings.Join(unsafe, " and "))
	default:
		hint := "Name the Go file that passes it to redis.NewScript, such as E2B's catalog_redis.go"
		return release{}, fmt.Errorf("%s holds no delete script that keeps a contract, so no plan was written\n%s",
			goFile, strings.Join(append(found.summary, hint), "\n"))
	}
}

// relativeToPlan spells a file's path from the plan's folder, so that the two can move together.
func relativeToPlan(file, planPath string) (string, error) {
	planDir, err := filepath.Abs(filepath.Dir(planPath))
	if err != nil {
		return "", err
	}
	file, err = filepath.Abs(file)
	if err != nil {
		return "", err
	}
	return filepath.Rel(planDir, file)
}
