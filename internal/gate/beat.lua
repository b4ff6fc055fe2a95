-- KEYS: gate, heartbeats. ARGV: the instance, and its report as a JSON object.
-- Storing and reading in one step means that either open.lua sees this
-- publisher, or this publisher sees the open gate.
local now = redis.call('TIME')
local seen = now[1] .. string.format('%03d', math.floor(tonumber(now[2]) / 1000))

-- Out of memory, Redis still admits HDEL, and then every later write of the script.
redis.call('HDEL', KEYS[2], ARGV[1])
redis.call('HSET', KEYS[2], ARGV[1], '{"seen_ms":' .. seen .. ',' .. string.sub(ARGV[2], 2))
return snapshot()
