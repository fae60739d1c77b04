import struct

from tests.differential.generator import (INT_MAX, INT_MIN, Family, is_aggregate, shape,
                                          unordered_pairs)

family = Family(settings={"zset_max_listpack_entries": 8, "zset_max_listpack_value": 64})

WIDTH_EDGES = [2**15 - 1, 2**15, -2**15, -2**15 - 1, 2**31 - 1, 2**31, -2**31, -2**31 - 1]
TIMEOUTS = [0.001, 0.001, 0.001, -1, "x"]


def key(g):
    return g.key("zset")


def level_key(g):
    """One in which all scores are equal, as ranges of names require."""
    return g.choice(["level:0", "level:1", "level:2", "level:3"])


def member(g):
    return g.word(16)


def score(g):
    if g.chance(0.1):
        return g.choice([g.choice(WIDTH_EDGES), struct.unpack("d", g.randbytes(8))[0], g.random()])
    return g.real()


def zadd(g):
    return [key(g), g.options("NX", "XX", "GT", "LT", "CH", "INCR", chance=0.1),
            g.some(lambda: [score(g), member(g)], g.choice([1, 1, 4, 12]))]


def ranks(g):
    return [g.integer(-9, 6), g.integer(-6, 12)]


def scores(g):
    bounds = [g.choice(["-inf", -9, score(g)]), g.choice(["+inf", 9, score(g)])]
    return [g.choice(["", "", "("]) + str(bound) for bound in bounds]


def names(g):
    def bound(usual):
        if g.chance(0.4):
            return g.choice([usual] * 6 + ["-", "+", "", "w", "+w", "[", "("])
        return g.choice("[(") + g.choice(["w{}", "{}"]).format(g.randrange(16))
    return [bound("-"), bound("+")]


def limit(g):
    """No negative offset: what Valkey makes of one depends on the layout."""
    return ["LIMIT", g.choice([0, 0, 1, 2, 4, 50, "x"]), g.integer(-2, 5)]


def any_range(g):
    source, bounds, kind = g.choice([(key, ranks, []), (key, scores, "BYSCORE"),
                                     (level_key, names, "BYLEX")])
    way = [bounds(g)[::-1], "REV"] if g.chance(0.4) else bounds(g)
    return [source(g), way, kind, g.options(limit(g), chance=0.5 if kind else 0.1),
            g.options("REV", "BYSCORE", chance=0.02)]


def operands(g):
    return g.some(lambda: g.choice([key(g), key(g), key(g), g.key("set"), "level:0"]), 4)


def counted(g):
    chosen = operands(g)
    return [len(chosen), chosen]


def weighed(g):
    count, chosen = counted(g)
    weights = ["WEIGHTS", [g.choice([0, 2, "inf", g.real()]) for _ in chosen]]
    return [count, chosen, g.options(weights, ["AGGREGATE", g.choice(["SUM", "MIN", "MAX", "x"])])]


def multipop(g):
    chosen = g.some(lambda: key(g))
    return [len(chosen), chosen, g.choice(["MIN", "max"]), g.options(["COUNT", g.integer(0, 4)])]


def with_scores(g):
    return g.options("WITHSCORES", chance=0.6)


def whole_scan(tree):
    return (tree[1][0], unordered_pairs(tree[1][1])) if is_aggregate(tree) else tree


def scanned_names(tree):
    return sorted(tree[1][1][1]) if is_aggregate(tree) else tree


def scan(g):
    return [key(g), g.choice([0, 0, 0, "x"]), "COUNT", 1000,
            g.options(["MATCH", g.choice(["*", "w*", "1?"])], ["COUNT", 0], "NOVALUES", chance=0.1)]


family.add("zadd", zadd, 30)
family.add("zadd", lambda g: [level_key(g), g.some(lambda: [0, member(g)], 6)], 4, garble=False)
family.add("sadd", lambda g: [g.key("set"), g.some(lambda: member(g), 6)])
family.add("zincrby", lambda g: [key(g), score(g), member(g)], 4)
family.add("zrem zmscore", lambda g: [key(g), g.some(lambda: member(g))], 2)
family.add("zscore", lambda g: [key(g), member(g)], 2)
family.add("zrank zrevrank", lambda g: [key(g), member(g), g.options("WITHSCORE")], 2)
family.add("zcard del", lambda g: [key(g)])
family.add("zrange", lambda g: [any_range(g), with_scores(g)], 8, garble=False)
family.add("zrange", lambda g: [key(g), ranks(g), with_scores(g)], 2)
family.add("zrangestore", lambda g: [key(g), any_range(g), g.options("WITHSCORES", chance=0.05)],
           2, garble=False)
family.add("zrevrange", lambda g: [key(g), ranks(g), with_scores(g)])
family.add("zrangebyscore", lambda g: [key(g), scores(g), g.options("WITHSCORES", limit(g))], 2,
           garble=False)
family.add("zrevrangebyscore",
           lambda g: [key(g), scores(g)[::-1], g.options("WITHSCORES", limit(g))], 2,
           garble=False)
family.add("zrangebylex", lambda g: [level_key(g), names(g), g.options(limit(g))], 2,
           garble=False)
family.add("zrevrangebylex", lambda g: [level_key(g), names(g)[::-1], g.options(limit(g))], 2,
           garble=False)
family.add("zcount zremrangebyscore", lambda g: [key(g), scores(g)])
family.add("zlexcount zremrangebylex", lambda g: [level_key(g), names(g)], garble=False)
family.add("zrangebylex zlexcount zremrangebylex", lambda g: ["string:0", "[", "("], 0.2)
family.add("zremrangebyrank", lambda g: [key(g), ranks(g)])
family.add("zpopmin zpopmax", lambda g: [key(g), g.options(g.integer(-1, 3), chance=0.5)])
family.add("bzpopmin bzpopmax", lambda g: [g.some(lambda: key(g)), g.choice(TIMEOUTS)], blocks=True)
family.add("zmpop", multipop)
family.add("bzmpop", lambda g: [g.choice(TIMEOUTS), multipop(g)], blocks=True)
family.add("zunion zinter", lambda g: [weighed(g), with_scores(g)], 3)
family.add("zunionstore zinterstore", lambda g: [key(g), weighed(g)], 2)
family.add("zdiff", lambda g: [counted(g), with_scores(g)], 2)
family.add("zdiffstore", lambda g: [key(g), counted(g)])
family.add("zintercard", lambda g: [counted(g), g.options(["LIMIT", g.integer(-1, 3)])], 2)
family.add("zrandmember", lambda g: [key(g), g.options(
    [g.choice([g.randint(-20, 20), g.randint(0, 5), INT_MAX, INT_MIN, "x"]), with_scores(g)],
    chance=0.8)], 2, shape)
family.add("zscan", scan, 2, whole_scan, garble=False)
family.add("zscan", lambda g: [scan(g), "NOSCORES"], 1, scanned_names, garble=False)
family.add("copy", lambda g: [key(g), key(g), g.options("REPLACE", chance=0.7)])
family.add("object|encoding", lambda g: [g.choice([key(g), level_key(g)])], 6)
