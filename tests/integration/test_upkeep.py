"""Expiry and eviction go where the need is, and a worker's own buffers cost the data nothing."""
import time
from pathlib import Path

import pytest

from tests.support.servers import SANITIZED, wait_until

MIB = 1 << 20


def for_each(client, last, statement, *arguments):
    """In several scripts, since one would outlast the client's patience under a sanitizer."""
    for first in range(1, last + 1, 20_000):
        loop = f"for n = {first}, {min(first + 19_999, last)} do {statement} end"
        assert client("EVAL", loop, 0, *arguments) is None


def keys_in(client, db):
    return client.pipeline([("SELECT", db), ("DBSIZE",)])[1]


def used(client):
    return client.info("memory")["used_memory"]


def allocated(client):
    return client.info("memory")["allocator_allocated"]


@pytest.mark.parametrize("hot_databases, hot_keys", [(4, 12_000), (200, 20)])
def test_eviction_spares_hot_databases_while_a_cold_one_has_keys(new_server, hot_databases,
                                                                 hot_keys):
    # A slice that runs out of time far above the limit evicts before it has seen every database.
    client = new_server(databases=256, maxmemory_policy="allkeys-lru",
                        maxmemory_eviction_tenacity=100).start().connect()
    payload = client.pipeline([("SET", "x", "x" * 200), ("DUMP", "x"), ("DEL", "x")])[1]
    for_each(client, hot_databases * hot_keys,
             f"redis.call('select', n % {hot_databases}) redis.call('restore', n, 0, ARGV[1])",
             payload)
    client("SELECT", 255)
    for_each(client, 10_000, "redis.call('restore', n, 0, ARGV[1], 'idletime', 1000)", payload)
    limit = used(client) - 3000 * 200
    client("CONFIG", "SET", "maxmemory", limit)
    wait_until(lambda: used(client) < limit + 100_000)
    client("CONFIG", "SET", "maxmemory", 0)
    cold = keys_in(client, 255)
    assert 6000 < cold < 8500
    assert client.info("stats")["evicted_keys"] == 10_000 - cold


def test_commands_do_not_each_wait_for_a_slice_of_a_large_eviction(new_server):
    client = new_server(hz=1, maxmemory_policy="allkeys-random",
                        maxmemory_eviction_tenacity=0).start().connect()
    client("DEBUG", "POPULATE", 30_000)
    replies = client.pipeline([("CONFIG", "SET", "maxmemory", used(client) - 600_000),
                               *[("SET", "k", 1)] * 300, ("DBSIZE",)])
    assert replies[-1] > 30_000 - 300 * 16 // 2


def test_a_database_of_slow_expiries_does_not_starve_the_others(new_server):
    client = new_server(io_threads=1).start().connect()
    # Every shard of database 0 is due, and has next to nothing to give.
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    for_each(client, 100_000, "redis.call('set', n, 1, 'px', n % 50 == 0 and 1 or 9999999)")
    client.pipeline([("SELECT", 1), ("DEBUG", "SET-ACTIVE-EXPIRE", 1)])
    for _ in range(2):
        for_each(client, 500, "redis.call('set', n, 1, 'px', 1)")
        wait_until(lambda: client("DBSIZE") == 0)
    assert 98_500 < keys_in(client, 0) < 100_000


def test_writers_clear_a_hashs_expired_fields_that_the_sweep_has_not(new_server):
    client = new_server(hz=1).start().connect()
    add = ("for n = 1, 5000 do "
           "redis.call('hsetex', 'h', 'px', ARGV[2], 'fields', 1, ARGV[1] .. n, 1) end")
    client("EVAL", add, 0, "early", 1)
    time.sleep(0.05)
    assert client("EVAL", add + " return redis.call('hlen', 'h')", 0, "late", 10**6) == 5000
    assert client.info("stats")["expired_fields"] == 5000


def test_expiry_follows_keys_through_swaps_flushes_and_reloads(client):
    def fill(db):
        client("SELECT", db)
        for_each(client, 2000, "redis.call('set', n, 1, 'px', 150)")

    fill(1)
    client("DEBUG", "RELOAD")
    fill(2)
    client("SWAPDB", 2, 9)
    fill(3)
    client("FLUSHDB", "ASYNC")
    fill(3)
    wait_until(lambda: not client.info("keyspace"))
    fill(9)
    wait_until(lambda: not client.info("keyspace"))
    assert client.pipeline([("SCAN", 0), ("RANDOMKEY",), ("SET", "a", 1), ("SCAN", 0),
                            ("RANDOMKEY",)]) == [[b"0", []], None, "OK", [b"0", [b"a"]], b"a"]


def read_on_every_worker(server):
    clients = [server.connect() for _ in range(16)]
    clients[0]("SET", "k", "x" * 1000)
    for client in clients:
        assert len(client.pipeline([("GET", "k")] * 50 + [("MGET", *["k"] * 900)])) == 51
    return clients[0]


@pytest.mark.parametrize("backend", ["io_uring", "epoll"])
def test_workers_buffers_are_not_charged_and_go_when_idle(new_server, backend):
    server = new_server(io_threads=8, io_backend=backend, maxmemory="5mb").start()
    client = read_on_every_worker(server)
    client("FLUSHALL")
    assert client("SET", "a", 1) == "OK"
    assert used(client) < 2 * MIB
    wait_until(lambda: time.sleep(0.2) or allocated(client) < 4 * MIB)
    assert used(client) < 2 * MIB
    read_on_every_worker(server)


def test_empty_shards_are_never_read(new_server):
    """A database's shards lie in 16 pages that cost nothing until they are touched."""
    server = new_server(databases=1024, hz=100).start()
    client = server.connect()

    def page_faults():
        return int(Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(")")[-1].split()[7])

    for_each(client, 1023, "redis.call('select', n) redis.call('set', 'k', 1, 'ex', 1000)")
    before, cycles = page_faults(), client.info("stats")["eventloop_cycles"]
    wait_until(lambda: client.info("stats", "keyspace")["eventloop_cycles"] > cycles + 20)
    assert SANITIZED or page_faults() - before < 4 * 1024
    assert len(client.info("keyspace")) == 1023


def test_compaction_rebuilds_a_few_collections_in_a_turn(new_server):
    server = new_server(io_threads=1, maxmemory="60mb", maxmemory_policy="allkeys-lru").start()
    client = server.connect()
    for_each(client, 260_000, "redis.call('hset', n % 1300, n, ARGV[1])", "x" * 150)
    counts = []
    for batch in range(1500):
        client.pipeline(("SET", f"{batch}:{n}", "y" * 4000) for n in range(8))
        stats = client.info("stats")
        counts.append((stats["active_defrag_key_hits"], stats["eventloop_cycles"]))
    most = max((keys - earlier_keys) / (turns - earlier_turns)
               for (earlier_keys, earlier_turns), (keys, turns) in zip(counts, counts[1:]))
    assert 0 < most < 25
