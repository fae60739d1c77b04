from tests.differential.generator import Family

family = Family(settings={"proto_max_bulk_len": "1mb"})


def key(g):
    return g.key("string")


def text(g):
    """Two strings of 511 bytes are the longest that the limit allows."""
    length = g.choice([0, 1, 5, 20, 63, 64, 65, 128, 200, 511, 512])
    return bytes(g.choices(g.choice([b"ab", b"acgt", b"0123456789", range(256)]), k=length))


family.add("set", lambda g: [key(g), text(g)], 2)
family.add("lcs", lambda g: [key(g), key(g), g.options(
    "LEN", "IDX", "WITHMATCHLEN", ["MINMATCHLEN", g.integer(-1, 4)], chance=0.4)], 3)
