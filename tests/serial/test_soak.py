"""Mixed load while connections churn and an operator meddles. SOAK_SECONDS says for how long."""
import itertools
import os
import random
import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.differential.generator import all_families, commands_of, groups
from tests.differential.test_replicas import replicated
from tests.support.replication import address, caught_up
from tests.support.resp import Error
from tests.support.servers import SANITIZED, wait_until

SECONDS = float(os.environ.get("SOAK_SECONDS", 3))
LONGEST_REST = min(SECONDS / 30, 0.4)
WRITERS = 3
LIMIT = 24 << 20
SLACK_BYTES = 5 << 20  # each worker keeps up to a megabyte of reply blocks and buffers for reuse
SLACK_FILES = 4  # for connections that are closing
REPORTED = ("total_connections_received", "evicted_keys", "rdb_saves", "aof_rewrites", "sync_full",
            "sync_partial_ok")
HUNG_UP = (EOFError, ConnectionError)


def work(server, deadline, seed):
    """Sequences of the differential families, each on a new connection, and keys to evict."""
    rng, families, done = random.Random(seed), list(all_families().values()), 0
    while not done or time.monotonic() < deadline:
        client = server.connect(track=False)
        try:
            assert client("CLIENT", "SETNAME", "worker") == "OK"
            client.pipeline(
                ("SET", f"filler{rng.random()}", "x" * rng.randrange(9000)) for _ in range(100))
            for group in groups(rng.choice(families), rng.random(), 60):
                client.pipeline_trees(commands_of(*group))
                done += 1
        except HUNG_UP:
            pass
        finally:
            client.close()
    return done


def press(server, deadline):
    """The loads of tests/integration/test_fairness.py and their kin, in turn, beside a subscriber
    that reads promptly. Returns how many laps it made."""
    client, subscriber = server.connect(track=False), server.connect(track=False)
    assert subscriber("SUBSCRIBE", "flood") == [b"subscribe", b"flood", 1]
    message = b"x" * 200_000
    for lap in itertools.count(1):
        loads = [
            [("SETRANGE", "large", 900_000, "x"), *[("BITCOUNT", "large")] * 100],
            [("GETRANGE", "large", -16384, -1), ("SETRANGE", "large", 0, lap)] * 10,
            [command for db in range(1, 16) for command in (
                ("SELECT", db), *[("SET", f"brief{lap}:{n}", n, "PX", 50) for n in range(10)])],
            [("HSETEX", "brief", "PX", 50, "FIELDS", 1, f"{lap}:{n}", n) for n in range(200)],
        ]
        for load in loads:
            replies = client.pipeline([*load, ("SELECT", 0)])
            assert not any(isinstance(reply, Error) for reply in replies), replies
        assert client.pipeline([("PUBLISH", "flood", message)] * 8) == [1] * 8
        assert [subscriber.read()[2] for _ in range(8)] == [message] * 8
        time.sleep(LONGEST_REST)
        if time.monotonic() >= deadline:
            client.close()
            subscriber.close()
            return lap


def meddle(primary, replica, deadline):
    """Goes round its list at least once. Returns the primary's resident memory at each step."""
    operator, follower, rng, resident = primary.connect(), replica.connect(), random.Random(1), []
    saves = "Background saving (started|scheduled)|ERR Background save already in progress"
    rewrites = ("Background append only file rewriting (started|scheduled)"
                "|ERR Background append only file rewriting already in progress")
    actions = [
        (operator, "BGSAVE SCHEDULE", saves), (operator, "CLIENT KILL NAME worker", r"\d+"),
        (operator, "BGREWRITEAOF", rewrites), (operator, "CONFIG SET appendfsync no", "OK"),
        (operator, "CLIENT KILL TYPE replica", "[01]"),
        (operator, "CONFIG SET notify-keyspace-events KEA", "OK"), (operator, "MEMORY PURGE", "OK"),
        (operator, "CONFIG SET appendfsync everysec notify-keyspace-events ''", "OK")]
    # A replica that has been a primary can only come back by a full sync.
    detour = [(follower, "REPLICAOF NO ONE", "OK|LOADING .*"),
              (follower, f"REPLICAOF 127.0.0.1 {primary.port}", "OK.*|LOADING .*")]
    for lap in itertools.count():
        for client, command, expected in actions + (detour if lap % 4 == 0 else []):
            reply = client(*shlex.split(command))
            assert re.fullmatch(expected, str(reply)), (command, reply)
            resident.append(operator.info("memory")["used_memory_rss"])
            time.sleep(rng.uniform(0.1, 1) * LONGEST_REST)
        if time.monotonic() >= deadline:
            operator.close()
            follower.close()
            return resident


def soak(primary, replica, seconds, seed):
    """Returns how many commands and transactions were answered, and meddle()'s figures."""
    client, deadline = primary.connect(), time.monotonic() + seconds
    assert client("CONFIG", "SET", "maxmemory", LIMIT) == "OK"
    with ThreadPoolExecutor(WRITERS + 1) as pool:
        writers = [pool.submit(work, primary, deadline, seed + n) for n in range(WRITERS)]
        pressure = pool.submit(press, primary, deadline)
        resident = meddle(primary, replica, deadline)
    assert all(writer.result() for writer in writers) and pressure.result()
    assert client("CONFIG", "SET", "maxmemory", 0) == "OK"
    assert client("CLIENT", "KILL", "NAME", "worker") in range(WRITERS + 1)
    wait_until(lambda: not any(client.pipeline(
        [command for db in range(15, -1, -1) for command in (("SELECT", db), ("KEYS", "brief*"))]
    )[1::2]))
    caught_up(primary, replica)
    assert replicated(replica, "brisk") == replicated(primary, "brisk")
    return sum(writer.result() for writer in writers), resident


def left_when_empty(primary, replica):
    """Eviction hides a leak, by making room for it; so the bytes and files are counted empty."""
    client = primary.connect()
    wait_until(lambda: not any(value for name, value in client.info("persistence").items()
                               if name.endswith(("_in_progress", "_scheduled"))))
    assert client("FLUSHALL", "SYNC") == "OK"
    caught_up(primary, replica)
    left = []
    for server in (primary, replica):
        while server.clients:
            server.clients.pop().close()
        client = server.connect()
        assert client.pipeline([["SCRIPT", "FLUSH", "SYNC"], ["CONFIG", "RESETSTAT"]]) == ["OK"] * 2
        wait_until(lambda: client.info("memory")["lazyfree_pending_objects"] == 0)
        wait_until(lambda: client.info("clients")["connected_clients"] <= 2)
        memory = client.info("memory")
        left.append((memory["used_memory"] - memory["mem_total_replication_buffers"],
                     len(os.listdir(f"/proc/{server.process.pid}/fd"))))
    return left


def test_nothing_crashes_hangs_or_grows_and_the_replica_ends_equal(new_server):
    settings = {"io_threads": 4, "proto_max_bulk_len": "1mb", "repl_diskless_sync_delay": 0}
    primary = new_server(appendonly="yes", maxmemory_policy="allkeys-lru",
                         repl_backlog_size="8mb", **settings).start()
    replica = new_server(replicaof=address(primary), **settings).start()
    soak(primary, replica, SECONDS / 10, seed=0)
    before = left_when_empty(primary, replica)
    answered, resident = soak(primary, replica, SECONDS * 9 / 10, seed=WRITERS)
    totals = primary.connect().info("stats", "persistence")
    after = left_when_empty(primary, replica)

    quarter = len(resident) // 4
    quarters = [median(resident[n * quarter:(n + 1) * quarter]) for n in range(4)]
    print(f"\n{answered} answered;", *(f"{name} {totals[name]};" for name in REPORTED))
    print(f"resident MiB by quarter: {[round(each / 2**20, 1) for each in quarters]}")
    print(f"(bytes, files) of the empty primary and replica: from {before} to {after}")
    for (bytes_before, files_before), (bytes_after, files_after) in zip(before, after):
        assert bytes_after - bytes_before < SLACK_BYTES
        assert files_after - files_before < SLACK_FILES
    assert SANITIZED or quarters[3] - quarters[1] < LIMIT
