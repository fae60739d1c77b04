"""Reads everything that a server holds, so that two can be compared."""

DEADLINE_SLACK_MS = 5000  # two servers given the same relative time read their clocks apart


class About:
    """A number that equals any within the slack; negative ones, which are codes, must match."""

    def __init__(self, number, slack):
        self.number, self.slack = number, slack

    def __eq__(self, other):
        slack = self.slack if min(self.number, getattr(other, "number", -1)) >= 0 else 0
        return isinstance(other, About) and abs(self.number - other.number) <= slack

    def __repr__(self):
        return f"about {self.number}"


def read_hash(client, key, slack):
    flat = client("HGETALL", key)
    fields = flat[::2]
    deadlines = client("HPEXPIRETIME", key, "FIELDS", len(fields), *fields) if fields else []
    return {field: (value, About(deadline, slack))
            for field, value, deadline in zip(fields, flat[1::2], deadlines)}


def read_stream(client, key, slack):
    """All but the index's shape, and when consumers were seen and entries delivered."""
    def named(flat):
        return dict(zip(flat[::2], flat[1::2]))

    stream = named(client("XINFO", "STREAM", key, "FULL", "COUNT", 0))
    del stream[b"radix-tree-keys"], stream[b"radix-tree-nodes"]
    stream[b"groups"] = [named(group) for group in stream[b"groups"]]
    for group in stream[b"groups"]:
        group[b"pending"] = [(id, owner, count) for id, owner, _, count in group[b"pending"]]
        group[b"consumers"] = [named(consumer)[b"name"] for consumer in group[b"consumers"]]
    return stream


READERS = {
    "string": lambda client, key, _: client("GET", key),
    "list": lambda client, key, _: client("LRANGE", key, 0, -1),
    "set": lambda client, key, _: set(client("SMEMBERS", key)),
    "zset": lambda client, key, _: client("ZRANGE", key, 0, -1, "WITHSCORES"),
    "hash": read_hash,
    "stream": read_stream,
}


def contents(server, slack=DEADLINE_SLACK_MS):
    """{(database, key): (type, value, deadline)}"""
    client = server.connect()
    found = {}
    for db in range(16):
        client("SELECT", db)
        for key in client("KEYS", "*"):
            kind = client("TYPE", key)
            found[db, key] = (kind, READERS[kind](client, key, slack),
                              About(client("PEXPIRETIME", key), slack))
    client.close()
    return found
