"""Moving a quarter of the slots of 1M keys to another node at once, while all keys are written."""
import contextlib
import os
import random
import re
import socket
import threading
import time
from binascii import crc_hqx
from statistics import median
from typing import Callable, Iterator

from bench.servers import CORES, Server, free_port
from bench.throughput import Plan, progress

HEADER = ["row", "to Valkey", "Brisk", "Valkey"]
NAMES = ("brisk", "valkey")
ROW = "migration/4096-slots"
KEYS, SLOTS, MOVED_SLOTS = 1_000_000, 16384, 4096
WRITES_PER_SECOND, PIPELINE = 100_000, 100
MOST_TRIALS = 5


def await_condition(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError("the cluster never got there")
        time.sleep(0.002)


@contextlib.contextmanager
def writing(server: Server) -> Iterator[None]:
    """At a fixed rate, so that both have the same to pass on. Redirects are not followed."""
    keys = random.Random(1).choices(range(KEYS), k=WRITES_PER_SECOND)
    requests = [b"*3\r\n$3\r\nSET\r\n$12\r\nkey:%08d\r\n$16\r\n%016d\r\n" % (n, n) for n in keys]
    batches = [b"".join(requests[i:i + PIPELINE]) for i in range(0, len(requests), PIPELINE)]
    stopping = threading.Event()

    def write(connection: socket.socket) -> None:
        started, sent = time.monotonic(), 0
        while not stopping.wait(started + sent * PIPELINE / WRITES_PER_SECOND - time.monotonic()):
            connection.sendall(batches[sent % len(batches)])
            sent += 1
            replies = 0
            while replies < PIPELINE and (received := connection.recv(65536)):
                replies += received.count(b"\n")

    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        thread = threading.Thread(target=write, args=(connection,))
        thread.start()
        try:
            time.sleep(0.1)
            yield
        finally:
            stopping.set()
            thread.join()


def has_succeeded(source: Server) -> bool:
    listing = source.run("CLUSTER GETSLOTMIGRATIONS")
    if b"\nfailed\r" in listing:
        raise RuntimeError(f"{source.name} failed: {listing!r}")
    return b"\nsuccess\r" in listing


def seconds_to_move(name: str, moved_keys: int) -> float:
    bus_port = str(free_port())
    in_cluster = {"cluster-enabled": "yes"}
    with Server(name, {**in_cluster, "cluster-port": bus_port}) as source, \
            Server(name, in_cluster) as target:
        for thread in os.listdir(f"/proc/{target.process.pid}/task"):
            os.sched_setaffinity(int(thread), {CORES[1]})
        target.run("CLUSTER FLUSHSLOTS")
        source.run("CLUSTER SET-CONFIG-EPOCH 1")
        target.run("CLUSTER SET-CONFIG-EPOCH 2")
        target.run(f"CLUSTER MEET 127.0.0.1 {source.port} {bus_port}")
        source.fill("SET key:{key} {r:100000000}{r:100000000}", KEYS)
        node = target.run("CLUSTER MYID").split()[1]
        await_condition(lambda: re.search(node + rb" \S+ master", source.run("CLUSTER NODES"))
                        and b"cluster_state:ok" in target.run("CLUSTER INFO"))
        with writing(source):
            started = time.monotonic()
            source.run(f"CLUSTER MIGRATESLOTS SLOTSRANGE 0 {MOVED_SLOTS - 1} NODE {node.decode()}")
            await_condition(lambda: has_succeeded(source))
            seconds = time.monotonic() - started
        sizes = [int(server.run("DBSIZE")[1:]) for server in (source, target)]
        if sizes != [KEYS - moved_keys, moved_keys]:
            raise RuntimeError(f"{name} ended with {sizes} keys")
        return seconds


def measure(plan: Plan) -> Iterator[list[str]]:
    if not plan.wanted(ROW):
        return
    progress(ROW)
    moved_keys = sum(crc_hqx(b"key:%08d" % n, 0) % SLOTS < MOVED_SLOTS for n in range(KEYS))
    trials = [[seconds_to_move(name, moved_keys) for name in NAMES]
              for _ in range(min(plan.rounds, MOST_TRIALS))]
    yield [ROW, f"{median(valkey / brisk for brisk, valkey in trials):.2f}x",
           *(f"{median(seconds):.3f} s" for seconds in zip(*trials))]
