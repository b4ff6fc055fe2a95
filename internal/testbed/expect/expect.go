// Package expect holds assertions that end a test at the first failure.
package expect

import (
	"errors"
	"reflect"
)

// T is what *testing.T and *rapid.T share.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// NoError fails on any error.
func NoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal compares deeply.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// ErrorIs fails unless err is or wraps want.
func ErrorIs(t T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// ErrorOf drops the first of two results.
func ErrorOf[V any](_ V, err error) error { return err }
