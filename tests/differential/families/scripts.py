import hashlib

from tests.differential.generator import Family, is_aggregate

family = Family()

# Errors that Lua itself words are compared only where LuaJIT and Lua 5.1 word them alike, and
# never from a tail call, whose caller LuaJIT forgets.
RELAY = """local resp, how = table.remove(ARGV, 1), table.remove(ARGV, 1)
redis.setresp(tonumber(resp))
local reply = redis[how](unpack(ARGV))
return reply"""
DESCRIBE = """local function describe(value)
  if type(value) ~= 'table' then return type(value) .. ':' .. tostring(value) end
  local parts = {}
  for k, v in pairs(value) do parts[#parts + 1] = describe(k) .. '=' .. describe(v) end
  table.sort(parts)
  return '{' .. table.concat(parts, ',') .. '}'
end
redis.setresp(tonumber(table.remove(ARGV, 1)))
return describe(redis.pcall(unpack(ARGV)))"""
HEADERS = ["", "", "", "#!lua\n", "#!lua flags=no-writes\n", "#!lua flags=allow-oom,no-cluster\n"]
BAD_HEADERS = ["#!lua", "#!js\n", "#!\n", "#!lua flags=x\n", "#!lua flags=no-writes,\n",
               "#!lua name=a\n", '#!lua "\n', "#!LUA flags=\n"]
CACHED = [f"return {{{number}, KEYS, ARGV}}" for number in range(4)]
NUMBERS = ["0", "1", "-1", "127", "128", "-32", "-33", "-128", "-129", "255", "256", "65535",
           "65536", "-32768", "-32769", "2^31", "-2^31", "-2^31-1", "2^32", "2^53", "2^62", "1e15",
           "9007194959773699", "1.5", "-2.75", "0.1", "1/3", "1e100", "1e-7", "123456.789"]
STATEMENTS = [
    "error('boom')", "error('boom', 0)", "error({err='MY boom'})", "error({})", "error()",
    "error(true)", "local a; a.b = 1", "local a = nothing", "nothing = 1", "redis.call = 1",
    "string.len = nil", "KEYS = {}", "getmetatable('').__index = 1", "return +", "redis.call()",
    "redis.call('nope')", "redis.call('get')", "redis.call('object', 'x')", "redis.call('multi')",
    "redis.call('get', {})", "redis.call('eval', 'return 1', 0)", "redis.setresp(4)",
    "redis.setresp()", "redis.log(1)", "redis.log('a', 'b')", "redis.log(9, 'b')",
    "redis.set_repl(9)", "redis.sha1hex()", "redis.acl_check_cmd('nope')", "cjson.decode('{')",
    "cjson.encode(0/0)", "local t = {} t[1] = t cjson.encode(t)", "cjson.encode({[99]=1})",
    "local t = {} t[1] = t return cmsgpack.pack(t)", "cmsgpack.pack()", "math.random(0)",
    "return {pcall(redis.call, 'nope')}", "return {pcall(error, {err='x'})}",
    "return {xpcall(function() redis.call('nope') end, type)}", "return redis.error_reply(1)",
    "return redis.sha1hex('abc')", "return redis.acl_check_cmd('get', 'a')",
    "return {redis.replicate_commands(), redis.breakpoint(), redis.debug()}",
    "return {redis.REDIS_VERSION_NUM, server.VALKEY_VERSION, redis.REPL_ALL, redis.LOG_NOTICE}",
    "math.randomseed(7) return {math.random(100), math.random(5, 9), tostring(math.random())}",
    "return {bit.tohex(255, -2), bit.band(7, 3), math.mod(5, 3), table.getn({1})}",
    "return loadstring('return KEYS')()", "return rawget(_G, 'nothing')",
    "return coroutine.wrap(function() coroutine.yield(redis.call('ping')) end)()",
    "redis.call('select', 3) return redis.call('incr', 'elsewhere')",
    "return setmetatable({}, {__index = function() return 'x' end})"]


def command(g):
    """Hashes and sets keep to one member, since a Lua table's order is its own."""
    return g.choice([
        ["set", g.key("string"), g.value()], ["get", g.key("string")], ["incr", g.key("string")],
        ["mget", g.key(), g.key()], ["del", g.key()], ["type", g.key()], ["ping"],
        ["rpush", g.key("list"), g.word()], ["lrange", g.key("list"), 0, g.integer()],
        ["blpop", g.key("list"), 0], ["hset", g.key("hash"), "a", g.word()],
        ["hgetall", g.key("hash")], ["sadd", g.key("set"), "a"], ["sinter", g.key("set"), "none"],
        ["zadd", g.key("zset"), g.randint(-9, 9) / 4, g.word()],
        ["zscore", g.key("zset"), g.word()],
        ["zrange", g.key("zset"), 0, -1, "withscores"], ["xrange", g.key("stream"), "-", "+"],
        ["publish", "channel", "x"], ["object", "encoding", "none"]])


def text(g):
    return g.choice(["''", "'a'", "'a b'", r"'-x y\r\n'", r"'a\r\nb'", r"'a\0b'", "'12'", "'é/\"'",
                     "('x'):rep(31)", "('x'):rep(32)", "('x'):rep(256)"])


def data(g, depth=0):
    """A Lua expression whose tables have one order of keys."""
    if depth < 3 and g.chance(0.35):
        if g.chance(0.3):
            return f"{{k={data(g, depth + 1)}}}"
        return "{" + ",".join(data(g, depth + 1 + size // 9) for size in [g.choice([0, 1, 3, 17])]
                              for _ in range(size)) + "}"
    return g.choice([g.choice(NUMBERS), text(g), "true", "false"])


def reply(g):
    return g.choice([
        data(g), "nil", "type", f"{{1, nil, {data(g)}}}", f"{{ok={text(g)}}}", f"{{err={text(g)}}}",
        f"{{double={g.choice(NUMBERS)}}}", f"{{big_number={text(g)}}}", f"{{map={{a={data(g)}}}}}",
        "{set={a=1}}", f"{{verbatim_string={{format={text(g)}, string={text(g)}}}}}",
        f"redis.error_reply({text(g)})", f"redis.status_reply({text(g)})", "{ok=1, err=2, 3}"])


def record(g):
    fields = g.choices("b B h H i I3 i6 l L d f s c1 x".split(), k=4)
    layout = g.choice(["", ">", "<", "!", ">!4 "]) + "".join(fields)
    values = [g.choice(["'ab'", "'7'"] if field[0] in "sc" else NUMBERS[:21])
              for field in fields if field != "x"]
    return f"""local bytes = struct.pack('{layout}', {", ".join(values) or "0"})
local cut = {{pcall(function() struct.unpack('{layout}', bytes:sub(2)) end)}}
return {{bytes, cut, struct.unpack('{layout}', bytes)}}"""


def formats(g):
    noise = "".join(f"\\{g.choice([g.randrange(256), g.randrange(128, 224), 1])}" for _ in range(4))
    return g.choice([
        f"return cjson.encode({data(g)})", f"return cjson.decode(cjson.encode({data(g)}))",
        f"return cmsgpack.pack({data(g)}, {data(g)})", record(g),
        f"return {{cmsgpack.unpack(cmsgpack.pack({data(g)}, {data(g)}))}}",
        f"return {{cmsgpack.unpack_limit('\\1\\2\\3', {g.randrange(4)}, {g.randrange(5)})}}",
        f"return {{cmsgpack.unpack_one('\\1\\2', {g.randrange(3)})}}",
        f"return (pcall(cmsgpack.unpack, '{noise}'))",
        f"return redis.call('echo', {g.choice(NUMBERS)})"])


def keys_and_arguments(g):
    return [g.integer(-1, 3), g.word(), g.word()]


def digest(g):
    name = hashlib.sha1(g.choice(CACHED).encode()).hexdigest()
    return g.choice([name, name, name.upper(), name[1:]])


def library(g):
    if g.chance(0.15):
        return g.choice(["return 1", "#!lua", "#!lua\n", "#!js name=a\n", "#!lua name=a-\n",
                         "#!lua name=x name=y\n", "#!lua name=x y=z\n"])
    number, name = g.randrange(3), f"'{g.choice('fgFhij')}'"
    body = g.choice(["return {keys, arguments}", "return redis.call('incr', 'calls') + 0",
                     "error('boom')", "return KEYS"])
    callback = f"function(keys, arguments) {body} end"
    flags = g.choice(["", "'no-writes'", "'allow-stale', 'allow-oom'", "'x'"])
    code = g.choice([
        f"redis.register_function({name}, {callback})",
        f"server.register_function{{function_name={name}, callback={callback}, flags={{{flags}}}}}",
        f"redis.register_function{{function_name={name}, callback={callback}, description='d'}}",
        f"local add = redis.register_function add({name}, {callback}) add('k{number}', {callback})",
        g.choice(["", "+", "x = 1", "redis.call('ping')", "redis.register_function()",
                  "redis.register_function{}", f"redis.register_function('-', {callback})",
                  "redis.register_function{callback=1}", "redis.register_function('a', 1)"])])
    return f"#!lua name=lib{number}\n{code}"


def in_any_order(tree):
    return (tree[0], sorted(map(in_any_order, tree[1]), key=repr)) if is_aggregate(tree) else tree


def add_scripts(names, make, weight):
    """They are not garbled: LuaJIT has its own words for a syntax error."""
    family.add(names, make, weight, garble=False)


add_scripts("eval eval_ro", lambda g: [
    g.choice(HEADERS) + RELAY, 0, g.choice([2, 3]), g.choice(["call", "pcall"]), command(g)], 4)
add_scripts("eval", lambda g: [DESCRIBE, 0, g.choice([2, 3]), command(g)], 4)
add_scripts("eval", lambda g: [f"redis.setresp({g.choice([2, 3])}) return {reply(g)}", 0], 4)
add_scripts("eval", lambda g: [g.choice(HEADERS[:4]) + g.choice(STATEMENTS), 0], 4)
add_scripts("eval", lambda g: [formats(g), 0], 6)
add_scripts("eval", lambda g: [g.choice(BAD_HEADERS) + "return 1", 0], 0.5)
add_scripts("eval", lambda g: [g.choice(CACHED), keys_and_arguments(g)], 1)
add_scripts("script|load", lambda g: [g.choice(CACHED)], 0.5)
family.add("evalsha evalsha_ro", lambda g: [digest(g), keys_and_arguments(g)])
family.add("script|exists script|show", lambda g: g.some(lambda: digest(g), 2))
family.add("script|flush function|flush", lambda g: g.options("SYNC", "ASYNC"), 0.2)
family.add("script|kill function|kill function|stats", lambda g: [], 0.2)
family.add("function|load", lambda g: [g.options("REPLACE", chance=0.6), library(g)], 3)
family.add("function|delete", lambda g: [f"lib{g.randrange(3)}"], 0.5)
# Valkey would quote a garbled argument's line break, and so break the protocol.
family.add("function|list", lambda g: g.options("WITHCODE", ["LIBRARYNAME", "L*[01]"], "X"),
           compare=in_any_order, garble=False)
family.add("fcall fcall_ro", lambda g: [g.choice([*"fgFhij", "k0"]), keys_and_arguments(g)], 2)
