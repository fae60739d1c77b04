"""Data of every type and layout, and a way to compare it between Brisk and Redis."""
from tests.support.data import contents
from tests.support.resp import Error

FAR = 4102444800000  # the year 2100
LIBRARY = b"#!lua name=kept\nredis.register_function('answer', function() return 42 end)"

# These made tests/fixtures/dump-0.1.rdb, which every later release must open. Change neither.
EVERY_TYPE = [
    ["SET", "text", "hello"], ["SET", "number", -70000], ["SET", "long", "ab" * 9000],
    ["SET", "expiring", b"\0\xff", "PXAT", FAR], ["SET", "", ""],
    ["RPUSH", "list", "a", 1, ""], ["RPUSH", "long list", *range(600), "x" * 9000],
    ["SADD", "integers", 1, -40000, 1 << 40], ["SADD", "set", "a", 7],
    ["SADD", "large set", *(f"m{i}" for i in range(200))],
    ["ZADD", "zset", 1.5, "a", "-inf", "b", 1e300, 3],
    ["ZADD", "large zset", *(word for i in range(200) for word in (i / 3, i))],
    ["HSET", "hash", "a", 1, "b", ""], ["HSET", "large hash", *range(1200)],
    ["HSET", "timed", "a", 1, "b", 2], ["HPEXPIREAT", "timed", FAR, "FIELDS", 1, "a"],
    ["PFADD", "hyperloglog", "a", "b"],
    *(["XADD", "stream", f"{i}-{i % 3}", "n", i * 99991, *(["odd", "x"] * (i % 7 == 0))]
      for i in range(1, 130)),
    ["XGROUP", "CREATE", "stream", "readers", 0], ["XGROUP", "CREATE", "stream", "late", "$"],
    ["XREADGROUP", "GROUP", "readers", "ann", "COUNT", 3, "STREAMS", "stream", ">"],
    ["XREADGROUP", "GROUP", "readers", "bob", "COUNT", 1, "STREAMS", "stream", ">"],
    ["XGROUP", "CREATECONSUMER", "stream", "readers", "idle"], ["XDEL", "stream", "1-1", "50-2"],
    ["XGROUP", "CREATE", "empty stream", "g", "$", "MKSTREAM"], ["PEXPIREAT", "zset", FAR],
    ["FUNCTION", "LOAD", LIBRARY], ["SELECT", 15], ["SET", "text", "last"], ["SELECT", 0],
]


def fill(server, commands=EVERY_TYPE):
    client = server.connect()
    assert not [reply for reply in client.pipeline(commands) if isinstance(reply, Error)]
    return client


def stored(server):
    """Its contents, exactly, less what XINFO only derives or only Redis reports, and less the
    sign of a zero score, which a small sorted set does not keep."""
    def common(record):
        return {name: value for name, value in record.items()
                if not name.startswith((b"idmp", b"pids", b"iids", b"nacked", b"lag"))}

    found = contents(server, slack=0)
    for place, (kind, value, deadline) in found.items():
        if kind == "stream":
            stream = {**common(value), b"groups": [common(group) for group in value[b"groups"]]}
            found[place] = kind, stream, deadline
        elif kind == "zset":
            found[place] = kind, list(zip(value[::2], map(float, value[1::2]))), deadline
    return found
