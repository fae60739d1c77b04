from tests.differential.generator import Family, about, is_aggregate, shape, unordered

family = Family()

PATTERNS = [
    "*", "s*", "*:[0-1]", "*:[^0]", "?ist:*", "*t*:?", "string\\:0", "[z-a]*", "[", "", "**0"
]


def database(g):
    return g.choice([0, 0, 1, 2, 16, -1, "x", 2**31])


def expire(form):
    return lambda g: [g.key(), g.time(form), g.options("NX", "XX", "GT", "LT", chance=0.2)]


def whole_scan(tree):
    return (tree[1][0], unordered(tree[1][1])) if is_aggregate(tree) else tree


family.add("set", lambda g: [g.key("string"), g.value()], 6)
family.add("del unlink exists touch", lambda g: g.some(g.key))
family.add("type persist", lambda g: [g.key()])
family.add("object|refcount", lambda g: [g.key()], compare=about(2))  # Valkey counts its own use
family.add("object|freq", lambda g: [g.key()])
family.add("object|idletime", lambda g: [g.key()], compare=about(5))
family.add("rename renamenx", lambda g: [g.key(), g.key()], 2)
family.add("copy", lambda g: [g.key(), g.key(), g.options("REPLACE", ["DB", database(g)])], 4)
family.add("move", lambda g: [g.key(), database(g)])
family.add("expire", expire("EX"))
family.add("pexpire", expire("PX"))
family.add("expireat", expire("EXAT"))
family.add("pexpireat", expire("PXAT"))
family.add("ttl expiretime", lambda g: [g.key()], compare=about(5))
family.add("pttl pexpiretime", lambda g: [g.key()], compare=about(5000))
family.add("keys", lambda g: [g.choice(PATTERNS)], compare=unordered)
family.add("scan", lambda g: [0, "COUNT", 1000, g.options(
    ["MATCH", g.choice(PATTERNS)], ["TYPE", g.choice(["string", "HASH", "zset", "x"])],
    ["COUNT", g.choice([0, "x"])], "NOVALUES", chance=0.2)], 2, whole_scan, garble=False)
family.add("randomkey", lambda g: [], compare=shape)
family.add("dbsize", lambda g: [])
family.add("select", lambda g: [database(g)], 0.5)
family.add("swapdb", lambda g: [database(g), database(g)], 0.3)
family.add("flushdb flushall", lambda g: g.options("ASYNC", "SYNC"), 0.15)
family.add("watch", lambda g: g.some(g.key), 0.5)
family.add("unwatch ping", lambda g: [], 0.5)
family.add("echo", lambda g: [g.value()], 0.3)
