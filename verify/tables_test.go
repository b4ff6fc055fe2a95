package verify

import (
	"testing"

	"example.com/routegate/internal/gate"
)

func TestJudgeAddress(t *testing.T) {
	type facts = addressFacts
	for name, c := range map[string]struct {
		facts facts
		want  State
	}{
		"garbage":                      {facts{unreadable: true, named: true}, Unknown},
		"garbage beside an answer":     {facts{unreadable: true, answers: true}, Unknown},
		"garbage, whatever excuses it": {facts{unreadable: true, listed: true, named: true, waived: true, quiet: true, gateHasPlan: true, lastHadFix: true}, Unknown},

		"answers":                      {facts{answers: true, listed: true, named: true}, instancesDecide},
		"answers, and was not current": {facts{answers: true, named: true, wasNotCurrent: true}, instancesDecide},
		"answers, and is waived":       {facts{answers: true, listed: true, named: true, waived: true, quiet: true}, instancesDecide},
		"another client":               {facts{}, instancesDecide},

		"was not current, and hangs":                {facts{named: true, wasNotCurrent: true, quiet: true}, Unknown},
		"was not current, and its host sends":       {facts{named: true, wasNotCurrent: true, refuses: true}, Unknown},
		"was not current, hangs and is waived":      {facts{listed: true, named: true, wasNotCurrent: true, quiet: true, waived: true}, Unknown},
		"was not current, and hangs, gate open":     {facts{listed: true, named: true, wasNotCurrent: true, quiet: true, gateHasPlan: true}, Unknown},
		"was not current, and is gone":              {facts{named: true, wasNotCurrent: true, refuses: true, quiet: true}, instancesDecide},
		"was not current, is gone and stays listed": {facts{listed: true, named: true, wasNotCurrent: true, refuses: true, quiet: true}, Unknown},

		"unlisted, and refuses":           {facts{named: true, refuses: true}, instancesDecide},
		"unlisted, and quiet":             {facts{named: true, quiet: true}, instancesDecide},
		"unlisted, waived and sends":      {facts{named: true, refuses: true, waived: true}, Unknown},
		"unlisted, waived and fixed":      {facts{named: true, refuses: true, waived: true, lastHadFix: true}, instancesDecide},
		"unlisted, quiet and waived":      {facts{named: true, quiet: true, waived: true}, instancesDecide},
		"unlisted and quiet, gate open":   {facts{named: true, quiet: true, gateHasPlan: true}, instancesDecide},
		"unlisted, hangs, its host sends": {facts{named: true}, Unknown},

		"waived, and quiet":           {facts{listed: true, named: true, waived: true, quiet: true}, Waived},
		"waived and quiet, gate open": {facts{listed: true, named: true, waived: true, quiet: true, gateHasPlan: true}, Waived},
		"waived, and its host sends":  {facts{listed: true, named: true, waived: true, refuses: true}, Unknown},

		"gate open, refuses":            {facts{listed: true, named: true, gateHasPlan: true, refuses: true}, Silent},
		"gate open, quiet":              {facts{listed: true, named: true, gateHasPlan: true, quiet: true}, Silent},
		"gate open, last had the fix":   {facts{listed: true, named: true, gateHasPlan: true, lastHadFix: true}, Silent},
		"gate open, a newcomer":         {facts{listed: true, named: true, gateHasPlan: true, lastHadFix: true, quiet: true, unasked: true}, Unknown},
		"gate open, hangs and sends":    {facts{listed: true, named: true, gateHasPlan: true}, Unknown},
		"gate closed, however harmless": {facts{listed: true, named: true, refuses: true, quiet: true, lastHadFix: true}, Unknown},
	} {
		if got := judgeAddress(c.facts); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestJudgeInstance(t *testing.T) {
	type facts = instanceFacts
	for name, c := range map[string]struct {
		facts facts
		want  State
	}{
		"outdated":                       {facts{reports: true, standing: gate.Outdated}, Outdated},
		"outdated, whatever excuses it":  {facts{reports: true, standing: gate.Outdated, succeeded: true, waived: true, hasFix: true}, Outdated},
		"outdated, whatever is in doubt": {facts{reports: true, standing: gate.Outdated, unreadable: true, wrongWrites: true}, Outdated},

		"undecided":                       {facts{reports: true, standing: gate.Undecided, waived: true, hasFix: true}, Unknown},
		"current, with the wrong writes":  {facts{reports: true, standing: gate.Current, wrongWrites: true}, Unknown},
		"current, heartbeat unreadable":   {facts{reports: true, standing: gate.Current, unreadable: true}, Unknown},
		"unreadable, whatever excuses it": {facts{unreadable: true, succeeded: true, waived: true, hasFix: true}, Unknown},

		"current":            {facts{reports: true, standing: gate.Current, active: true}, Current},
		"current and waived": {facts{reports: true, standing: gate.Current, succeeded: true, waived: true}, Current},

		"succeeded":                   {facts{succeeded: true}, Replaced},
		"succeeded, and was outdated": {facts{succeeded: true, standing: gate.Outdated}, Replaced},
		"succeeded, waived and fixed": {facts{succeeded: true, waived: true, hasFix: true}, Replaced},
		"succeeded, but active":       {facts{succeeded: true, active: true}, Unknown},
		"succeeded, but refused":      {facts{succeeded: true, refused: true}, Unknown},

		"waived":              {facts{waived: true}, Waived},
		"waived and fixed":    {facts{waived: true, hasFix: true}, Waived},
		"waived, but active":  {facts{waived: true, active: true}, Unknown},
		"waived, but refused": {facts{waived: true, refused: true}, Unknown},

		"fixed":                       {facts{hasFix: true}, Silent},
		"fixed, active and succeeded": {facts{hasFix: true, active: true, succeeded: true, waived: true}, Silent},
		"fixed, but refused":          {facts{hasFix: true, refused: true}, Unknown},

		"nothing is known":      {facts{}, Unknown},
		"stopped when outdated": {facts{standing: gate.Outdated}, Unknown},
	} {
		if got := judgeInstance(c.facts); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
