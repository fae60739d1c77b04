from tests.differential.generator import (INT_MAX, INT_MIN, Family, is_aggregate, shape,
                                          unordered)

family = Family(settings={"set_max_intset_entries": 12, "set_max_listpack_entries": 8,
                          "set_max_listpack_value": 16})

WIDTH_EDGES = [2**15 - 1, 2**15, -2**15, -2**15 - 1, 2**31 - 1, 2**31, -2**31, -2**31 - 1,
               INT_MAX, INT_MIN]


def key(g):
    return g.key("set")


def keys(g):
    return g.some(lambda: key(g))


def integer(g):
    return g.choice(WIDTH_EDGES) if g.chance(0.15) else g.randint(-4, 12)


def member(g):
    return g.choice([integer(g), integer(g), g.word(), g.integer()])


def members(g):
    make = g.choice([integer, integer, integer, member])
    return [key(g), g.some(lambda: make(g), g.choice([1, 3, 3, 16]))]


def pop_then_delete(g):
    """The servers pop different members, so the key has to go before it is read again."""
    chosen = key(g)
    g.then("SCARD", chosen)
    g.then("DEL", chosen)
    return [chosen, g.options(g.integer(-1, 14), chance=0.7)]


def intersection_size(g):
    chosen = keys(g)
    return [len(chosen), chosen, g.options(["LIMIT", g.integer(-1, 4)], ["LIMIT", 0])]


def whole_scan(tree):
    return (tree[1][0], unordered(tree[1][1])) if is_aggregate(tree) else tree


family.add("sadd", members, 14)
family.add("srem smismember", members, 3)
family.add("sismember", lambda g: [key(g), member(g)], 2)
family.add("smove", lambda g: [key(g), key(g), member(g)], 4)
family.add("scard del", lambda g: [key(g)], 2)
family.add("smembers", lambda g: [key(g)], 2, unordered)
family.add("srandmember", lambda g: [key(g), g.options(
    g.choice([g.randint(-20, 20), INT_MAX, INT_MIN, "x"]), chance=0.8), g.options(1, chance=0.05)],
    2, shape)
family.add("spop", pop_then_delete, 2, shape, garble=False)
family.add("spop", lambda g: [key(g), g.choice([0, 1000, [1, 1]])], 1, unordered, garble=False)
family.add("sunion sinter sdiff", keys, 2, unordered)
family.add("sunionstore sinterstore sdiffstore", lambda g: [key(g), keys(g)], 2)
family.add("sintercard", intersection_size, 2)
family.add("sscan", lambda g: [key(g), g.choice([0, 0, 0, "x"]), g.options(
    ["MATCH", g.choice(["*", "w*", "1?", ""])], ["COUNT", 0], "NOVALUES", "MATCH", chance=0.15),
    "COUNT", 1000], 2, whole_scan, garble=False)
family.add("copy", lambda g: [key(g), key(g), g.options("REPLACE", chance=0.7)])
family.add("object|encoding", lambda g: [key(g)], 8)
