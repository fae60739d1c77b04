"""Lists whose blocks fill up by size, with elements of every width of length."""
from tests.differential.families.lists import end, key, narrow_index
from tests.differential.generator import Family

family = Family(settings={"list_max_listpack_size": -1})


def element(g):
    return g.value() if g.chance(0.5) else g.choice("ab") * g.choice([0, 1, 253, 254, 900])


def index(g):
    return g.integer(-60, 60)


family.add("lpush rpush", lambda g: [key(g), g.some(lambda: element(g), 12)], 2)
family.add("lpop rpop", lambda g: [key(g), g.integer(0, 9)])
family.add("lrange", lambda g: [key(g), index(g), index(g)])
family.add("ltrim", lambda g: [key(g), g.integer(0, 9), g.integer(-9, -1)], 0.5)
family.add("lindex", lambda g: [key(g), index(g)])
family.add("lset", lambda g: [key(g), narrow_index(g), element(g)], 2, garble=False)
family.add("linsert", lambda g: [key(g), g.choice(["BEFORE", "AFTER"]), element(g), element(g)], 3)
family.add("lrem", lambda g: [key(g), g.integer(-3, 3), element(g)])
family.add("lpos", lambda g: [key(g), element(g), "RANK", g.integer(-2, 2), "COUNT", 0])
family.add("lmove", lambda g: [key(g), key(g), end(g), end(g)])
family.add("copy", lambda g: [key(g), key(g), "REPLACE"], 0.2)
