from tests.differential.generator import Family, about

family = Family(settings={"proto_max_bulk_len": "1mb"})


def key(g):
    return g.key("string")


def pairs(g):
    return g.some(lambda: [key(g), g.value()])


def msetex(g):
    chosen = pairs(g)
    return [len(chosen) // 2, chosen, g.options("NX", "XX", "KEEPTTL", g.expiry())]


family.add("set", lambda g: [key(g), g.value()], 3)
family.add("set", lambda g: [key(g), g.value(), g.options(
    "NX", "XX", "GET", "KEEPTTL", ["IFEQ", g.word(3)], g.expiry(), g.expiry(), chance=0.2)], 5)
family.add("set", lambda g: [key(g), g.choice([g.integer(), g.real(), g.word(3)])], 3)
family.add("get getdel strlen incr decr", lambda g: [key(g)], 2)
family.add("getex", lambda g: [key(g), g.options("PERSIST", g.expiry(), g.expiry())], 2)
family.add("getset setnx append", lambda g: [key(g), g.value()])
family.add("delifeq", lambda g: [key(g), g.word(3)])
family.add("setex", lambda g: [key(g), g.time("EX"), g.value()])
family.add("psetex", lambda g: [key(g), g.time("PX"), g.value()])
family.add("mget del", lambda g: g.some(lambda: key(g)))
family.add("mset msetnx", pairs)
family.add("msetex", msetex, 2)
family.add("incrby decrby", lambda g: [key(g), g.integer()])
family.add("incrbyfloat", lambda g: [key(g), g.real()], 2)
family.add("setrange", lambda g: [key(g), g.integer(-1, g.choice([9, 300, 20000])), g.word()])
family.add("getrange substr", lambda g: [key(g), g.integer(-20, 20), g.integer(-20, 20)], 2)
family.add("object|encoding", lambda g: [key(g)], 3)
family.add("pexpiretime", lambda g: [key(g)], 2, about(5000))
