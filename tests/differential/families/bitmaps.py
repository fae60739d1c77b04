from tests.differential.generator import Family

family = Family(settings={"proto_max_bulk_len": "1mb"})

LIMIT_BITS = 8 * 2**20


def key(g):
    return g.key("string")


def content(g):
    """Long runs of one byte make the searches pass over whole words."""
    length = g.choice([0, 1, 3, 8, 9, 31, 40, 70, 2048, 2049, 12300])
    filler = g.choice([b"\x00", b"\xff"]) * length
    return g.choice([g.randbytes(length), filler, filler + g.randbytes(2), g.integer()])


def position(g):
    return g.choice([LIMIT_BITS, 99000]) if g.chance(0.03) else g.integer(-1, g.choice([20, 400]))


def bounds(g):
    reach = g.choice([4, 40, 600])
    unit = g.choice(["BIT", "BYTE", "bit", "x"])
    return [g.integer(-reach, reach), g.integer(-reach, reach), unit, "x"][:g.randint(0, 4)]


def field(g):
    width = g.choice([1, 2, 5, 8, 16, 31, 32, 33, 62, 63, 64, g.randint(0, 65)])
    return [g.choice("iiiiuuuuI") + str(width), g.choice([position(g), f"#{g.randint(-1, 9)}"])]


def operand(g):
    return g.choice([1, -1]) * g.getrandbits(g.choice([1, 4, 8, 32, 62]))


def step(g):
    write = [g.choice(["SET", "INCRBY", "incrby"]), field(g), operand(g)]
    overflow = ["OVERFLOW", g.choice(["WRAP", "SAT", "sat", "FAIL", "FAIL", "x"])]
    return g.choice([["GET", field(g)], write, write, [overflow, write]])


family.add("set", lambda g: [key(g), content(g)], 3)
family.add("get del object|encoding", lambda g: [key(g)])
family.add("getbit", lambda g: [key(g), position(g)], 2)
family.add("setbit", lambda g: [key(g), position(g), g.integer(0, 1)], 3)
family.add("bitcount", lambda g: [key(g), bounds(g)], 5)
family.add("bitpos", lambda g: [key(g), g.integer(0, 1), bounds(g)], 6)
family.add("bitop", lambda g: [g.choice(["AND", "OR", "XOR", "NOT", "or", "x"]), key(g),
                               g.some(lambda: key(g))], 3)
family.add("bitfield", lambda g: [key(g), g.some(lambda: step(g))], 8)
family.add("bitfield bitfield_ro", lambda g: [key(g), g.options(
    ["GET", field(g)], ["GET", field(g)], ["OVERFLOW", "SAT"], step(g), chance=0.4)])
