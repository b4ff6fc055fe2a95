// Package mistake is the error for input that its author can correct.
package mistake

// Error says what is wrong and what to do about it.
type Error struct{ Cause, Fix string }

func (e *Error) Error() string { return e.Cause + "; " + e.Fix }

// New returns an *Error.
func New(cause, fix string) error { return &Error{Cause: cause, Fix: fix} }
