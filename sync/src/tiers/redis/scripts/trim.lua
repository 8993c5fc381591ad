-- Notes how far SQL has each thread, drops the frames before `cut`, and starts the TTL if nothing is left to sync.
-- KEYS: marker, threads. ARGV: member, and a request for each thread. Answers 0 where the log has shifted meanwhile.
admit()

local function trim(key, request)
  local offset, id, cut, ttl, mark = struct.unpack('>I4c8I4I4c24', request)
  local entry = redis.call('HGET', marker, field_of(key))
  if not entry then return 1 end
  if not ends_at(key, offset, id) then return 0 end
  if synced_offset(entry) >= offset then return 1 end

  local length = redis.call('STRLEN', key)
  if cut > 0 then redis.call('SET', key, redis.call('GETRANGE', key, cut, -1)) end
  if length > offset then
    set_unsynced(key, mark, offset - cut)
  else
    redis.call('HDEL', marker, field_of(key))
    redis.call('EXPIRE', key, ttl)
  end
  return 1
end

local answers = {}
for i = 2, #KEYS do answers[i - 1] = trim(KEYS[i], ARGV[i]) end
return answers
