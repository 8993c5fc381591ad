-- wrk ... -- BODIES_FILE THREADS PAUSE_MS PUTS_PER_THREAD
-- Posts the file's lines to THREADS threads in turn. If PUTS_PER_THREAD is not 0, a thread is then left for a new one.

local bodies, sent = {}, 0
local threads, lifetime

function init(args)
  for line in io.lines(args[1]) do bodies[#bodies + 1] = line end
  threads, lifetime = tonumber(args[2]), tonumber(args[4])
  local pause = tonumber(args[3])
  if pause > 0 then
    -- Random pauses keep the connections from marching in step.
    delay = function() return math.random(0, 2 * pause) end
  end
end

function request()
  local generation = lifetime > 0 and math.floor(sent / (threads * lifetime)) or 0
  local path = string.format("%s/threads/t-%d-%d/checkpoints", wrk.path, generation, sent % threads)
  sent = sent + 1
  return wrk.format("POST", path, { ["Content-Type"] = "application/json" }, bodies[sent % #bodies + 1])
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"puts": %d, "seconds": %f, "p99": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end
