package audit

import (
	"testing"

	"example.com/routegate/internal/route"
	"example.com/routegate/verify"
	"example.com/routegate/verify/probe"
)

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		facts facts
		want  State
	}{
		"its owner lists it":                       {facts{ownerLists: true, ownerGaveList: true, ownerRuns: true}, Right},
		"its owner's list lacks it":                {facts{ownerGaveList: true, ownerRuns: true}, Confirmed},
		"a successor's list lacks it":              {facts{ownerGaveList: true, ownerGone: true}, Confirmed},
		"its owner is gone, with no list":          {facts{ownerGone: true}, Presumed},
		"its owner is silent":                      {facts{}, NotKnown},
		"its owner has no list to give":            {facts{ownerRuns: true}, Unchecked},
		"it runs on another host":                  {facts{listed: true, needsRoute: true, ownerGaveList: true}, Elsewhere},
		"it runs, and its owner is gone":           {facts{listed: true, needsRoute: true, ownerGone: true}, Elsewhere},
		"it may be moving to a silent owner":       {facts{listed: true, needsRoute: true}, NotKnown},
		"it has ended on another host":             {facts{listed: true, ownerGaveList: true}, Unchecked},
		"it names no owner":                        {facts{ownerless: true, ownerGone: true}, Unchecked},
		"it names no owner, and the sandbox runs":  {facts{ownerless: true, ownerGone: true, listed: true, needsRoute: true}, Elsewhere},
		"it is listed, and its owner is only gone": {facts{listed: true, ownerGone: true}, Unchecked},
	} {
		if got := judge(c.facts); got != c.want {
			t.Errorf("%s: %s, not %s", name, got, c.want)
		}
	}
}

func TestOnlyAListThatLacksASandboxConfirmsAnOrphan(t *testing.T) {
	for bits := range 1 << 7 {
		set := func(bit int) bool { return bits>>bit&1 == 1 }
		f := facts{set(0), set(1), set(2), set(3), set(4), set(5), set(6)}
		if judge(f) == Confirmed && (!f.ownerGaveList || f.ownerLists || f.listed || f.needsRoute) {
			t.Errorf("%+v is confirmed", f)
		}
	}
}

func TestWhoseListSpeaksForAnOwner(t *testing.T) {
	owner := route.Owner{ID: "a", IP: "127.0.0.1"}
	lists := verify.Lists{
		"whole":  {Addr: "127.0.0.1:1"},
		"broken": {Addr: "127.0.0.1:1", List: probe.List{Problem: "the reply broke off"}},
		"none":   {Addr: "127.0.0.1:1", List: probe.List{Unsupported: true}},
	}
	for name, c := range map[string]struct {
		standing   verify.Standing
		otherFleet bool
		want       State
	}{
		"its own":                        {standing: verify.Standing{Reports: true, Lister: "whole"}, want: Confirmed},
		"its own, which broke off":       {standing: verify.Standing{Reports: true, Lister: "broken"}, want: NotKnown},
		"it has no such call":            {standing: verify.Standing{Reports: true, Lister: "none"}, want: Unchecked},
		"an answer with no instance ID":  {standing: verify.Standing{Reports: true, ByAddress: true, Lister: "whole"}, want: NotKnown},
		"its successor's":                {standing: verify.Standing{State: verify.Replaced, Successor: "whole"}, want: Confirmed},
		"its successor has no such call": {standing: verify.Standing{State: verify.Replaced, Successor: "none"}, want: Presumed},
		"a successor of another fleet":   {standing: verify.Standing{State: verify.Replaced, Successor: "whole"}, otherFleet: true, want: Presumed},
		"it is waived":                   {standing: verify.Standing{State: verify.Waived}, want: Presumed},
		"it is silent":                   {standing: verify.Standing{State: verify.Silent}, want: NotKnown},
	} {
		f, _ := ownerFacts(owner, verify.Roster{Lists: lists, Owners: map[route.Owner]verify.Standing{owner: c.standing}}, !c.otherFleet)
		if got := judge(f); got != c.want {
			t.Errorf("%s: %s, not %s", name, got, c.want)
		}
	}
}
