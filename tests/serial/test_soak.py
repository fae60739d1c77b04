"""Mixed load while connections churn and an operator meddles. SOAK_SECONDS says for how long."""
import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from tests.differential.generator import all_families, commands_of, groups
from tests.differential.test_replicas import replicated
from tests.support.replication import address, caught_up

SECONDS = float(os.environ.get("SOAK_SECONDS", 3))
LIMIT = 24 << 20
HUNG_UP = (EOFError, ConnectionError)


def work(server, deadline, seed):
    """Sequences of the differential families, each on a new connection, and keys to evict."""
    rng, families, done = random.Random(seed), list(all_families().values()), 0
    while time.monotonic() < deadline:
        client = server.connect(track=False)
        try:
            client("CLIENT", "SETNAME", "worker")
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


def meddle(primary, deadline):
    client, rng, used = primary.connect(), random.Random(1), []
    actions = itertools.cycle([
        ["BGSAVE"], ["CLIENT", "KILL", "NAME", "worker"], ["BGREWRITEAOF"],
        ["CONFIG", "SET", "appendfsync", "no"], ["CLIENT", "KILL", "TYPE", "replica"],
        ["CONFIG", "SET", "notify-keyspace-events", "KEA"], ["MEMORY", "PURGE"],
        ["CONFIG", "SET", "appendfsync", "everysec", "notify-keyspace-events", ""]])
    while time.monotonic() < deadline:
        client(*next(actions))
        used.append(client.info("memory")["used_memory"])
        time.sleep(rng.uniform(0.05, 0.4))
    return used


def test_nothing_crashes_hangs_or_grows_and_the_replica_ends_equal(new_server):
    settings = {"io_threads": 4, "proto_max_bulk_len": "1mb", "repl_diskless_sync_delay": 0}
    primary = new_server(appendonly="yes", maxmemory=LIMIT, maxmemory_policy="allkeys-lru",
                         repl_backlog_size="1mb", **settings).start()
    replica = new_server(replicaof=address(primary), **settings).start()
    client = primary.connect()
    deadline = time.monotonic() + SECONDS
    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work, primary, deadline, seed) for seed in range(3)]
        used = meddle(primary, deadline)
    assert all(worker.result() for worker in workers)
    assert min(used[len(used) * 3 // 4:]) < 2 * LIMIT

    client("CONFIG", "SET", "maxmemory", 0)
    client("CLIENT", "KILL", "NAME", "worker")
    caught_up(primary, replica)
    assert replicated(replica, "brisk") == replicated(primary, "brisk")
