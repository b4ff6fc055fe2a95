package pin

import (
	"fmt"

	"example.com/routegate/lua"
)

// outcome is what a script did with one row, offline or on a server.
type outcome struct {
	reply reply
	// exists, valueChanged and expiryChanged describe the key afterwards.
	exists        bool
	valueChanged  bool
	expiryChanged bool
}

// reply is what a script answered.
type reply struct {
	// err is set if the script raised or returned an error.
	err error
	// number is the reply if isNumber is set. Otherwise text shows it.
	isNumber bool
	number   int64
	text     string
}

func (r reply) is(answer lua.Answer) bool { return r.isNumber && lua.Answer(r.number) == answer }

func (r reply) isRefusal() bool {
	return r.err != nil || r.is(lua.Superseded) || r.is(lua.Unverifiable) || r.is(lua.OwnerRequired)
}

// String completes "it ...".
func (r reply) String() string {
	switch {
	case r.err != nil:
		return fmt.Sprintf("failed with %.200q", r.err)
	case r.isNumber:
		return fmt.Sprint("answered ", r.number)
	default:
		return fmt.Sprintf("answered %.80q", r.text)
	}
}

// breach says how an outcome breaks the row, or returns "".
func (r row) breach(o outcome) string {
	mistake := r.want.mistake(o)
	if mistake == "" {
		return ""
	}
	return fmt.Sprintf("given %s, it %s", r.name, mistake)
}

func (e effect) mistake(o outcome) string {
	switch e {
	case findsNothing:
		return mistakeWithNoKey(o)
	case deletes:
		return mistakeInDeleting(o)
	case refuses:
		return mistakeInRefusing(o)
	case deletesOrRefuses:
		if o.exists {
			return mistakeInRefusing(o)
		}
		return mistakeInDeleting(o)
	}
	return fmt.Sprintf("cannot be judged: the row has the unknown effect %d", e)
}

func mistakeWithNoKey(o outcome) string {
	switch {
	case o.exists:
		return "created one"
	case !o.reply.is(lua.Absent):
		return fmt.Sprintf("%s, not 0", o.reply)
	}
	return ""
}

func mistakeInDeleting(o outcome) string {
	switch {
	case o.exists:
		return fmt.Sprintf("%s and kept it", o.reply)
	case !o.reply.is(lua.Deleted):
		return fmt.Sprintf("deleted it but %s, not 1", o.reply)
	}
	return ""
}

// mistakeInRefusing accepts any refusal, an error included, as long as the record is untouched.
func mistakeInRefusing(o outcome) string {
	switch {
	case !o.exists:
		return "deleted it"
	case o.valueChanged:
		return "changed it"
	case o.expiryChanged:
		return "changed its expiry"
	case !o.reply.isRefusal():
		return fmt.Sprintf("kept it but %s, not 2, 3 or 4", o.reply)
	}
	return ""
}
