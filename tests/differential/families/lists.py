from tests.differential.generator import Family, about

family = Family(settings={"list_max_listpack_size": 4})


def key(g):
    return g.key("list")


def keys(g):
    return g.some(lambda: key(g))


def element(g):
    """Short: Valkey stalls on a pipeline that blocks and takes it more than one read."""
    return g.word(3) if g.chance(0.7) else g.word(50)


def index(g):
    return g.integer(-15, 15)


def narrow_index(g):
    """Valkey's LSET keeps only 32 bits of an index, where Brisk says it is out of range."""
    return g.choice(["x", "", "01", 2**31 - 1]) if g.chance(0.08) else g.randint(-15, 15)


def end(g):
    return g.choice(["LEFT", "RIGHT", "left", "right"])


def timeout(g):
    return g.choice(["-1", "x", "", "inf", "1e30", "nan"]) if g.chance(0.1) else "0.001"


def multipop(g):
    chosen = keys(g)
    return [len(chosen), chosen, end(g), g.options(["COUNT", g.integer(-1, 6)], chance=0.6)]


def encoding(g):
    """Of a list that is only pushed and popped: edits inside one split its blocks differently."""
    for _ in range(g.randrange(10)):
        if g.chance(0.6):
            g.then(g.choice(["LPUSH", "RPUSH"]), "queue", *g.some(g.word))
        else:
            g.then(g.choice(["LPOP", "RPOP"]), "queue", g.randrange(5))
        g.then("OBJECT", "ENCODING", "queue")
    return ["queue"]


family.add("lpush rpush", lambda g: [key(g), g.some(lambda: element(g), 9)], 4)
family.add("lpushx rpushx", lambda g: [key(g), g.some(lambda: element(g))])
family.add("lpop rpop", lambda g: [key(g), g.options(g.integer(-1, 6), chance=0.5)])
family.add("llen", lambda g: [key(g)])
family.add("lrange", lambda g: [key(g), index(g), index(g)], 3)
family.add("lrange", lambda g: [key(g), 0, -1], 2)
family.add("ltrim", lambda g: [key(g), g.integer(-1, 4), g.integer(-6, 2)])
family.add("lindex", lambda g: [key(g), index(g)], 2)
family.add("lset", lambda g: [key(g), narrow_index(g), element(g)], 3, garble=False)
family.add("linsert", lambda g: [key(g), g.choice(["BEFORE", "after"]), g.word(3), element(g)], 4)
family.add("lrem", lambda g: [key(g), g.integer(-3, 3), element(g)], 2)
family.add("lpos", lambda g: [key(g), g.word(3), g.options(
    ["RANK", g.integer(-3, 3)], ["COUNT", g.integer(-1, 3)], ["MAXLEN", g.integer(-1, 12)],
    chance=0.5)], 4)
family.add("lmove", lambda g: [key(g), key(g), end(g), end(g)], 2)
family.add("rpoplpush", lambda g: [key(g), key(g)])
family.add("lmpop", multipop)
family.add("blpop brpop", lambda g: [keys(g), timeout(g)], blocks=True)
family.add("blmove", lambda g: [key(g), key(g), end(g), end(g), timeout(g)], blocks=True)
family.add("brpoplpush", lambda g: [key(g), key(g), timeout(g)], blocks=True)
family.add("blmpop", lambda g: [timeout(g), multipop(g)], blocks=True)
family.add("object|encoding", encoding, 0.5, garble=False)
family.add("copy", lambda g: [key(g), key(g), "REPLACE"], 0.5)
family.add("del", lambda g: [key(g)], 0.3)
family.add("expire", lambda g: [key(g), 10**6], 0.3, garble=False)
family.add("pexpiretime", lambda g: [key(g)], 0.5, about(5000))
