"""DUMP, RESTORE and MIGRATE."""
import random
import socket
import struct

import pytest

from tests.support import rdb
from tests.support.data import contents
from tests.support.resp import Error
from tests.support.samples import FAR, LIBRARY, fill, stored
from tests.support.servers import free_port, wait_until

BAD_DATA = "ERR Bad data format"
ITEMS = [b"a", 0, 12, -1, 300, -70000, 1 << 30, -1 << 40, b"x" * 300, b"y" * 17000, b"z"]
NODE = rdb.string(rdb.raw_id(5, 0)) + rdb.listpack(
    2, 1, 1, b"f", 0, 2, 0, 0, b"v", 4, 3, 1, 0, b"deleted", 4, 0, 2, 1, 1, b"g", 7, 6)
PENDING = rdb.length(1) + rdb.raw_id(5, 0) + rdb.time(9) + rdb.length(3)
CONSUMER = rdb.length(1) + rdb.string(b"c") + rdb.time(9) + rdb.length(1) + rdb.raw_id(5, 0)


def stream(counters, entries_read):
    return (rdb.length(1) + NODE + rdb.lengths(2, 7, 1, *counters, 1) + rdb.string(b"g") +
            rdb.lengths(5, 0, *entries_read) + PENDING + CONSUMER)


# What no peer still writes, by its type. Redis reads them all.
OLD_ENCODINGS = {
    3: rdb.length(3) + rdb.string(b"a") + b"\x031.5" + rdb.string(b"b") + b"\xfe\1c\xff",
    9: rdb.zipmap({b"a": b"1", b"long": b"v" * 300}),
    10: rdb.ziplist(*ITEMS),
    12: rdb.ziplist(b"a", -3, 7, b"2.5", b"c", b"inf"),
    13: rdb.ziplist(*ITEMS[:10]),
    14: rdb.length(2) + rdb.ziplist(*ITEMS) + rdb.ziplist(b"more"),
    15: stream([], []),
    19: stream([5, 0, 6, 0, 3], [1]),
    22: rdb.length(2) + rdb.length(FAR) + rdb.strings(b"a", b"1") + b"\0" + rdb.strings(b"b", b"2"),
    23: rdb.listpack(b"a", 1, FAR, b"b", b"2", 0),
    26: stream([5, 0, 6, 0, 3], [1]).replace(CONSUMER, CONSUMER[:11] + CONSUMER[3:]) +
    rdb.lengths(100, 100, 0, 0, 0),
}


def payloads_of(server):
    client = server.connect()
    return {key: client("DUMP", key) for key in sorted(client("KEYS", "*"))}


def values_of(server):
    return {key: (kind, value) for (db, key), (kind, value, _) in stored(server).items() if not db}


def restore_all(server, payloads):
    fill(server, [["RESTORE", key, 0, payload] for key, payload in payloads.items()])


@pytest.fixture
def brisk(new_server):
    return new_server().start()


@pytest.mark.parametrize("peer", ["valkey", "redis"])
def test_payloads_pass_both_ways(peer, brisk, start_peer):
    other = start_peer(peer)
    client = fill(other)
    client("HSETEX", "large hash", "PXAT", FAR, "FIELDS", 1, "timed", "v")
    client("XADD", "edges", "1-1", *(word for n in (63, 64, 125, 126, 4095, 4096, 16378, 16379)
                                     for word in (-n, "x" * n)))
    expected = values_of(other)
    restore_all(brisk, payloads_of(other))
    assert values_of(brisk) == expected
    payloads = payloads_of(brisk)
    if peer == "redis":
        for key in b"timed", b"large hash":
            del payloads[key], expected[key]
    client("FLUSHALL")
    restore_all(other, payloads)
    assert values_of(other) == expected


def test_restored_values_have_valkey_s_encodings(brisk, valkey):
    theirs, ours = fill(valkey), brisk.connect()
    payloads = payloads_of(valkey)
    theirs("FLUSHALL")
    for server in valkey, brisk:
        restore_all(server, payloads)
    for key in payloads:
        assert ours("OBJECT", "ENCODING", key) == theirs("OBJECT", "ENCODING", key), key


def test_old_encodings_are_read_as_redis_reads_them(brisk, start_peer):
    redis = start_peer("redis")
    for server in redis, brisk:
        restore_all(server, {kind: rdb.payload(kind, value, 13)
                             for kind, value in OLD_ENCODINGS.items()})
    assert values_of(brisk) == values_of(redis)


def test_restore_answers_as_valkey_does(server, valkey):
    good = rdb.payload(0, rdb.string(b"v"))
    commands = [["RESTORE", "k", *arguments] for arguments in [
        [-1, good], ["x", good], [0, b""], [0, good[:-1]], [0, good[:-1] + b"?"],
        [0, rdb.payload(0, rdb.string(b"v"), 81)], [0, rdb.payload(2, b"\0")],
        [0, rdb.payload(99, b"")], [0, good, "IDLETIME", -1], [0, good, "FREQ", 256],
        [0, good, "FREQ", "x"], [0, good, "FREQ", 1, "IDLETIME", 1], [0, good, "IDLETIME"],
        [5, good, "ABSTTL"], [FAR, good, "absttl"], ["x", good], [0, b"bad", "REPLACE"],
        [0, good, "REPLACE", "FREQ", 3], [5, good, "REPLACE", "ABSTTL"]]]
    script = [step for command in commands
              for step in (command, ["PEXPIRETIME", "k"], ["DUMP", "missing"])]
    client = server.connect()
    assert client.pipeline(script) == valkey.connect().pipeline(script)
    assert client("RESTORE", "k", 100_000, good, "IDLETIME", 5000) == "OK"
    assert client("OBJECT", "IDLETIME", "k") >= 5000 and 0 < client("TTL", "k") <= 100


def test_libraries_are_dumped_and_restored_as_in_valkey(brisk, valkey):
    ours, theirs = (fill(server, [["FUNCTION", "LOAD", LIBRARY]])("FUNCTION", "DUMP")
                    for server in (brisk, valkey))

    def script(payload):
        attempts = [[payload], [payload, "replace"], [payload, "FLUSH"], [payload, "x"],
                    [payload, "FLUSH", "x"], [payload[:-1]], [rdb.payload(0, b"\1a"), "FLUSH"],
                    [rdb.payload(246, b"")], [rdb.with_checksum(b"\x0b\0"), "FLUSH"], [payload]]
        return [step for attempt in attempts
                for step in (["FUNCTION", "RESTORE", *attempt], ["FCALL", "answer", 0])]

    replies = brisk.connect().pipeline(script(theirs))
    assert "already exists" in replies[0]
    assert replies[1:] == valkey.connect().pipeline(script(ours))[1:]


def test_restore_wakes_a_waiter(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "list", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"])
    client("RESTORE", "list", 0, rdb.payload(1, rdb.length(1) + rdb.string(b"a")))
    assert waiter.read() == [b"list", b"a"]


INVALID = [
    (0, rdb.length(1 << 62)), (0, b"\xc3" + rdb.lengths(2, 1 << 31) + b"\0a"), (0, b"\1ab"),
    (1, rdb.length(1 << 40)), (2, rdb.length(2) + rdb.strings(b"a", b"a")),
    (4, rdb.length(2) + rdb.strings(b"a", b"1", b"a", b"2")),
    (5, rdb.length(1) + rdb.string(b"a") + struct.pack("<d", float("nan"))),
    (11, rdb.string(struct.pack("<IIhh", 2, 2, 7, 7))), (11, rdb.string(struct.pack("<II", 3, 0))),
    (16, rdb.listpack(b"lonely")), (17, rdb.listpack(b"a", b"text")), (17, rdb.listpack(b"a")),
    (17, rdb.listpack(b"a", 1, b"a", 2)), (20, rdb.listpack(b"1", 1)), (20, rdb.listpack()),
    (18, rdb.lengths(1, 3) + rdb.listpack(b"a")),
    (15, stream([], []).replace(CONSUMER, b"\0")), (15, stream([], []).replace(PENDING, b"\0")),
    (15, rdb.length(2) + NODE * 2 + rdb.lengths(4, 7, 1, 0)),
    (15, rdb.length(1) + NODE + rdb.lengths(3, 7, 1, 0)),
    (15, rdb.length(1) + NODE + rdb.lengths(2, 6, 0, 0)),
]


def test_contradictions_are_refused(brisk):
    client = brisk.connect()
    for kind, value in INVALID:
        assert client("RESTORE", "k", 0, rdb.payload(kind, value)) == BAD_DATA, (kind, value)


def mutated(generator, body):
    at = generator.randrange(len(body))
    byte = bytes([generator.choice([0, 1, 0x7F, 0x80, 0x81, 0xFF, body[at] ^ 1,
                                    generator.randrange(256)])])
    return generator.choice([body[:at], body[:at] + byte + body[at:], body[:at] + body[at + 1:],
                             *[body[:at] + byte + body[at + 1:]] * 5])


def test_a_damaged_payload_is_refused_or_makes_a_sound_value(brisk, start_peer):
    redis = start_peer("redis", rdbcompression="no")
    fill(redis)("XTRIM", "stream", "MAXLEN", 0)
    sound = [*payloads_of(redis).values(),
             *(rdb.payload(kind, value, 13) for kind, value in OLD_ENCODINGS.items()),
             rdb.payload(10, rdb.ziplist(*ITEMS[:9])), rdb.payload(0, b"\xc3\5\x19\0a\xe0\x0f\0")]
    generator, client = random.Random(1), brisk.connect()
    before = client.info("memory")["used_memory"]
    outcomes = set()
    for payload in (payload for payload in sound if len(payload) < 600):
        damaged = [rdb.with_checksum(mutated(generator, payload[:-10]) + payload[-10:-8])
                   for _ in range(150)]
        replies = client.pipeline(["RESTORE", i, 0, each] for i, each in enumerate(damaged))
        outcomes |= {reply[:len(BAD_DATA)] for reply in replies}
        client.pipeline(["COPY", i, f"copy {i}"] for i in range(len(damaged)))
        for key, again in payloads_of(brisk).items():
            assert again is None or client("RESTORE", key, 0, again, "REPLACE") == "OK"
        client("FLUSHALL", "SYNC")
    assert outcomes == {"OK", BAD_DATA}
    assert client.info("memory")["used_memory"] < before + 200_000


def test_migrate_moves_everything_to_valkey_and_back(server, valkey):
    client = fill(server)
    expected, keys = contents(server), client("KEYS", "*")
    arguments = ["", 0, 20000, "KEYS", "missing", *keys]
    assert client("MIGRATE", "127.0.0.1", valkey.port, *arguments) == "OK"
    assert client("DBSIZE") == 0
    assert contents(valkey) == {place: value for place, value in expected.items() if not place[0]}
    assert valkey.connect()("MIGRATE", "127.0.0.1", server.port, *arguments) == "OK"
    assert contents(server) == expected


def test_migrate_keeps_what_the_target_does_not_take(client, start_peer):
    valkey = start_peer("valkey", requirepass="secret")
    target = valkey.connect()
    target.pipeline([["AUTH", "secret"], ["SELECT", 2], ["SET", "taken", "theirs"]])
    client("MSET", "taken", "ours", "free", "ours", "keys", "ours")

    def migrate(key, *options, db=2):
        return client("MIGRATE", "127.0.0.1", valkey.port, key, db, 20000, *options)

    assert migrate("missing") == "NOKEY"
    assert migrate("free").startswith("ERR Target instance replied with error: NOAUTH")
    assert "DB index is out of range" in migrate("free", "AUTH", "secret", db=99)
    assert "BUSYKEY" in migrate("", "AUTH2", "default", "secret", "KEYS", "taken", "free", "free")
    assert client("MGET", "taken", "free") == [b"ours", None]
    assert client.info("stats")["migrate_cached_sockets"] == 1
    assert target("CLIENT", "KILL", "TYPE", "normal") == 1
    assert migrate("taken", "COPY", "REPLACE", "AUTH", "secret") == "OK"
    assert client("GET", "taken") == target("GET", "taken") == b"ours"
    assert target.pipeline([["DBSIZE"], ["SELECT", 0], ["DBSIZE"]]) == [2, "OK", 0]
    assert migrate("free", "AUTH") == "ERR syntax error"
    assert isinstance(migrate("free", "KEYS", "taken"), Error)
    assert client("COMMAND", "GETKEYS", "MIGRATE", "h", 1, "", 0, 0, "AUTH", "keys", "KEYS", "a",
                  "keys") == [b"a", b"keys"]


def test_migrate_without_an_answer_loses_nothing(client):
    client("SET", "k", "v")
    assert client("MIGRATE", "127.0.0.1", free_port(), "k", 0, 100).startswith("IOERR")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert client("MIGRATE", *silent.getsockname(), "k", 0, 20).startswith("IOERR")
    assert client("GET", "k") == b"v"
