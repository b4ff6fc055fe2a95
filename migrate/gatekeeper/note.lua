-- KEYS: notes. ARGV: the note, the last index to keep.
-- Out of memory, Redis still admits LTRIM, and then every later write of the script.
redis.call('LTRIM', KEYS[1], 0, ARGV[2] - 1)
return redis.call('LPUSH', KEYS[1], ARGV[1])
