"""INCREX and DIGEST, which only Redis has."""
from tests.differential.generator import Family, about

family = Family(peer="redis")


def key(g):
    return g.key("string")


def increx(g):
    kind, number = g.choice([("BYINT", g.integer), ("BYINT", g.integer), ("BYFLOAT", g.real)])
    return [key(g), g.options([kind, number()], [kind, number()], chance=0.4),
            g.options(["LBOUND", number()], ["UBOUND", number()], "SATURATE", g.expiry()),
            g.options("PERSIST", "ENX", "SATURATE", g.expiry(), chance=0.1)]


family.add("increx", increx, 12)
family.add("set", lambda g: [key(g), g.choice([g.integer(), g.integer(), g.real(), g.value()])], 3)
family.add("get digest del", lambda g: [key(g)])
family.add("pexpiretime", lambda g: [key(g)], 2, about(5000))
