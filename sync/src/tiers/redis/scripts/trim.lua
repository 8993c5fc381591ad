-- Notes that SQL has each thread's frames from `from` to `to`, drops those before `cut`, and starts the TTL if nothing
-- is left to sync. KEYS: marker, threads. ARGV: member, and a request for each thread.
-- Answers 0 where the log has to be read: it has shifted, or it has earlier frames that may call for a cut.
admit()
local entries, synced = entries_from(2), {}

local function trim(key, entry, request)
  if not entry then return 1 end
  local from, to, id, cut, ttl, mark = struct.unpack('>I4I4c8I4I4c24', request)
  local fits, goes_on = ends_at(key, to, id)
  local unsynced_from = synced_offset(entry)
  if not fits or unsynced_from < from then return 0 end
  if unsynced_from >= to then return 1 end

  -- The cut at a synced frame has been made, and that frame may no longer be where the caller thinks.
  if cut < unsynced_from then cut = 0 end
  if cut > 0 then redis.call('SET', key, redis.call('GETRANGE', key, cut, -1)) end
  if goes_on then
    set_unsynced(key, mark, to - cut)
  else
    synced[#synced + 1] = field_of(key)
    redis.call('EXPIRE', key, text(ttl))
  end
  return 1
end

local answers = {}
for i = 2, #KEYS do answers[i - 1] = trim(KEYS[i], entries[i - 1], ARGV[i]) end
if #synced > 0 then redis.call('HDEL', marker, unpack(synced)) end
return answers
