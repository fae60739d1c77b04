"""A snapshot is one instant. Several clients write while it is taken, and its content must be what
the replication stream makes of an empty server, up to the offset that the snapshot names."""
import contextlib
import itertools
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serial.test_linearizability import SEED, STUMBLING
from tests.support.data import contents
from tests.support.replication import AT_ONCE, FakePrimary, address, full_sync
from tests.support.servers import wait_until

WRITERS, DATABASES, BATCH = 3, 3, 40
LARGE_MEMBERS = [b"%0500d" % number for number in range(400)]
UNDECLARED = "redis.call('SADD', ARGV[1], ARGV[2]); return redis.call('INCR', ARGV[3])"


def some_writes(dice, flushes):
    def key(kind, choices=300):
        return f"{kind}{dice.randrange(choices)}"

    number, db, large = dice.randrange(10**6), dice.randrange(DATABASES), key("large", 3)
    kind = dice.choice("nslhzx")
    burst = [f"burst{number % 2}:{i}" for i in range(400)]
    usual = [
        [["SET", key("t"), "v" * dice.randrange(3000)]], [["INCR", key("n")]],
        [["APPEND", key("t"), number]], [["SADD", key("s"), number]], [["SPOP", key("s")]],
        [["RPUSH", key("l"), number]], [["LMOVE", key("l"), key("l"), "LEFT", "RIGHT"]],
        [["HSET", key("h"), key("f", 9), number]], [["ZINCRBY", key("z"), 1, key("m", 9)]],
        [["HPEXPIRE", key("h"), dice.randrange(1, 50), "FIELDS", 1, key("f", 9)]],
        [["XADD", key("x"), "*", "f", number]], [["PFADD", key("p"), number]],
        [["PEXPIRE", key(kind), dice.randrange(1, 50)]], [["DEL", key(kind)]],
        [["RENAME", key(kind), key(kind)]], [["MOVE", key(kind), db]], [["SELECT", db]],
        [["COPY", key(kind), key(kind), "DB", db, "REPLACE"]],
        [["MULTI"], ["INCR", key("n")], ["SELECT", db], ["INCR", key("n")], ["EXEC"]],
        [["EVAL", UNDECLARED, 0, key("s"), number, key("n")]],
    ]
    rare = [
        [["SADD", large, *LARGE_MEMBERS]], [["SADD", large, *LARGE_MEMBERS]],
        [["SREM", large, dice.choice(LARGE_MEMBERS)]], [["UNLINK", large]], [["PEXPIRE", large, 5]],
        [["EVAL", UNDECLARED, 0, large, number, key("n")]], [["MOVE", large, db]],
        [["SETRANGE", key("bits", 2), 200_000, number]], [["SWAPDB", db, (db + 1) % DATABASES]],
        [["MSET", *itertools.chain(*((name, number) for name in burst))]], [["DEL", *burst]],
    ]
    if flushes and dice.random() < 0.002:
        return [[flushes, dice.choice(["SYNC", "ASYNC"])]]
    return dice.choice(rare if dice.random() < 0.05 else usual)


@contextlib.contextmanager
def being_written(server, seed, flushes):
    ended = threading.Event()

    def write(client, dice):
        while not ended.is_set():
            client.pipeline(itertools.chain(*(some_writes(dice, flushes) for _ in range(BATCH))))

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, server.connect(), random.Random(f"{seed} {number}"))
                   for number in range(WRITERS)]
        try:
            yield
        finally:
            ended.set()
    for writer in writers:
        writer.result()


class Link:
    """A replica that only collects: its snapshot, and the offset and stream that follow that."""

    def __init__(self, server):
        client = server.connect()
        client("REPLCONF", "version", "9.0.0")
        client.send("PSYNC", "?", -1)
        self.source = client.socket.makefile("rb")
        self.offset = int(self.next_line().split()[2])
        self.snapshot = self.source.read(int(self.next_line()[1:]))

    def next_line(self):
        return next(line for line in self.source if line.strip())


def digest_of_replica(new_server, snapshot, stream=b""):
    """A replica keeps what has expired, as the snapshot does."""
    primary = FakePrimary()
    client = new_server(replicaof=address(primary), hz=100).start().connect()
    link, _ = primary.answer(full_sync(snapshot) + stream)
    wait_until(lambda: client.info("replication").get("slave_repl_offset") == 100 + len(stream)
               and client.info("replication")["master_link_status"] == "up")
    digest = client("DEBUG", "DIGEST")
    link.close()
    primary.listener.close()
    return digest


def instants(new_server, count, flushes=None, environment=(), **settings):
    """Yields snapshots, each with whether it is the instant that it says."""
    server = new_server(STUMBLING, hz=100, shutdown_timeout=0, **AT_ONCE, **settings)
    server.environment = {"BRISK_CHAOS": str(SEED), **dict(environment)}
    client = server.start().connect()
    first, stream = Link(server), b""
    for number in range(count):
        with being_written(server, f"{SEED} {number}", flushes):
            goal = client.info("stats")["total_commands_processed"] + 1500
            wait_until(lambda: client.info("stats")["total_commands_processed"] > goal, 60)
            later = Link(server)
        stream += first.source.read(later.offset - first.offset - len(stream))
        yield later.snapshot, (digest_of_replica(new_server, later.snapshot) ==
                               digest_of_replica(new_server, first.snapshot, stream))


@pytest.mark.parametrize("settings", [
    {"io_threads": 1},
    {"io_threads": 4, "flushes": "FLUSHDB"},
    {"io_threads": 4, "flushes": "FLUSHALL"},
    {"io_threads": 4, "maxmemory": "3mb", "maxmemory_policy": "allkeys-random",
     "repl_backlog_size": "16kb"},
], ids=["one worker", "flushdb", "flushall", "eviction"])
def test_a_snapshot_is_the_instant_of_its_offset(new_server, settings):
    assert all(fits for _, fits in instants(new_server, 2, **settings))


def test_a_server_that_skips_old_values_is_caught(new_server):
    without = {"BRISK_CHAOS_WITHOUT": "old-value"}
    assert not all(fits for _, fits in instants(new_server, 10, None, without, io_threads=4))


def test_valkey_loads_what_was_taken_under_writes(new_server, start_peer, tmp_path):
    (snapshot, fits), = instants(new_server, 1, io_threads=4)
    copies = []
    for name in "brisk", "valkey":
        (tmp_path / name).mkdir()
        (tmp_path / name / "dump.rdb").write_bytes(snapshot)
        copies.append(new_server(folder=tmp_path / name).start() if name == "brisk"
                      else start_peer(name, folder=tmp_path / name))
    for copy in copies:
        client = copy.connect()
        wait_until(lambda: not re.search(rb"(expires|volatile_items)=[1-9]",
                                         client("INFO", "keyspace")))
    assert fits and contents(copies[0]) == contents(copies[1]) != {}
