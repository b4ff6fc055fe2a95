-- KEYS: gate, history, heartbeats.
-- ARGV: the expected snapshot, the new gate, its history entry, the last index to keep.
if snapshot() ~= ARGV[1] then return 'gate' end

-- Out of memory, Redis still admits LTRIM, and then every later write of the
-- script. The history is optional here: a damaged one must not stop a rollback.
redis.pcall('LTRIM', KEYS[2], 0, ARGV[4])
redis.call('SET', KEYS[1], ARGV[2])
redis.pcall('LPUSH', KEYS[2], ARGV[3])
redis.pcall('LTRIM', KEYS[2], 0, ARGV[4])
return 'changed'
