-- Reads what SQL lacks of each thread, until a budget of bytes is spent.
-- KEYS: marker, threads. ARGV: member (empty for a sealed epoch), budget.
if ARGV[1] ~= '' then admit() end
local SYNCED, LATER, LOST = -1, -2, -3
local budget, entries, answers = tonumber(ARGV[2]), entries_from(2), {}
for i = 2, #KEYS do
  local entry = entries[i - 1]
  local offset, frames = SYNCED, ''
  if entry and budget <= 0 then
    offset = LATER
  elseif entry then
    offset = synced_offset(entry)
    frames = redis.call('GETRANGE', KEYS[i], text(offset), '-1')
    budget = budget - #frames
    if frames == '' then offset = LOST end
  end
  answers[2 * i - 3], answers[2 * i - 2] = offset, frames
end
return answers
