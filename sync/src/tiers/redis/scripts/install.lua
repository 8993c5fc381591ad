-- Promotes each thread whose token is still there. No commit can have been made since the token was left.
-- KEYS: marker, threads. ARGV: member, and for each thread a token, a TTL and a frame.
admit()
local installed = {}
for i = 2, #KEYS do
  local fits = redis.call('GETRANGE', KEYS[i], 0, 8) == ARGV[3 * i - 4]
  if fits then redis.call('SET', KEYS[i], ARGV[3 * i - 2], 'EX', ARGV[3 * i - 3]) end
  installed[i - 1] = fits and 1 or 0
end
return installed
