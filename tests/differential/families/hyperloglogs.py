from tests.differential.generator import Family

family = Family(settings={"hll_sparse_max_bytes": 600})


def key(g):
    return g.key("string") if g.chance(0.05) else f"hll:{g.randrange(5)}"


def elements(g):
    """Reading the string back after each write compares every byte of it."""
    chosen = key(g)
    g.then("GET", chosen)
    return [chosen, [g.choice([g.word(), g.randbytes(g.randint(1, 20))])
                     for _ in range(g.choice([0, 1, 1, 3, 20, 100]))]]


def merge(g):
    chosen = key(g)
    g.then("GET", chosen)
    return [chosen, g.options(key(g), key(g), chance=0.6)]


def crowded(g):
    """A sparse one of many short runs, not all of them joined, for additions to split and join."""
    runs, left = bytearray(), 16384
    while left > 300 and len(runs) < 500:
        zeros, length, value = g.randint(1, 200), g.randint(1, 4), g.randint(1, 2)
        if g.chance(0.3):
            runs += bytes([0x40, zeros - 1])
            left -= zeros
        runs.append(0x80 | (value - 1) << 2 | length - 1)
        left -= length
    runs += (0x4000 | left - 1).to_bytes(2, "big")
    return b"HYLL\x01" + bytes(10) + b"\x80" + bytes(runs)


def implausible(g):
    return g.choice([b"HYLL\x00", b"HYLL\x02", b"hyll\x01"]) + bytes(g.choice([0, 13]))


family.add("pfadd", elements, 10)
family.add("pfcount", lambda g: [key(g)], 4)
family.add("pfcount", lambda g: g.some(lambda: key(g)), 2)
family.add("pfmerge", merge, 3)
family.add("set", lambda g: [key(g), crowded(g)], 0.5, garble=False)
family.add("set", lambda g: [key(g), implausible(g)], 0.2)
family.add("del", lambda g: [key(g)], 4)
family.add("get object|encoding", lambda g: [key(g)])
