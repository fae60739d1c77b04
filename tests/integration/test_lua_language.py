"""Valid Lua 5.1 compiles, and means what it does in Valkey."""
import json
import random

from tests.support.resp import Error

SHOW = ("local function show(...) local t = {} for i = 1, select('#', ...) do "
        "t[i] = tostring((select(i, ...))) end return table.concat(t, '|') end ")

# An expression, or statements that end in one after `return`; and its values or its error.
MEANINGS = [
    (r"string.match('a.b', 'a\.b')", "a.b"),
    (r"""'\.\-\%\xZ\x4\u\u{\u{110000}\é', "\[\"\\." """, ".-%xZx4uu{u{110000}é|[\"\\."),
    (r"'\65\.1', '\x4\A'", "A.1|x4A"),
    (r"[[\.]], [==[]]\.']==] --[[ ' ]] , '\.' -- '" + "\n", r"\.|]]\.'|."),
    (r"""loadstring("return '\\.'")()""", "."),
    (r"""local s, i = {'return "\\', '."'}, 0
         return load(function() i = i + 1 return s[i] end)()""", "."),
    ("local function f(...) return arg.n, arg[1], #arg end return f('a', nil, 'b')", "3|a|3"),
    ("local function f(a, ...) return a, unpack(arg) end return f(1, 2, 3)", "1|2|3"),
    ("local function f(...) local first = ... return arg end return f('a')", "nil"),
    ("(function(...) return function() return 'n' .. arg.n end end)(1, 2)()", "n2"),
    ("""local function f(...) local select, g = nil, function(...) return ... end
        for i = 1, 2 do if i then repeat until i end end return g(arg.n) end return f()""", "0"),
    ("local t = {} function t:m(--[[)]] ... ) return 'end', arg.n end return t:m(1)", "end|1"),
    ("local arg = 5 local function f(...) return ... end return f(1), arg", "1|5"),
    ("local goto = {goto = 1} return goto.goto", "1"),
    ("string.format('%.2f %.0f %.0f %.1e %g', 10.625, 0.5, 2.5, 1.25, 1000005)",
     "10.62 0 2 1.2e+00 1e+06"),
    ("123456789012345, 1234567890123.25, ('%s'):format(100000000000005)",
     "1.2345678901234e+14|1234567890123.2|1e+14"),
    (r"string.format('%q', 'a\0\r\n\1\\')", '"a\\000\\r\\\n\1\\\\"'),
    ("string.format('%x %u %5s|%-3s|%.1s %c 100%%', 2^64, -1, 'a', 'b', 'cd', 65)",
     "0 18446744073709551615     a|b  |c A 100%"),
    ("string.format('%d')", Error("bad argument #2 to 'format' (no value)")),
    ("string.format('%y', 1)", Error("invalid option '%y' to 'format'")),
    ("string.format('%', 1)", Error("invalid option '%' to 'format'")),
    ("string.format('%100d', 1)", Error("invalid format (width or precision too long)")),
    ("string.sub('abc', 1, 2^31), ('abc'):sub(2^32 + 1), ('abc'):sub(-2^40, 2.9)", "abc||ab"),
    ("('abc'):sub(-2), ('abc'):sub(0, -2), ('abc'):sub(3, 2), string.sub(123, '2')", "bc|ab||23"),
    ("('abc'):byte(), ('abc'):byte(-1), ('abc'):byte(2, 2^31)", "97|99|98|99"),
    ("('a'):rep(9000):byte(1, -1)", Error("stack overflow (string slice too long)")),
    ("('abc'):find('b', 2^31), ('abc'):match('b', 2^32), ('abc'):find('b', -2^40)", "nil|nil|2|2"),
    ("local t = {1, 2} table.insert(t, 2^32 + 1, 9) return unpack(t)", "9|1|2"),
    ("bit.tohex(65535, -2147483648), bit.tohex(255, 20), bit.tohex(-2, -2), bit.tohex(1)",
     "0000FFFF|000000ff|FE|00000001"),
    ("math.deg(7) == 7 / (math.pi / 180), math.mod(5, 3), table.getn{1}", "true|2|1"),
    ("table.setn({}, 1)", Error("'setn' is obsolete")),
    ("cjson.null, tostring(tostring):sub(1, 12), cmsgpack._NAME",
     "userdata: (nil)|function: 0x|cmsgpack"),
    ("setmetatable({}, {__tostring = function() return 'me' end})", "me"),
    ("xpcall(function() return 1 end, nil)", "true|1"),
    ("select('#', unpack({}, 1, 7997))", "7997"),
    ("unpack({}, 1, 7998)", Error("too many results to unpack")),
    ("""local function f(n) return n == 0 and 'x' or ('a'):gsub('a', function()
        return f(n - 1) end) end return f(190)""", "x"),
    (r"cjson.encode{1, nil, {}, '/\0\127\n\200', -0.1, 1e15, true, cjson.null}",
     b'[1,null,{},"\\/\\u0000\\u007f\\n\xc8",-0.1,1e+15,true,null]'),
    ("cjson.encode{[1700000000000] = 1}, cjson.encode{[0] = 1}", '{"1700000000000":1}|{"0":1}'),
    ("local keep = cjson.new().encode_keep_buffer return keep(), keep('off'), keep(), keep(true)",
     "true|false|false|true"),
    ("cjson.encode{[11] = 1}", Error("Cannot serialise table: excessively sparse array")),
    ("cjson.encode(0/0)", Error("Cannot serialise number: must not be NaN or Inf")),
    ("cjson.encode{type}", Error("Cannot serialise function: type not supported")),
    ("cjson.encode{[true] = 1}", Error("boolean: table key must be a number or string")),
    ("local t = {} t[1] = t return cjson.encode(t)", Error("excessive nesting (1001)")),
    ("local c = cjson.new() c.encode_max_depth(2) return c.encode{{{}}}", Error("nesting (3)")),
    ("""local c = cjson.new() c.encode_invalid_numbers(true) local written = c.encode{0/0, -1/0}
        c.encode_invalid_numbers('null') c.encode_sparse_array(true) c.encode_number_precision(3)
        return written, c.encode{1/0, 1234, {[99] = 1}}, cjson.encode(1234)""",
     '[nan,-inf]|[null,1.23e+03,{"99":1}]|1234'),
]


def evaluate(client, text):
    """`select` avoids a tail call, whose errors don't name the function."""
    body = text if text.startswith("local ") else f"return select(1, {text})"
    return client("EVAL", f"{SHOW} return show((function() {body} end)())", 0)


def test_scripts_mean_what_they_do_in_valkey(new_server, valkey):
    for client in (valkey.connect(), new_server().start().connect()):
        for text, meaning in MEANINGS:
            reply = evaluate(client, text)
            if isinstance(meaning, Error):
                assert isinstance(reply, Error) and meaning in reply, text
            else:
                assert reply == (meaning if isinstance(meaning, bytes) else meaning.encode()), text


def test_luajits_additions_keep_their_meaning(new_server):
    client = new_server().start().connect()
    for text, meaning in [
            ("'\\x41\\z  \\u{41}'", b"AA"),
            ("local n = 0 ::again:: n = n + 1 if n < 3 then goto again end return n", b"3"),
            ("('a'):rep(2, ','), math.log(8, 2), load('return 1')(), 0/0", b"a,a|3|1|nan"),
            (r"('%s %s %s%c %a %f'):format(nil, true, 'a\0b', 0, 1, 0/0)",
             b"nil true a\0b\0 0x1p+0 nan"),
            ("""('<%s>'):format(setmetatable({}, {__tostring = function()
                return ('%d'):format(12345) end}))""", b"<12345>")]:
        assert evaluate(client, text) == meaning, text


def test_rewording_keeps_line_numbers_and_syntax_errors(new_server):
    client = new_server().start().connect()
    assert "user_script:4: 1" in client(
        "EVAL", "local function f(...)\nlocal s = '\\.\\\n'\nerror(arg.n) end f(1)", 0)
    for broken in ("return '\\", "return '\\.", "return [=[", "--[[", "end end", "function f(...",
                   "return '\\256'", "return " + "function(...) return arg, " * 300):
        assert "Error compiling script" in client("EVAL", broken, 0), broken


def test_numbers_are_written_as_valkey_writes_them(new_server, valkey):
    chance = random.Random(5)
    cases = []
    for _ in range(4000):
        number = chance.choice([
            chance.randrange(10**chance.randrange(1, 17)) / 2**chance.randrange(12),
            round(chance.uniform(0, 1000), chance.randrange(5)),
            chance.random() * 10.0**chance.randrange(-30, 30), 0.0]) * chance.choice([1, -1])
        letter = chance.choice("dixXoufffeEggG")
        flags = "".join(chance.sample("-0+ ", chance.choice([0, 0, 1, 2])))
        precision = chance.choice(["", f".{chance.randrange(4)}", f".{chance.randrange(20)}"])
        cases += [f"%{flags}{chance.choice(['', 3, 12])}{precision}{letter}", repr(number)]
    script = """local texts = {} for i = 1, #ARGV, 2 do local number = tonumber(ARGV[i + 1])
        texts[#texts + 1] = {ARGV[i], ARGV[i + 1], ARGV[i]:format(number), tostring(number),
                             cjson.encode(number)} end return texts"""
    ours, theirs = (server.connect()("EVAL", script, 0, *cases)
                    for server in (new_server().start(), valkey))
    assert len(theirs) == 4000
    assert [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]] == []


def test_an_encoders_order_depends_only_on_its_input(new_server):
    client = new_server().start().connect()
    script = """collectgarbage() local value = cjson.decode(ARGV[1])
        return {cjson.encode(value), cmsgpack.pack(value),
                cjson.encode(cmsgpack.unpack(cmsgpack.pack(value)))}"""
    chance = random.Random(1)

    def shuffled(count, value):
        return {f"field_number_{i}": value(i) for i in chance.sample(range(count), count)}

    packed = set()
    for _ in range(20):
        value = shuffled(40, lambda i: [shuffled(i % 6, lambda j: j)])
        text, binary, again = client("EVAL", script, 0, json.dumps(value))
        assert text == again == json.dumps(value, sort_keys=True, separators=(",", ":")).encode()
        packed.add(binary)
    assert len(packed) == 1
    assert client("EVAL", "return cmsgpack.pack{b = 1, [true] = 2, a = 3, [7] = 4}", 0) == (
        b"\x84\x07\x04\xa1a\x03\xa1b\x01\xc3\x02")


def test_a_library_is_read_as_a_script_is(new_server):
    client = new_server().start().connect()
    assert client("FUNCTION", "LOAD", r"""#!lua name=old
        local function count(...) return arg.n end
        local two = count(1, 2)
        server.register_function('f', function() return {two, count(), '\.'} end)""") == b"old"
    assert client("FCALL", "f", 0) == [2, 0, b"."]
