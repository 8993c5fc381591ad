-- KEYS[1] is the partition's marker, and ARGV[1] the caller's field in it.
local marker = KEYS[1]
local MARK = 24

-- Names the server's history. A restart, a promotion and a demotion each change it; `run_id` misses the last two.
local function server()
  local replication = redis.call('INFO', 'replication')
  local _, start = string.find(replication, 'master_replid:', 1, true)
  local is_primary = string.find(replication, 'role:master', 1, true)
  return (is_primary and '' or 'replica of ') .. string.sub(replication, start + 1, start + 40)
end

local function refuse(reason)
  error({err = 'CHECKGATE ' .. reason})
end

-- Stops the script unless this is the server that the epoch began on, with its data, and open to the caller.
local function admit()
  local fields = redis.call('HMGET', marker, 'server', 'sealed', ARGV[1])
  if not fields[1] then refuse('it has lost its data, or is another Redis') end
  if fields[1] ~= server() then refuse('it has restarted, failed over or changed its replication') end
  if fields[2] then refuse('the epoch is sealed') end
  if fields[3] ~= '1' then refuse('this gateway was struck off') end
end

-- A thread's field in the marker, which is there while the thread is unsynced.
local function field_of(key)
  return string.sub(key, -32)
end

local function synced_offset(entry)
  return tonumber(string.sub(entry, MARK + 1))
end

local function set_unsynced(key, mark, offset)
  local entry = mark .. string.format('%d', offset)
  redis.call('HSET', marker, field_of(key), entry)
  return entry
end

-- Whether a frame of this commit ends at this offset.
local function ends_at(key, offset, id)
  return offset > 0 and redis.call('GETRANGE', key, offset - 8, offset - 1) == id
end
