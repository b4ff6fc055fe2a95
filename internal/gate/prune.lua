-- KEYS: gate, heartbeats. ARGV: the expected snapshot; then for each entry its
-- instance, its value as last read, and the name to keep it under, or ''.
-- Nothing changes if the gate or any of the entries has.
if snapshot() ~= ARGV[1] then return 0 end
for i = 2, #ARGV, 3 do
  if redis.call('HGET', KEYS[2], ARGV[i]) ~= ARGV[i + 1] then return 0 end
end

local kept = {}
for i = 2, #ARGV, 3 do
  if ARGV[i + 2] ~= '' then
    redis.call('HSET', KEYS[2], ARGV[i + 2], ARGV[i + 1])
    kept[ARGV[i + 2]] = true
  end
end
for i = 2, #ARGV, 3 do
  if not kept[ARGV[i]] then redis.call('HDEL', KEYS[2], ARGV[i]) end
end
return 1
