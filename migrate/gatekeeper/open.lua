-- KEYS: gate, history, heartbeats.
-- ARGV: the expected snapshot, the new gate, its history entry, the last index
-- to keep; then for each known publisher its instance, its entry as last read,
-- and 1 if it must not have reported since.
if snapshot() ~= ARGV[1] then return 'gate' end

local function covers(a, b)
  if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
  for name, value in pairs(a) do
    if b[name] ~= value then return false end
  end
  return true
end

local function same_build(old, new)
  local a, b = cjson.decode(old), cjson.decode(new)
  return a.format == b.format and a.addr == b.addr and a.version == b.version and a.commit == b.commit
    and covers(a.scripts, b.scripts) and covers(b.scripts, a.scripts)
end

local known = {}
for i = 5, #ARGV, 3 do known[ARGV[i]] = i end

local registry = redis.call('HGETALL', KEYS[3])
for i = 1, #registry, 2 do
  local instance, entry = registry[i], registry[i + 1]
  local at = known[instance]
  if not at then return 'publisher ' .. instance end
  if entry ~= ARGV[at + 1] then
    local decoded, same = pcall(same_build, ARGV[at + 1], entry)
    if ARGV[at + 2] == '1' or not (decoded and same) then return 'publisher ' .. instance end
  end
end

-- Redis refuses only a script's first write for lack of memory, and only this
-- one can meet a key of the wrong type: either nothing changes or everything.
redis.call('LPUSH', KEYS[2], ARGV[3])
redis.call('SET', KEYS[1], ARGV[2])
redis.pcall('LTRIM', KEYS[2], 0, ARGV[4])
return 'changed'
