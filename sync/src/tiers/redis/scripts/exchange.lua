-- For each thread: appends a frame, or only confirms, if the thread is at the caller's head. Otherwise tells the news.
-- KEYS: marker, filter, threads. ARGV: member, channel, hints, and for each thread a request and a frame.
admit()
local CURRENT, TAIL, WHOLE, COLD, FULL = 0, 1, 2, 3, 4
-- Below the 512 MB that Redis allows a string by default.
local LONGEST_LOG = 500000000
local NO_HEAD = '\0\0\0\0\0\0\0\0'
local filter, answers, count = KEYS[2], {}, 0

local function is_new(first_bit, second_bit)
  local bits =
    redis.call('BITFIELD', filter, 'GET', 'u1', '64', 'GET', 'u1', text(first_bit), 'GET', 'u1', text(second_bit))
  return bits[1] == 1 and bits[2] * bits[3] == 0
end

local function renew(key, trailer)
  local ttl = struct.unpack('>I4', trailer)
  -- A change of TTL is written to the AOF and to replicas, so it is made only once it matters.
  if redis.call('PTTL', key) < ttl * 990 then redis.call('EXPIRE', key, ttl) end
end

local function exchange(key, entry, request, frame)
  local head, offset, first_bit, second_bit, renews, token, mark = struct.unpack('>c8I4I4I4Bc8c24', request)
  local trailer = redis.call('GETRANGE', key, '-12', '-1')
  local has_log = #trailer == 12

  if not has_log then
    if entry then refuse('it has evicted a thread that was not synced') end
    if trailer ~= '' then return COLD, 0, '', trailer end
    if head ~= NO_HEAD or not is_new(first_bit, second_bit) then
      redis.call('SET', key, token, 'EX', 60)
      return COLD, 0, '', token
    end
  elseif frame == '' and renews == 1 and not entry then
    renew(key, trailer)
  end

  if has_log and string.sub(trailer, 5) ~= head then
    if ends_at(key, offset, head) then return TAIL, 0, entry or '', redis.call('GETRANGE', key, offset, -1) end
    return WHOLE, 0, entry or '', redis.call('GET', key)
  end
  if frame == '' then return CURRENT, 0, entry or '', '' end

  -- A synced log is cut before it is this long. The caller's offset, where it has one, is near the length or above it.
  local may_be_long = entry and (offset == 0 or offset + #frame > LONGEST_LOG / 2)
  if may_be_long and redis.call('STRLEN', key) + #frame > LONGEST_LOG then return FULL, 0, entry, '' end
  local length = redis.call('APPEND', key, frame)
  if not entry then
    entry = set_unsynced(key, mark, length - #frame)
    redis.call('PERSIST', key)
  end
  if head == NO_HEAD then
    redis.call('BITFIELD', filter, 'SET', 'u1', text(first_bit), '1', 'SET', 'u1', text(second_bit), '1')
  end
  return CURRENT, length, entry, ''
end

-- A thread has one actor, so it is in KEYS once.
local entries = entries_from(3)
for i = 3, #KEYS do
  answers[count + 1], answers[count + 2], answers[count + 3], answers[count + 4] =
    exchange(KEYS[i], entries[i - 2], ARGV[2 * i - 2], ARGV[2 * i - 1])
  count = count + 4
end
if ARGV[3] ~= '' then redis.call('PUBLISH', ARGV[2], ARGV[3]) end
return answers
