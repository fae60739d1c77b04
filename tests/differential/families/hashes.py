from tests.differential.generator import Family, about, shape, unordered, unordered_pairs

family = Family(settings={"hash_max_listpack_entries": 10})
FORMS = {"hexpire": "EX", "hpexpire": "PX", "hexpireat": "EXAT", "hpexpireat": "PXAT"}


def key(g):
    return g.key("hash")


def name(g):
    return g.word(6)


def pairs(g):
    return g.some(lambda: [name(g), g.choice([g.value(), g.word(), g.integer(), g.real()])],
                  g.choice([1, 3, 3, 14]))


def block(g, arguments, width=1):
    count = g.integer(-1, 3) if g.chance(0.04) else len(arguments) // width
    return [g.choice(["FIELDS", "fields"]), count, arguments]


def names(g):
    return block(g, g.some(lambda: name(g), 5))


def expire(form):
    # Two relative times may be equal, and then the clock would decide GT and LT.
    def make(g):
        conditions = ["NX", "XX", "GT", "LT"] if "AT" in form else ["NX", "XX"]
        return [key(g), g.time(form), g.options(*conditions, chance=0.15), names(g)]
    return make


def scanned(tree):
    return tree if tree[0] == "-" else (tree[1][0], unordered(tree[1][1]))


def packed_order(g):
    """A hash that Valkey keeps as a listpack must list its fields in the same order."""
    g.then("HDEL", "ordered", f"f{g.randrange(9)}")
    g.then("HGETALL", "ordered")
    return ["ordered", g.some(lambda: [f"f{g.randrange(9)}", "v" * g.randrange(9)], 6)]


family.add("hset", lambda g: [key(g), pairs(g)], 6)
family.add("hset", packed_order, 2, garble=False)
family.add("hmset", lambda g: [key(g), pairs(g)])
family.add("hsetnx", lambda g: [key(g), name(g), g.value()])
family.add("hget hexists hstrlen", lambda g: [key(g), name(g)])
family.add("hmget hdel", lambda g: [key(g), g.some(lambda: name(g), 6)], 2)
family.add("hincrby", lambda g: [key(g), name(g), g.integer()], 2)
family.add("hincrbyfloat", lambda g: [key(g), name(g), g.real()], 2)
family.add("hlen del", lambda g: [key(g)], 2)
family.add("hgetall", lambda g: [key(g)], 2, unordered_pairs)
family.add("hkeys hvals", lambda g: [key(g)], 1, unordered)
family.add("hscan", lambda g: [key(g), 0, "COUNT", 1000, g.options(
    "NOVALUES", ["MATCH", g.choice(["w*", "*", "?", "[0-3]"])])], 1, scanned, garble=False)
family.add("hscan", lambda g: [key(g), g.choice([["x"], [0, "COUNT", 0], [0, "NOSCORES"]])], 0.2)
family.add("hrandfield", lambda g: [key(g)], 1, shape, garble=False)
family.add("hrandfield", lambda g: [
    key(g), g.choice([g.randint(-9, 20), g.randint(-2, 2), "x", 2**63 - 1, -2**63]),
    g.options("WITHVALUES", chance=0.5), g.options("x", chance=0.05)], 2, shape, garble=False)
for command, form in FORMS.items():
    family.add(command, expire(form))
family.add("hpersist hgetdel", lambda g: [key(g), names(g)])
family.add("httl hexpiretime", lambda g: [key(g), names(g)], 1, about(5))
family.add("hpttl hpexpiretime", lambda g: [key(g), names(g)], 1, about(5000))
family.add("hgetex", lambda g: [key(g), g.options("PERSIST", g.expiry(), g.expiry()), names(g)], 2)
family.add("hsetex", lambda g: [key(g), g.options(
    "NX", "XX", "FNX", "FXX", "KEEPTTL", g.expiry(), g.expiry(), chance=0.18),
    block(g, pairs(g), 2)], 4)
family.add("object|encoding", lambda g: [key(g)], 4)
family.add("copy", lambda g: [key(g), key(g), "REPLACE"], 0.5)
