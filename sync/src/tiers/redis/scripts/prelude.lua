-- KEYS[1] is the partition's marker, and ARGV[1] the caller's field in it.
local marker = KEYS[1]
local MARK = 24

-- Redis writes a number that is passed to it with the slow formatter for floats.
local function text(number)
  return string.format('%d', number)
end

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

-- The entries of the threads in KEYS from `first` on, in one call. A synced thread's is false.
local function entries_from(first)
  local fields = {}
  for i = first, #KEYS do fields[i - first + 1] = field_of(KEYS[i]) end
  return redis.call('HMGET', marker, unpack(fields))
end

local function synced_offset(entry)
  return tonumber(string.sub(entry, MARK + 1))
end

local function set_unsynced(key, mark, offset)
  local entry = mark .. text(offset)
  redis.call('HSET', marker, field_of(key), entry)
  return entry
end

-- Whether a frame of this commit ends at this offset, and whether the log goes on from there.
local function ends_at(key, offset, id)
  if offset < 8 then return false end
  local bytes = redis.call('GETRANGE', key, text(offset - 8), text(offset))
  return string.sub(bytes, 1, 8) == id, #bytes > 8
end
