-- exact-delete: KEYS[1] is a route record; ARGV is the record's bytes.
-- Answers 0 absent, 1 deleted, 2 superseded, 3 unverifiable, 4 owner required.
local stored = redis.pcall('GET', KEYS[1])
if not stored then return 0 end
if type(stored) ~= 'string' then return 3 end
if not ARGV[1] or ARGV[1] == '' then return 4 end
if stored ~= ARGV[1] then return 2 end

redis.call('DEL', KEYS[1])
return 1
