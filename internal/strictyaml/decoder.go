package strictyaml

import (
	"errors"
	"slices"
	"strings"

	"example.com/routegate/internal/mistake"
)

// Decoder is one run of Format.Decode, as a Rule sees it. A rule names a value
// by the pointer to its field or list item.
type Decoder struct {
	format   *Format
	files    []*File
	keyPaths []string
	places   map[any]*Place
	paths    []string
	problems Problems
}

// Place is where a value was written.
type Place struct {
	File         *File
	Line, Column int
	// Single is set for a list that was written as one value, without brackets or dashes.
	Single bool
	// Written holds the value, and then those that the bases give the same key, the nearest first.
	Written []Written

	path string // such as scripts[0].sha1, and empty for the whole file
	noun string
	// problem counts from 1 in Decoder.problems, and is 0 while the value is usable.
	problem int
}

// Written is what one file gives a key. Text is empty for a list or a mapping.
type Written struct {
	File *File
	Text string
}

func (d *Decoder) placeOf(n node, path string) *Place {
	return &Place{File: n.file, Line: n.Line, Column: n.Column, path: path, noun: d.format.Noun}
}

// String gives the value's path, such as scripts[0].sha1.
func (p *Place) String() string {
	if p.path == "" {
		return "the " + p.noun
	}
	return p.path
}

// Problem places an error at the value. The given fix serves unless the error is
// a *mistake.Error, which has its own.
func (p *Place) Problem(err error, fix string) Problem {
	cause := err.Error()
	typed, hasFix := errors.AsType[*mistake.Error](err)
	if hasFix {
		cause, fix = typed.Cause, typed.Fix
	}
	return Problem{File: p.File.Name, Line: p.Line, Column: p.Column, Message: p.String() + ": " + cause, Fix: fix}
}

func (p *Place) child(key string) string { return strings.TrimPrefix(p.path+"."+key, ".") }

// At returns a value's place, or nil if it was not given.
func (d *Decoder) At(pointer any) *Place { return d.places[pointer] }

// Given says whether a value was written, well or not, or was reported as missing.
func (d *Decoder) Given(pointer any) bool { return d.places[pointer] != nil }

// Usable says whether a value was written and has no problem.
func (d *Decoder) Usable(pointer any) bool { return d.Given(pointer) && d.places[pointer].problem == 0 }

// Overrides says whether the second file is among the bases of the first.
func (d *Decoder) Overrides(first, second *File) bool {
	return slices.Index(d.files, first) < slices.Index(d.files, second)
}

// Report adds a problem.
func (d *Decoder) Report(at *Place, message, fix string) {
	d.problems = append(d.problems, Problem{File: at.File.Name, Line: at.Line, Column: at.Column, Message: message, Fix: fix})
}

// Reject adds a problem that reads as the value's path and then the predicate.
// The value is no longer usable, which keeps other rules from building on it.
func (d *Decoder) Reject(at *Place, predicate, fix string) {
	d.Report(at, at.String()+predicate, fix)
	at.problem = len(d.problems)
}

// RejectFor rejects a value with the problem that Place.Problem makes of an error.
func (d *Decoder) RejectFor(at *Place, err error, fix string) {
	d.problems = append(d.problems, at.Problem(err, fix))
	at.problem = len(d.problems)
}

// ReplaceFix gives a better fix to the problem of a rejected value.
func (d *Decoder) ReplaceFix(at *Place, fix string) { d.problems[at.problem-1].Fix = fix }
