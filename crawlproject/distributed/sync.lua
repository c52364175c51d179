#!lua flags=no-cluster
-- All that a worker does to the shared state, in one atomic step. docs/reference/formats.md lists the keys.
-- ARGV[1] is JSON. The other arguments belong to its `writes`, in order.
-- With the first line, Redis refuses the whole script when it is out of memory, instead of failing halfway.

local ask = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000) -- the only clock that counts
local SEEDS, HOME_GRACE, MAIL_ENTRIES, SEEDS_AT_ONCE = '256', 3000, 200, 500

local function key(name) return ask.prefix .. name end

local function hash(name)
  local found, flat = {}, redis.call('HGETALL', key(name))
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  return found
end

local function answer(fields, mail)
  fields.now = now
  return {cjson.encode(fields), mail or {}}
end

-- Redis does not undo a script that fails halfway, so whatever could make it fail is looked at first.
local TYPES = {meta = 'hash', workers = 'hash', owners = 'hash', homes = 'hash', loads = 'hash', states = 'hash',
  folders = 'hash', mailed = 'set', ['scope-set'] = 'set', scope = 'list', garbage = 'list',
  ['mail:' .. SEEDS] = 'list'}
for _, write in ipairs(ask.writes or {}) do
  TYPES[write[2]] = TYPES[write[2]] or write[1] == 'HSET' and 'hash' or 'list'
end
for name, wanted in pairs(TYPES) do
  local found = redis.call('TYPE', key(name)).ok
  if found ~= wanted and found ~= 'none' then return answer({fault = 'damaged', place = key(name)}) end
end

local meta = hash('meta')
local function set(name, value)
  meta[name] = value
  redis.call('HSET', key('meta'), name, value)
end

local function is_count(text) return text == '0' or text and #text < 16 and text:match('^[1-9]%d*$') end

if ask.crawl ~= '' and meta.id ~= ask.crawl then return answer({fault = 'gone'}) end
if meta.garbage and not is_count(meta.garbage) then set('garbage', 1) end
local is_older = meta.format == '1'
if meta.id and (ask.op ~= 'join' or meta.format == ask.format or is_older) then
  for _, name in ipairs({'run', 'spent', 'pages', 'ended_at', 'gathered_at', 'ended'}) do
    if not (is_count(meta[name]) or name == 'ended' and meta.ended) then
      return answer({fault = 'damaged', place = name .. ' in ' .. key('meta')})
    end
  end
end

local function set_aside(name, field, value)
  redis.call(name == 'mailed' and 'SREM' or 'HDEL', key(name), field)
  redis.call('RPUSH', key('garbage'), name .. ' ' .. field .. '=' .. value)
  redis.call('LTRIM', key('garbage'), -1000, -1)
  redis.call('HINCRBY', key('meta'), 'garbage', 1)
end

local workers = {}
for name, text in pairs(hash('workers')) do
  local ok, worker = pcall(cjson.decode, text)
  ok = ok and type(worker) == 'table'
  for _, field in ipairs({'expires', 'turn', 'grant'}) do
    ok = ok and type(worker[field]) == 'number' and math.abs(worker[field]) < 2 ^ 53
  end
  if ok then workers[name] = worker else set_aside('workers', name, text) end
end
local me = workers[ask.worker]
local function save() redis.call('HSET', key('workers'), ask.worker, cjson.encode(me)) end

-- The fence: a worker that has been expelled has lost its term, and with it every partition.
if ask.op ~= 'join' and not (me and me.term == ask.term) then return answer({fault = 'expelled'}) end
if ask.op == 'renew' then
  me.expires = now + ask.lease
  save()
  return answer({})
end

local owners = hash('owners')
local function disown(partition)
  owners[partition] = nil
  redis.call('HDEL', key('owners'), partition)
end

local function expel(name)
  workers[name] = nil
  redis.call('HDEL', key('workers'), name)
  for partition, owner in pairs(owners) do
    if owner == name then disown(partition) end
  end
end

local function finish(reason)
  set('ended', reason)
  set('ended_at', now)
end

if ask.op == 'abandon' then
  expel(ask.worker)
  return answer({})
end

-- After an outage every lease has run out, and the first worker to be back must not expel the rest.
if not ask.lenient then
  for name, worker in pairs(workers) do
    if name ~= ask.worker and worker.expires < now then expel(name) end
  end
end

if ask.op == 'join' then
  local alone = true
  for name in pairs(workers) do alone = alone and name == ask.worker end
  if not meta.id then
    for name, value in pairs({id = ask.term, format = ask.format, run = 0, ended = 'new', ended_at = 0}) do
      set(name, value)
    end
  elseif is_older and not alone then -- the others would take what is new in our entries for garbage, and drop them
    return answer({fault = 'older'})
  elseif meta.format ~= ask.format and not is_older then
    return answer({fault = 'format', meta = meta})
  end
  -- A worker that was started with the others, but is late, must not spend a second budget.
  local late = math.abs(now - meta.ended_at) < ask.age
  local is_other_run = meta.mode ~= ask.mode or ask.may_change_scope and meta.scope ~= ask.scope
  local starts_run = not ask.rejoins and (meta.ended ~= '' and not late or alone and is_other_run)
  local differs = meta.fixed and meta.fixed ~= ask.fixed
  differs = differs or not starts_run and (meta.scope ~= ask.scope or meta.mode ~= ask.mode)
  differs = differs or not starts_run and not alone and meta.budgets ~= ask.budgets
  if differs then return answer({fault = 'differs', meta = meta}) end

  expel(ask.worker) -- its folder is locked, so an earlier process of that name is dead
  if starts_run then
    for name in pairs(workers) do expel(name) end -- they are on their way out
    for name, value in pairs({run = meta.run + 1, spent = 0, ended = ''}) do set(name, value) end
  end
  for _, name in ipairs({'format', 'fixed', 'scope', 'mode', 'budgets', 'pages'}) do set(name, ask[name]) end
  if not next(workers) then set('gathered_at', now) end
  me = {term = ask.term, expires = now + ask.lease, turn = 0, grant = 0, label = ask.label}
  save()
  return answer({
    meta = meta,
    state = redis.call('HGET', key('states'), ask.worker) or '{}',
    has_work = redis.call('EXISTS', key('loads'), ask.seeds) > 0,
  })
end

-- A commit. Its turn tells a repeat, whose answer was lost, from a Redis that has forgotten earlier ones.
local is_repeat = ask.turn == me.turn
if not is_repeat and ask.turn ~= me.turn + 1 then return answer({fault = 'expelled'}) end
-- The mail that it has read may have come with the answer to a repeat, and have been forgotten with that.
local answers = tonumber(me.answers) or 0
if answers < ask.answers then return answer({fault = 'expelled'}) end
me.answers = answers + 1
if not is_repeat then
  for _, partition in ipairs(ask.held) do
    if owners[partition] ~= ask.worker then return answer({fault = 'expelled'}) end
  end
  local at = 2
  for _, write in ipairs(ask.writes) do
    local command, name, count = write[1], write[2], write[3]
    redis.call(command, key(name), unpack(ARGV, at, at + count - 1))
    at = at + count
  end
  for _, event in ipairs(ask.scope_events) do
    if redis.call('SADD', key('scope-set'), redis.sha1hex(event)) == 1 then redis.call('RPUSH', key('scope'), event) end
  end
  for _, partition in ipairs(ask.releases) do
    disown(partition)
    redis.call('HDEL', key('homes'), partition)
  end
  set('spent', meta.spent + ask.spent)
  me.turn = ask.turn
end

if ask.op == 'leave' then
  expel(ask.worker)
  local stays = false
  for _, worker in pairs(workers) do stays = stays or worker.stays end
  local is_over = not next(workers) or ask.was_quiet and not stays
  if ask.verdict ~= '' and meta.ended == '' and is_over then finish(ask.verdict) end
  return answer({})
end

-- Seeds move to a mailbox of their own, where they stay until a commit has queued them.
local pages, spent = tonumber(meta.pages), tonumber(meta.spent)
if redis.call('EXISTS', key('mail:' .. SEEDS)) == 0 and (pages == 0 or spent < pages) then
  local kind, seeds = redis.call('TYPE', ask.seeds).ok, {}
  if kind == 'list' then seeds = redis.call('LPOP', ask.seeds, SEEDS_AT_ONCE) end
  if kind == 'set' then seeds = redis.call('SPOP', ask.seeds, SEEDS_AT_ONCE) end
  if kind == 'zset' then
    for i, value in ipairs(redis.call('ZPOPMAX', ask.seeds, SEEDS_AT_ONCE)) do
      if i % 2 == 1 then seeds[#seeds + 1] = value end
    end
  end
  if #seeds > 0 then
    redis.call('RPUSH', key('mail:' .. SEEDS), unpack(seeds))
    redis.call('SADD', key('mailed'), SEEDS)
  end
end

local loads, mailed = {}, {}
local function is_partition(text) return is_count(text) and tonumber(text) <= tonumber(SEEDS) end
for partition, load in pairs(hash('loads')) do
  if not (is_partition(partition) and is_count(load)) then
    set_aside('loads', partition, load)
    load = 1
    if is_partition(partition) then redis.call('HSET', key('loads'), partition, load) end
  end
  if is_partition(partition) then loads[partition] = tonumber(load) end
end
for _, partition in ipairs(redis.call('SMEMBERS', key('mailed'))) do
  local kind = redis.call('TYPE', key('mail:' .. partition)).ok
  if not is_partition(partition) then
    set_aside('mailed', partition, '')
  elseif kind == 'none' then
    redis.call('SREM', key('mailed'), partition)
  elseif kind ~= 'list' then
    return answer({fault = 'damaged', place = key('mail:' .. partition)})
  else
    mailed[#mailed + 1] = partition
    if not loads[partition] then
      loads[partition] = partition == SEEDS and 0 or 1
      redis.call('HSET', key('loads'), partition, loads[partition])
    end
  end
end
if #mailed > 0 and meta.ended ~= '' then set('ended', '') end

-- A partition without an owner goes to the worker whose folder has its pages, or else to the least busy.
local busy, counts, unowned = {}, {}, {}
for name in pairs(workers) do busy[name], counts[name] = 0, 0 end
local function count(partition, name)
  busy[name], counts[name] = busy[name] + loads[partition], counts[name] + 1
end
for partition in pairs(loads) do
  if workers[owners[partition]] then count(partition, owners[partition]) else unowned[#unowned + 1] = partition end
end
local all_owned = true
if meta.ended == '' and #unowned > 0 then
  table.sort(unowned, function(a, b) return loads[a] > loads[b] or loads[a] == loads[b] and a < b end)
  local homes = hash('homes')
  for _, partition in ipairs(unowned) do
    local heir = workers[homes[partition]] and homes[partition]
    if not heir and (not homes[partition] or now - meta.gathered_at > math.min(HOME_GRACE, ask.lease)) then
      heir = ask.worker
      for name, worker in pairs(workers) do
        local is_less = busy[name] < busy[heir] or busy[name] == busy[heir] and counts[name] < counts[heir]
        if is_less and worker.expires >= now then heir = name end
      end
    end
    if heir then
      owners[partition] = heir
      redis.call('HSET', key('owners'), partition, heir)
      count(partition, heir)
    end
    all_owned = all_owned and heir
  end
end

-- The budget: a worker fetches only what it has been granted, so the sum is exact.
local free, heads, bar = pages - spent - ask.keeps, 0, 0
for name, worker in pairs(workers) do
  heads = heads + 1
  if name ~= ask.worker then free = free - worker.grant end
  if name ~= ask.worker and (worker.worth_until or 0) > now then bar = math.max(bar, worker.worth) end
end
local extra = pages > 0 and math.max(0, math.min(ask.want, math.ceil(free / heads))) or 0
me.grant, me.worth, me.worth_until = ask.keeps + extra, ask.worth, now + 1000
me.expires, me.stays, me.loaded, me.cursor = now + ask.lease, ask.stays, #ask.held - #ask.releases, ask.cursor
me.verdict = ask.verdict
save()

-- The run is over when every worker is idle, and has seen all that could give it work.
local events = redis.call('LLEN', key('scope'))
local verdict, order = 'finished', {finished = 1, budget_reached = 2, incomplete = 3}
local others, owned, mail = {}, {}, {}
for name, worker in pairs(workers) do
  local is_idle = order[worker.verdict] and worker.loaded == counts[name] and (tonumber(worker.cursor) or -1) >= events
  if not is_idle or #mailed > 0 or not all_owned then verdict = nil end
  if verdict and order[worker.verdict] > order[verdict] then verdict = worker.verdict end
  if name ~= ask.worker and worker.expires >= now then others[#others + 1] = busy[name] end
end
for partition in pairs(loads) do
  if owners[partition] == ask.worker then owned[#owned + 1] = tonumber(partition) end
end
for _, partition in ipairs(mailed) do
  if owners[partition] == ask.worker then
    local limit = partition == SEEDS and SEEDS_AT_ONCE or MAIL_ENTRIES
    mail[#mail + 1] = {tonumber(partition), redis.call('LRANGE', key('mail:' .. partition), 0, limit - 1)}
  end
end
mail[#mail + 1] = {-1, redis.call('LRANGE', key('scope'), ask.cursor, ask.cursor + 9999)}
return answer({
  owned = owned,
  others = others,
  grant = me.grant,
  bar = bar,
  spent = spent,
  events = events,
  answers = me.answers,
  verdict = meta.ended ~= '' and meta.ended or verdict or '',
}, mail)
