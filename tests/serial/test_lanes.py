"""A replica that is behind applies its primary's stream on several workers, and nobody can tell."""
import itertools
import random

import pytest

from tests.serial.test_linearizability import SEED, STUMBLING
from tests.support.append_only import crash_and_restart, parts, wait_for_rewrite
from tests.support.replication import AT_ONCE, Frozen, caught_up, follow
from tests.support.resp import encode
from tests.support.servers import wait_until

KEYS = [f"counter:{number}" for number in range(200)]
START = 10**6  # so that a counter keeps its size, and tears without locks but can't crash


@pytest.fixture
def primary(new_server):
    return new_server(io_threads=1, repl_ping_replica_period=3600, **AT_ONCE).start()


@pytest.fixture
def start_replica(new_server, primary):
    def start(environment=(), **settings):
        replica = new_server(STUMBLING, io_threads=4, **settings)
        replica.environment = {"BRISK_CHAOS": str(SEED), **dict(environment)}
        follow(replica.start(), primary)
        return replica
    return start


def in_lanes(client):
    return client.info("workers")["commands_in_lanes"]


def fall_behind(primary, replica, commands):
    with Frozen(replica):
        primary.connect().pipeline(commands)


def random_writes(rng, count):
    """Their result depends on their order, within a key and between keys."""
    def write():
        queue, key, value = rng.randrange(300), rng.randrange(300), rng.randrange(1000)
        return rng.choice([
            ("APPEND", f"text:{key}", value), ("SET", f"text:{key}", value, "EX", 1000),
            ("DEL", f"text:{key}"), ("RPUSH", f"waiting:{queue}", value),
            ("LMOVE", f"waiting:{queue}", f"active:{queue}", "LEFT", "RIGHT"),
            ("RENAME", f"active:{queue}", f"done:{queue}"), ("XADD", f"log:{key}", "*", "n", value),
            ("ZINCRBY", f"scores:{key}", 0.1, value % 5), ("HSET", f"hash:{key}", "field", value)])

    for _ in range(count):
        yield from [("MULTI",), write(), write(), ("EXEC",)] if rng.random() < 0.2 else [write()]


def stream_of(server):
    """What its append-only file has had since the rewrite."""
    return parts(server)[-1].read_bytes()


def test_the_data_the_file_and_the_counts_are_as_if_one_worker_had_done_it(primary, start_replica):
    replica, rng = start_replica(appendonly="yes"), random.Random(SEED)
    source, client = primary.connect(), replica.connect()
    assert source("CONFIG", "SET", "appendonly", "yes") == "OK"
    for each in (source, client):
        wait_for_rewrite(each)

    def enough_went_in_lanes():
        fall_behind(primary, replica, random_writes(rng, 5000))
        caught_up(primary, replica)
        return in_lanes(client) > 5000
    wait_until(enough_went_in_lanes, timeout=120)

    digest = source("DEBUG", "DIGEST")
    assert client("DEBUG", "DIGEST") == digest
    wait_until(lambda: stream_of(replica) == stream_of(primary))
    counted = client.info("commandstats")
    for name in ("APPEND", "EXEC"):
        calls = stream_of(primary).count(b"\r\n%s\r\n" % name.encode())
        assert counted[f"cmdstat_{name.lower()}"].startswith(f"calls={calls},")
    assert crash_and_restart(replica)("DEBUG", "DIGEST") == digest


def sightings(primary, replica):
    """Yields whether what a reader saw was a state of the primary's, which counts up one key after
    another, two to a transaction; and how many commands had been through lanes."""
    readers = [replica.connect() for _ in range(4)]
    primary.connect().pipeline(("SET", key, START) for key in KEYS)
    caught_up(primary, replica)
    lap = [command for pair in zip(KEYS[::2], KEYS[1::2])
           for command in (("MULTI",), *(("INCR", key) for key in pair), ("EXEC",))]
    for laps in itertools.count(25, 25):
        fall_behind(primary, replica, lap * 25)
        counts = [0]
        while counts[-1] < START + laps:
            for reader in readers:
                reader.socket.sendall(encode("MGET", *KEYS))
            for counts in [list(map(int, reader.read())) for reader in readers]:
                yield (counts == sorted(counts, reverse=True) and counts[0] - counts[-1] <= 1
                       and counts[::2] == counts[1::2]), in_lanes(readers[0])


def test_readers_see_only_states_that_the_primary_went_through(primary, start_replica):
    for number, (fits, shared) in enumerate(sightings(primary, start_replica())):
        assert fits and number < 20000
        if shared > 30000:
            break


def test_readers_notice_a_replica_that_does_not_lock_a_stretch(primary, start_replica):
    replica = start_replica({"BRISK_CHAOS_WITHOUT": "stretch-locks",
                             "TSAN_OPTIONS": "report_bugs=0"})
    assert not all(fits for fits, _ in itertools.islice(sightings(primary, replica), 20000))


def test_a_write_that_fails_in_a_lane_stops_the_link(primary, start_replica):
    replica = start_replica(replica_read_only="no")
    client, lap = replica.connect(), [("INCR", key) for key in KEYS]

    def fails_in_a_lane():
        """Only then has a later write been applied."""
        primary.connect().pipeline([("DEL", "broken", "later"), *lap])
        assert client("REPLICAOF", "127.0.0.1", primary.port).startswith("OK")
        caught_up(primary, replica)
        assert client("RPUSH", "broken", "x") == 1
        fall_behind(primary, replica, [*lap * 20, ("INCR", "broken"), ("INCR", "later"), *lap * 20])
        error = wait_until(lambda: client.info().get("master_link_error"))
        assert "unable to apply INCR: WRONGTYPE" in error
        return client("EXISTS", "later")
    wait_until(fails_in_a_lane, timeout=120)
