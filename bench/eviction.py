"""A cache at its limit: its resident memory while value sizes shift, and its hit rate."""
import contextlib
import itertools
import random
import socket
from typing import Iterator

from bench.footprint import peak_during, repeating
from bench.servers import PEERS, Server
from bench.throughput import Plan, progress

HEADER = ["row", "measure", "Brisk", "Valkey", "Redis"]
NAMES = ("brisk", *PEERS)

RESIDENT_LIMIT = 1 << 30
VALUE_SIZES = (600, 2500, 20000, 6000)  # a limit's worth of each, in turn
SECONDS_BETWEEN_SAVES = 0.1

HIT_RATE_LIMIT = 16 << 20
ZIPF_KEYS, ZIPF_EXPONENT, ZIPF_VALUE = 500_000, 0.9, b"x" * 400
BATCH, BATCHES, WARMING_BATCHES = 500, 700, 300


def cache(name: str, limit: int, policy: str) -> Server:
    return Server(name, {"maxmemory": str(limit), "maxmemory-policy": policy})


def peak_resident(name: str, saves: bool) -> float:
    """Random eviction is the hard case: it thins out every page and empties none."""
    with cache(name, RESIDENT_LIMIT, "allkeys-random") as server:
        def write() -> None:
            for size in VALUE_SIZES:
                server.fill(f"SET {size}:{{key}} {{x:{size}}}", RESIDENT_LIMIT // size // 100 * 100)

        def save() -> None:
            if b"rdb_bgsave_in_progress:0" in server.run("INFO persistence"):
                server.run("BGSAVE")

        with repeating(save, SECONDS_BETWEEN_SAVES) if saves else contextlib.nullcontext():
            return peak_during(server, write) / RESIDENT_LIMIT


class Reader:
    """Reads keys through a cache: one that is missing is then stored."""

    def __init__(self, server: Server) -> None:
        self.connection = socket.create_connection(("127.0.0.1", server.port))
        self.replies = self.connection.makefile("rb")

    def hits(self, keys: list[int]) -> int:
        self.connection.sendall(b"".join(b"TOUCH key:%d\r\n" % key for key in keys))
        found = self.replies.read(len(keys) * len(b":1\r\n")).split()
        missed = [key for key, reply in zip(keys, found) if reply == b":0"]
        self.connection.sendall(b"".join(b"SET key:%d %s\r\n" % (n, ZIPF_VALUE) for n in missed))
        stored = b"+OK\r\n" * len(missed)
        if self.replies.read(len(stored)) != stored:
            raise RuntimeError("a cache refused a write")
        return len(keys) - len(missed)


def hit_rates(policy: str) -> list[float]:
    """The servers take the one trace in step, since recency is told by the clock."""
    weights = list(itertools.accumulate(rank ** -ZIPF_EXPONENT for rank in range(1, ZIPF_KEYS + 1)))
    trace = random.Random(1)
    with contextlib.ExitStack() as stack:
        readers = [Reader(stack.enter_context(cache(name, HIT_RATE_LIMIT, policy)))
                   for name in NAMES]
        batches = (trace.choices(range(ZIPF_KEYS), cum_weights=weights, k=BATCH)
                   for _ in range(BATCHES))
        hits = [[reader.hits(keys) for reader in readers] for keys in batches][WARMING_BATCHES:]
    return [sum(column) / (len(hits) * BATCH) for column in zip(*hits)]


def measure(plan: Plan) -> Iterator[list[str]]:
    for row, saves in (("eviction/resident", False), ("eviction/resident-with-saves", True)):
        if plan.wanted(row):
            progress(row)
            yield [row, "peak, over the limit",
                   *(f"{peak_resident(name, saves):.2f}x" for name in NAMES)]
    row = "eviction/hit-rate"
    if plan.wanted(row):
        progress(row)
        for policy in ("allkeys-lru", "allkeys-lfu"):
            yield [row, policy, *(f"{rate:.1%}" for rate in hit_rates(policy))]
