"""Seed inputs for the `bus` target. Its member is a; a and b are a shard, and c and d primaries."""
import struct

PING, PONG, MEET, FAIL, PUBLISH, VOTE_REQUEST, VOTE, UPDATE, MANUAL_FAILOVER, MODULE = range(10)
PRIMARY, REPLICA, SUSPECT, PAUSED, FORCED, LIGHT = 1, 2, 4, 1, 2, 0x8000
DIALLED = {b"d": 0, b"c": 1, b"b": 2}
INBOUND = {b"b": 8, b"c": 9, b"d": 10, b"e": 11}


def message(kind, sender, *, primary=b"", epoch=3, slots=0, flags=0, body=b"", gossip=(),
            extensions=(), link=None, steps=0):
    body += b"".join(struct.pack(">40s8x46s4H2x", name * 40, b"192.0.2.2", 5, 15, state, 0)
                     for name, state in gossip)
    body += b"".join(struct.pack(">IH2x", 8 + len(data), code) + data for code, data in extensions)
    header = struct.pack(">4sI4H3Q40s2048s40s46xH30x3HxB2x", b"RCmb", 2256 + len(body), 1, 2, kind,
                         len(gossip), epoch, epoch, 0, sender * 40, bytes([slots]), primary * 40,
                         len(extensions), 0, 12, REPLICA if primary else PRIMARY, flags | 4)
    return bytes([steps * 16 + (INBOUND[sender] if link is None else link)]) + header + body


def bus_inputs():
    published = struct.pack(">II", 1, 2) + b"abc"
    light = struct.pack(">4sI4H", b"RCmb", 16 + len(published), 1, 0, LIGHT | PUBLISH, 0)
    profile = [(0, b"host\0\0\0\0"), (3, b"c" * 40), (4, b"192.0.2.3".ljust(16, b"\0")),
               (6, b"\0\7".ljust(8, b"\0")), (2, b"d" * 40 + struct.pack(">Q", 5))]
    stories = [
        [message(MEET, b"e"), message(PONG, b"e", link=3, steps=1, gossip=[(b"f", PRIMARY)])],
        [message(PING, b"c", slots=2, extensions=profile, gossip=[(b"b", SUSPECT)])],
        [message(PONG, name, link=link, steps=3) for name, link in DIALLED.items()],
        [message(PUBLISH, b"c", body=published), bytes([INBOUND[b"c"]]) + light + published],
        [message(MODULE, b"c", body=bytes(13))],
        [message(UPDATE, b"c", body=struct.pack(">Q40s2048s", 9, b"d" * 40, b"\7"))],
        [message(MANUAL_FAILOVER, b"b", primary=b"a"),
         message(VOTE_REQUEST, b"b", primary=b"a", epoch=4, slots=1, flags=FORCED),
         message(PONG, b"b", epoch=4, slots=1), message(PING, b"c", primary=b"b", epoch=4)],
        [message(FAIL, b"c", body=b"b" * 40), message(VOTE, b"c", epoch=4, primary=b"d", steps=1),
         message(VOTE, b"d", epoch=4, primary=b"c"), message(PING, b"b", flags=PAUSED, steps=9)],
    ]
    return [role + b"".join(story) for story in stories for role in (b"\0", b"\1")]
