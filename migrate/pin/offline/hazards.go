package offline

import (
	"fmt"
	"slices"
	"strings"
)

// harmless lists the commands that are known to change no key. Any other is taken for a write.
var harmless = strings.Fields(`GET MGET GETRANGE STRLEN EXISTS TYPE TTL PTTL EXPIRETIME PEXPIRETIME
	HGET HMGET HGETALL HEXISTS HLEN HKEYS HVALS SISMEMBER SMISMEMBER SMEMBERS SCARD
	ZSCORE ZCARD ZCOUNT ZRANK ZRANGE ZRANGEBYSCORE LLEN LINDEX LRANGE XLEN
	TIME PING ECHO INFO PUBLISH SPUBLISH`)

// CommandHazard says why a script must not call a Redis command, or returns "".
func CommandHazard(command string) string {
	command = strings.ToUpper(command)
	switch command {
	case "FLUSHALL", "FLUSHDB", "SWAPDB", "KEYS", "SCAN", "RANDOMKEY", "RENAME", "RENAMENX", "COPY", "MOVE",
		"MSET", "MSETNX", "SMOVE", "LMOVE", "RPOPLPUSH":
		return "it calls " + command + ", which reaches other keys"
	}
	return ""
}

// OtherKeyHazard says why a script must not call a command on a key other than KEYS[1], or returns "".
func OtherKeyHazard(command, key string) string {
	command = strings.ToUpper(command)
	if slices.Contains(harmless, command) {
		return ""
	}
	return fmt.Sprintf("it calls %.40s on %.60q, and may write to no key but KEYS[1]", command, key)
}

// callHazard says why a script must not make a call, or returns "". name is in upper case.
func callHazard(name string, args []string) string {
	hazard := CommandHazard(name)
	if hazard != "" {
		return hazard
	}
	keys := args[:min(len(args), 1)]
	if name == "DEL" || name == "UNLINK" {
		keys = args
	}
	for _, key := range keys {
		if key != keyName {
			return OtherKeyHazard(name, key)
		}
	}
	return ""
}
