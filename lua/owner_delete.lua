-- owner-delete: KEYS[1] is a route record; ARGV is execution, lifecycle, orchestrator.
-- Answers 0 absent, 1 deleted, 2 superseded, 3 unverifiable, 4 owner required.
local stored = redis.pcall('GET', KEYS[1])
if not stored then return 0 end
if type(stored) ~= 'string' then return 3 end

local decoded, record = pcall(cjson.decode, stored)
if not decoded or type(record) ~= 'table' then return 3 end

local function present(id) return type(id) == 'string' and id ~= '' end

local execution, lifecycle, orchestrator = record.execution_id, record.lifecycle_id, record.orchestrator_id
if not (present(execution) and present(lifecycle) and present(orchestrator)) then return 3 end
if not (present(ARGV[1]) and present(ARGV[2]) and present(ARGV[3])) then return 4 end
if execution ~= ARGV[1] or lifecycle ~= ARGV[2] or orchestrator ~= ARGV[3] then return 2 end

redis.call('DEL', KEYS[1])
return 1
