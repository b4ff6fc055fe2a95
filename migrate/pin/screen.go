package pin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"example.com/routegate/lua"
	"example.com/routegate/migrate/pin/offline"
)

// ProvenOffline reports whether a script kept every row of its truth table without a server.
func ProvenOffline(script lua.Script) bool { return screen(script) == screening{} }

// screening is the offline verdict on one script. Its zero value is a proof.
type screening struct {
	// why is set if the script is rejected, and completes "the script ...". unsafe is set if it must not even be tried.
	why    string
	unsafe bool
	// unsupported names something that the script uses and the interpreter lacks.
	unsupported string
	// byExecutionAlone is set if the script deletes as E2B's did before the fix.
	byExecutionAlone bool
}

func (s screening) rejected() bool { return s.why != "" }

func broken(why string) screening { return screening{why: why} }

func unsafeToTry(hazard string) screening {
	return screening{unsafe: true, why: "is not safe to try: " + hazard}
}

// screenings keeps each verdict for the life of the process, because watch asks every few seconds.
var screenings = struct {
	sync.Mutex
	byScript map[lua.Script]screening
}{byScript: map[lua.Script]screening{}}

func screen(script lua.Script) screening {
	if slices.Contains(lua.Shipped(), script) {
		return screening{} // this package's tests prove them
	}
	screenings.Lock()
	defer screenings.Unlock()
	result, known := screenings.byScript[script]
	if !known {
		result = runOffline(context.Background(), script)
		screenings.byScript[script] = result
	}
	return result
}

func runOffline(ctx context.Context, script lua.Script) screening {
	hazard := sourceHazard(script.Source)
	if hazard != "" {
		return unsafeToTry(hazard)
	}
	program, err := compile(script.Source)
	if err != nil {
		return broken(fmt.Sprintf("does not compile: %.200s", strings.Join(strings.Fields(err.Error()), " ")))
	}
	rows, err := truthTable(script.Contract)
	if err != nil {
		return broken("cannot be proven: " + err.Error())
	}
	result := runRows(ctx, program, rows)
	switch {
	case result.rejected():
		result.byExecutionAlone = deletesByExecutionAlone(ctx, program)
	case result.unsupported != "" && unmeteredWork.MatchString(withoutComments(script.Source)):
		return unsafeToTry("it has a counted loop or string.rep, and uses " + result.unsupported + ", so only a live server could show when it ends")
	case hasFlagsLine(script.Source):
		result.unsupported = "a #! line"
	}
	return result
}

// runRows goes on past a row that the interpreter cannot finish, so that such a row hides no other.
func runRows(ctx context.Context, program offline.Program, rows []row) screening {
	var result screening
	for _, r := range rows {
		run := program.Run(ctx, r.key(), r.args)
		if run.Hazard != "" {
			return unsafeToTry(run.Hazard)
		}
		did := offlineOutcome(r, run)
		// A record that was wrongly deleted is lost, whatever the script would do next.
		lostRecord := r.want == refuses && !did.exists
		if run.Unsupported != "" && !lostRecord {
			result.unsupported = run.Unsupported
			continue
		}
		breach := r.breach(did)
		if breach != "" {
			return broken("breaks its contract: " + breach)
		}
	}
	return result
}

func (r row) key() offline.Key {
	if r.keyType == offline.NoKey {
		return offline.Key{Type: offline.NoKey}
	}
	return offline.Key{Type: r.keyType, Value: r.value}
}

func offlineOutcome(r row, run offline.Result) outcome {
	return outcome{
		reply:        replyOf(run.Reply, run.Err),
		exists:       run.Key.Type != offline.NoKey,
		valueChanged: run.Key.Type != r.keyType || run.Key.Value != r.value,
	}
}
