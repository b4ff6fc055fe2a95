package scan

import (
	"errors"
	"strconv"
	"strings"
)

// replies is what Redis answered to a series of MGETs, in RESP2. go-redis has
// checked its framing; reading the values in place spares a copy of each.
type replies string

// refusal is an error reply, as a redis.Error.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) RedisError()     {}

// next returns the next value, or "" for nil.
func (r *replies) next() (string, error) {
	for {
		end := strings.IndexByte(string(*r), '\n')
		if end < len("$0\r") {
			return "", errors.New("MGET did not answer for every key")
		}
		kind, header, rest := (*r)[0], string((*r)[1:end-1]), (*r)[end+1:]
		*r = rest
		switch size, err := strconv.Atoi(header); {
		case kind == '-':
			return "", refusal(strings.Clone(header))
		case kind == '*' && size > 0:
		case kind == '$' && size == -1:
			return "", nil
		case kind != '$' || err != nil || size < 0 || size+2 > len(rest):
			return "", errors.New("MGET answered with something other than values")
		default:
			*r = rest[size+2:]
			return string(rest[:size]), nil
		}
	}
}
