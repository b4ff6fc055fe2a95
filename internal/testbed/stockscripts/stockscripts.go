// Package stockscripts holds stand-ins for the delete scripts of E2B's releases.
// Each is written from a description of the real script's behaviour, flaws
// included. The bytes differ from the real ones, and so do the SHAs.
package stockscripts

import (
	"fmt"
	"strings"
)

// ExecutionOnly is deleteIfSameExecution before the fix. It keeps no contract:
// it compares the execution ID alone, so it deletes the route of a VM's replacement.
const ExecutionOnly = `
local value = redis.call('GET', KEYS[1])
if not value then
  return 0
end
local ok, route = pcall(cjson.decode, value)
if not ok or type(route) ~= 'table' or type(route.execution_id) ~= 'string' then
  return 3
end
if route.execution_id ~= ARGV[1] then
  return 2
end
redis.call('DEL', KEYS[1])
return 1
`

// NewestOwner is deleteIfSameOwner in the newest release. It keeps lifecycle-delete.
// An empty stored execution ID matches an empty argument, and a lifecycle_id
// that is not a string counts as none.
const NewestOwner = `
local value = redis.pcall('GET', KEYS[1])
if not value then
  return 0
end
local ok, route = pcall(cjson.decode, value)
if not ok or type(route) ~= 'table' or type(route.execution_id) ~= 'string' then
  return 3
end
if route.execution_id ~= ARGV[1] then
  return 2
end
if type(route.lifecycle_id) == 'string' and route.lifecycle_id ~= '' and route.lifecycle_id ~= ARGV[2] then
  return 2
end
redis.call('DEL', KEYS[1])
return 1
`

// ThreeIDOwner is deleteIfSameOwner in the three-ID change. It keeps owner-delete.
const ThreeIDOwner = `
local value = redis.call('GET', KEYS[1])
if not value then
  return 0
end
local ok, route = pcall(cjson.decode, value)
if not ok or type(route) ~= 'table' then
  return 3
end
for i, field in ipairs({'execution_id', 'lifecycle_id', 'orchestrator_id'}) do
  if type(route[field]) ~= 'string' or route[field] == '' then
    return 3
  end
  if route[field] ~= ARGV[i] then
    return 2
  end
end
redis.call('DEL', KEYS[1])
return 1
`

// ThreeIDExecution is deleteIfSameExecution in the three-ID change. It keeps legacy-delete.
const ThreeIDExecution = `
local value = redis.call('GET', KEYS[1])
if not value then
  return 0
end
local ok, route = pcall(cjson.decode, value)
if not ok or type(route) ~= 'table' or type(route.execution_id) ~= 'string' or route.execution_id == '' then
  return 3
end
if route.lifecycle_id ~= nil then
  return 4
end
if route.execution_id ~= ARGV[1] then
  return 2
end
redis.call('DEL', KEYS[1])
return 1
`

// Variable is a script, with the name that a release gives it.
type Variable struct {
	Name   string
	Source string
}

// Release is the delete scripts that one release declares.
type Release []Variable

// BeforeFix is a release whose only script is unsafe.
func BeforeFix() Release { return Release{{"deleteIfSameExecution", ExecutionOnly}} }

// Newest is the newest release.
func Newest() Release { return Release{{"deleteIfSameOwner", NewestOwner}} }

// ThreeID is a release with the three-ID change.
func ThreeID() Release {
	return Release{{"deleteIfSameOwner", ThreeIDOwner}, {"deleteIfSameExecution", ThreeIDExecution}}
}

// GoFile returns the text of a file like the release's catalog_redis.go.
func (r Release) GoFile() string {
	var file strings.Builder
	file.WriteString(goFileHeader)
	for _, variable := range r {
		fmt.Fprintf(&file, "\nvar %s = redis.NewScript(`%s`)\n", variable.Name, variable.Source)
	}
	return file.String()
}

const goFileHeader = `package sandboxcatalog

import (
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	keyPrefix   = "sandbox:routing:"
	callTimeout = time.Second
)
`
