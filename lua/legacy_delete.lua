-- legacy-delete: KEYS[1] is a route record; ARGV is execution.
-- Answers 0 absent, 1 deleted, 2 superseded, 3 unverifiable, 4 owner required.
local stored = redis.pcall('GET', KEYS[1])
if not stored then return 0 end
if type(stored) ~= 'string' then return 3 end

local decoded, record = pcall(cjson.decode, stored)
if not decoded or type(record) ~= 'table' then return 3 end

-- JSON null decodes to cjson.null, so this is true for the key with any value.
if record.lifecycle_id ~= nil then return 4 end

local execution = record.execution_id
if type(execution) ~= 'string' or execution == '' then return 3 end
if execution ~= ARGV[1] then return 2 end

redis.call('DEL', KEYS[1])
return 1
