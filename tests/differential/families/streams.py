"""IDs are given, not taken from the clock, and creep upwards so that most additions succeed."""
from tests.differential.generator import Family, is_aggregate

# Only counts end a block: the two servers' blocks differ in their bytes.
family = Family(settings={"stream_node_max_entries": 4, "stream_node_max_bytes": 0})

LARGEST = 2**64 - 1
ODD_IDS = ["0", "0-0", "0-1", "-", "+", "$", ">", "", "x", "1-", "-1", "1-2-3", "1-x", "+5",
           "07-01", " 3", f"{LARGEST + 1}", f"1-{LARGEST}", f"1-{LARGEST + 1}", "1-*", "0-*", "-*",
           "1-1-*", "(", "(-", "(+", "(0-0", "0" * 130]
HOUR = 3_600_000
CLOCK_FIELDS = {b"seen-time", b"active-time", b"idle", b"inactive"}


def key(g):
    return g.key("stream")


def latest(g, step=0):
    g.stream_clock = getattr(g, "stream_clock", 5) + step
    return g.stream_clock


def an_id(g):
    if g.chance(0.04):
        return g.choice(ODD_IDS)
    ms = max(latest(g) - int(g.expovariate(0.15)) + 1, 0)
    return g.choice([ms, f"{ms}-0", f"{ms}-0", f"{ms}-{g.randrange(3)}"])


def ids(g):
    return g.some(lambda: an_id(g), 6)


def bound(g, extreme):
    if g.chance(0.04):
        return g.choice(["", "("]) + g.choice([f"{LARGEST}", f"{LARGEST}-{LARGEST}"])
    return g.choice([extreme, an_id(g), f"({an_id(g)}"])


def group(g):
    return g.choice(["g", "g", "g", "h", "streams"])


def consumer(g):
    return g.choice(["ann", "bob", "an", "", "streams"])


def count(g):
    return ["COUNT", g.integer(-1, 6)]


def threshold(g):
    strategy, value = g.choice([("MAXLEN", g.integer(0, 40)), ("MINID", an_id(g))])
    operator = g.choice([[], "=", "~", "~"])
    limit = g.options(["LIMIT", g.integer(0, 9)], chance=0.3 if operator == "~" else 0.03)
    return [strategy, operator, value, limit]


def value(g):
    """Short, because Valkey stalls on a pipeline that blocks and is longer than one read."""
    return g.randbytes(g.choice([31, 130, 254])) if g.chance(0.1) else g.word()


def entry(g):
    ms = latest(g, g.chance(0.15))
    new_id = an_id(g) if g.chance(0.1) else f"{ms}-*"
    pairs = g.some(lambda: [g.word(3), value(g)]) if g.chance(0.3) else ["f", g.word()]
    return [new_id, pairs]


def streams(g, choose_id):
    keys = g.some(lambda: key(g), g.choice([1, 3]))
    return ["STREAMS", keys, [choose_id() for _ in keys]]


def idle(g):
    """Entries are either fresh or hours old, so no threshold is a race."""
    return g.choice([0, 0, 0, -1, HOUR, 2**63 - 1, "x"])


def claim(g, *more):
    return [key(g), group(g), consumer(g), idle(g), ids(g), g.options(
        "FORCE", "JUSTID", ["IDLE", g.choice([0, -5, 2 * HOUR, 2**62])],
        ["TIME", g.choice([-1, 1000, 2**62])], ["LASTID", an_id(g)], *more, chance=0.2)]


def without_times(tree, name=None):
    """Hides the index's shape and whatever comes from the clock."""
    if name in (b"radix-tree-keys", b"radix-tree-nodes"):
        return tree[0]
    if not is_aggregate(tree):
        from_clock = tree[0] == ":" and (name in CLOCK_FIELDS or int(tree[1]) > 10**12)
        return "a time" if from_clock and tree[1] != b"-1" else tree
    names = [None] + [None if is_aggregate(item) else item[1] for item in tree[1]]
    return tree[0], [without_times(item, name) for item, name in zip(tree[1], names)]


def idle_in_hours(tree):
    if not is_aggregate(tree) or not all(map(is_aggregate, tree[1])):
        return tree
    return [(*row[:2], min(int(row[2][1]) // HOUR, 3), row[3]) for _, row in tree[1]]


def position(g):
    return [key(g), group(g), g.choice([0, "$", an_id(g)])]


def counter(g, name):
    """Never to be garbled into the largest integer, from which Valkey's count wraps."""
    return [name, "x" if g.chance(0.05) else g.randint(-2, 30)]


family.add("xadd", lambda g: [key(g), entry(g)], 25)
family.add("xadd", lambda g: [
    key(g), g.options("NOMKSTREAM", threshold(g), chance=0.6), entry(g)], 4)
family.add("xtrim", lambda g: [key(g), threshold(g), g.options(threshold(g), chance=0.03)], 2)
family.add("xdel", lambda g: [key(g), ids(g)], 2)
family.add("xlen", lambda g: [key(g)])
family.add("xrange", lambda g: [key(g), bound(g, "-"), bound(g, "+"), g.options(count(g))], 3)
family.add("xrevrange", lambda g: [key(g), bound(g, "+"), bound(g, "-"), g.options(count(g))], 3)
family.add("xsetid", lambda g: [key(g), an_id(g), g.options(
    ["ENTRIESADDED", g.randint(-1, 60)], ["MAXDELETEDID", an_id(g)])], garble=False)
family.add("xread", lambda g: [g.options(count(g), ["BLOCK", 1], chance=0.2), streams(
    g, lambda: g.choice(["$", "+", an_id(g), an_id(g)]))], 3, blocks=True)
family.add("xreadgroup", lambda g: [
    "GROUP", group(g), consumer(g), g.options(count(g), chance=0.7),
    g.options("NOACK", ["BLOCK", 1], chance=0.1),
    streams(g, lambda: g.choice([">", ">", ">", 0, an_id(g)]))], 8, blocks=True)
family.add("xack", lambda g: [key(g), group(g), ids(g)], 2)
family.add("xclaim", claim, 1.5)
family.add("xclaim", lambda g: claim(g, counter(g, "RETRYCOUNT")), 2.5, garble=False)
family.add("xautoclaim", lambda g: [
    key(g), group(g), consumer(g), idle(g), bound(g, "-"),
    g.options("JUSTID", ["COUNT", g.randint(0, 4)], chance=0.5)], 2)
family.add("xpending", lambda g: [key(g), group(g)], garble=False)
family.add("xpending", lambda g: [
    key(g), group(g), g.options(["IDLE", idle(g)]), bound(g, "-"), bound(g, "+"), g.integer(-1, 9),
    g.options(consumer(g))], 2, idle_in_hours)
family.add("xgroup|create", lambda g: [
    *position(g), g.options("MKSTREAM", counter(g, "ENTRIESREAD"), chance=0.6)], 1.5, garble=False)
family.add("xgroup|create", lambda g: [*position(g), g.options("MKSTREAM")], 1.5)
family.add("xgroup|setid", lambda g: [*position(g), counter(g, "ENTRIESREAD")], 0.3, garble=False)
family.add("xgroup|setid", position, 0.7)
family.add("xgroup|destroy", lambda g: [key(g), group(g)], 0.3)
family.add("xgroup|createconsumer xgroup|delconsumer", lambda g: [key(g), group(g), consumer(g)])
family.add("xinfo|stream", lambda g: [key(g), g.options(["FULL", g.options(count(g))], chance=0.6)],
           2, without_times)
family.add("xinfo|groups", lambda g: [key(g)], 5)
family.add("xinfo|consumers", lambda g: [key(g), group(g)], 1, without_times)
family.add("xinfo|help xgroup|help", lambda g: [], 0.1, lambda tree: tree[0])
family.add("object|encoding del", lambda g: [key(g)], 0.3)
family.add("copy", lambda g: [key(g), key(g), "REPLACE"], 0.3)
