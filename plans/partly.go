package plans

import (
	"errors"
	"io"

	"example.com/routegate/catalog"
)

// target is the part of a document that says which records a command is about. A key that
// is unknown here is a problem, since it may be a misplaced url, prefix or environment.
type target struct {
	Environment string        `key:"environment" as:"environment" doc:"the name of the environment that the plan is for"`
	Redis       Redis         `key:"redis,blank" doc:"where the route records live"`
	Records     targetRecords `key:"records,blank" doc:"which keys are route records"`

	Version    struct{} `key:"version,skipped"`
	Extends    struct{} `key:"extends,skipped"`
	Name       struct{} `key:"name,skipped"`
	Scripts    struct{} `key:"scripts,skipped"`
	Publishers struct{} `key:"publishers,skipped"`
	Fence      struct{} `key:"fence,skipped"`
}

type targetRecords struct {
	Prefix string `key:"prefix" as:"prefix" doc:"the literal start of every route record's key"`

	AllowEmpty      struct{} `key:"allow_empty,skipped"`
	MaxLegacy       struct{} `key:"max_legacy,skipped"`
	MaxUnverifiable struct{} `key:"max_unverifiable,skipped"`
	MaxOrphaned     struct{} `key:"max_orphaned,skipped"`
}

// LoadPartly is LoadFrom for a command that must work while the plan is half edited.
// If the plan's only problems lie outside its Redis, prefix and environment, it returns
// a Plan with just those three, its Inputs, and the problems in Skipped.
func LoadPartly(path string, stdin io.Reader) (plan *Plan, inputs []string, err error) {
	top, err := readTop(path, stdin)
	if err != nil {
		return nil, distinct([]string{top.path}), err
	}
	plan, inputs, err = load(top)
	skipped, hasProblems := errors.AsType[Problems](err)
	if !hasProblems {
		return plan, inputs, err
	}
	_, parsed, problems := followBases(top)
	t := target{Records: targetRecords{Prefix: catalog.DefaultPrefix}}
	if problems == nil {
		_, problems = format.Decode(&t, parsed...)
	}
	if problems != nil {
		return nil, inputs, problems
	}
	return &Plan{Environment: t.Environment, Redis: t.Redis, Records: Records{Prefix: t.Records.Prefix}, Inputs: inputs, Skipped: skipped}, inputs, nil
}
