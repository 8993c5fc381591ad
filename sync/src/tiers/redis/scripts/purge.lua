-- One step of removing a partition's keys of finished epochs. KEYS: its probe. ARGV: cursor, prefix, last such epoch.
local page = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2] .. '*', 'COUNT', 2000)
for _, key in ipairs(page[2]) do
  local epoch = tonumber(string.match(key, '^(%d+)%-', #ARGV[2] + 1))
  if epoch and epoch <= tonumber(ARGV[3]) then redis.call('UNLINK', key) end
end
return page[1]
