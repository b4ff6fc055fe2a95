package rediscall

import (
	"errors"

	"github.com/redis/go-redis/v9"
)

// WrongType reports whether Redis refused a command because of its key's type.
func WrongType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

// Refused reports whether Redis answered with an error, as opposed to not answering.
func Refused(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}
