"""ALPHA sees only words that every locale orders alike, and weights that never tie."""
from tests.differential.generator import Family, shape

family = Family()
SOURCES = ["sort:list", "sort:set", "sort:zset"]


def member(g):
    return g.randrange(-3, 25) if g.chance(0.97) else g.choice(["w", "2.5", "1e2", "inf"])


def natural(g):
    return g.randrange(25)


def source(g):
    return g.choice(SOURCES) if g.chance(0.92) else g.choice(["missing", "string:0", "hash:0"])


def get(g):
    return ["GET", g.choice(["#", "weight:*", "record:*->f", "record:*->", "record:*->g", "*",
                             "record:*", "weight:*->f", "plain", "word:*"])]


def options(g, *more):
    return g.options("ASC", "DESC", ["LIMIT", g.integer(-2, 9), g.integer(-2, 9)], get(g), get(g),
                     ["STORE", "sorted"], *more)


def checked(make):
    def recipe(g):
        g.then("LRANGE", "sorted", 0, -1)
        return make(g)
    return recipe


def by_number(g):
    """Valkey weighs a sorted set's members in no fixed order, which its keymiss events show."""
    key = source(g) if g.chance(0.9) else "odd"
    by = ["BY", g.choice(["weight:*", "record:*->f", "none:*"])]
    return [key, options(g, [] if key == "sort:zset" else by)]


def by_word(g):
    """Every natural number has its word before it is in any of these."""
    return ["natural:" + g.choice(["list", "set", "zset"]), "ALPHA", options(g, ["BY", "word:*"])]


def give_words(g):
    g.then("SET", "weight:1", g.choice([1, 2, 3, "", " 4", "x"]))
    return [[f"word:{n}", f"w{n * 7 % 25}"] for n in range(25)]


def odd_number(g):
    g.then("RPUSH", "odd", 1, g.real())
    g.then("SORT", "odd")
    return ["odd"]


def add_naturals(g):
    g.then("RPUSH", "natural:list", natural(g))
    g.then("SADD", "natural:set", natural(g))
    g.then("ZADD", "natural:zset", natural(g), natural(g))
    return give_words(g)


family.add("sort", checked(by_number), 8)
family.add("sort", checked(by_word), 3, garble=False)
family.add("sort", checked(lambda g: [g.choice(["sort:list", "sort:zset", "natural:list"]),
                                      "BY", "nosort", options(g)]), 3, garble=False)
family.add("sort", checked(lambda g: ["natural:set", "BY", "nosort", "STORE", "sorted",
                                      options(g)]), garble=False)
family.add("sort", lambda g: ["sort:set", "BY", "nosort", "LIMIT", natural(g), natural(g)],
           compare=shape, garble=False)
family.add("sort", lambda g: ["sort:list", "STORE", "sort:list"], 0.3, garble=False)
family.add("sort_ro", by_number, 3)
family.add("rpush", lambda g: ["sort:list", g.some(lambda: member(g))], garble=False)
family.add("sadd", lambda g: ["sort:set", g.some(lambda: member(g))], garble=False)
family.add("zadd", lambda g: ["sort:zset", g.some(lambda: [natural(g), member(g)])], garble=False)
family.add("set", lambda g: [f"weight:{member(g)}", g.randrange(-9, 9) / 2], garble=False)
family.add("hset", lambda g: [f"record:{member(g)}", "f", natural(g)], garble=False)
family.add("mset", add_naturals, 0.5, garble=False)
family.add("del", odd_number, 2, garble=False)
family.add("del", lambda g: [g.choice(SOURCES)], 0.2, garble=False)
