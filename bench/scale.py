"""What size costs: ten million keys or members, the pauses on the way, and an idle server."""
import contextlib
import time
from statistics import median
from typing import Iterator, Sequence

from bench.servers import PEERS, Server
from bench.throughput import Plan, progress, take_turns

HEADER = ["row", "measure", "Brisk", "Valkey", "Redis"]
SMALL, LARGE = 1_000_000, 10_000_000
SHAPES = {  # what fills it, and what is measured
    "scale/keys": ("SET key:{key} {x:16}", "GET key:{key}"),
    "scale/set": ("SADD key item:{key}", "SISMEMBER key item:{key}"),
    "scale/sorted-set": ("ZADD key 1{r:10000000} item:{key}", "ZADD key 1{r:10000000} item:{key}"),
}
FILL_SECONDS = 15  # by which any server has stored the keys that are to expire together
IDLE_SECONDS = 5
IDLE_WORKERS = 8


@contextlib.contextmanager
def all_servers() -> Iterator[list[Server]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Server(name)) for name in ("brisk", *PEERS)]


def nanoseconds_each(row: str, servers: Sequence[Server], size: int, plan: Plan) -> list[float]:
    turns = take_turns(row, servers, servers[0].script(SHAPES[row][1], size, 10), {}, plan)
    return [1e9 / median(turn.per_cpu_second for turn in each) for each in turns.values()]


def measure_growth(row: str, plan: Plan) -> Iterator[list[str]]:
    with all_servers() as servers:
        for server in servers:
            server.fill(SHAPES[row][0], SMALL)
        small = nanoseconds_each(row, servers, SMALL, plan)
        growths = [server.fill(SHAPES[row][0], LARGE, SMALL, connections=1) for server in servers]
        large = nanoseconds_each(row, servers, LARGE, plan)
    yield [row, "ns a command, at 1M and 10M",
           *(f"{before:.0f}, {after:.0f} ({after / before:.2f}x)"
             for before, after in zip(small, large))]
    yield [row, "longest wait as it grows", *(f"{turn.longest / 1e6:.1f} ms" for turn in growths)]


def longest_wait_in_expiry(server: Server) -> int:
    deadline = time.time() + FILL_SECONDS
    server.fill(f"SET key:{{key}} {{x:16}} PXAT {deadline * 1000:.0f}", SMALL)
    time.sleep(deadline - time.time() - 0.1)
    waits = []
    while server.figure("expired_keys") < SMALL:
        waits.append(server.load(server.script("PING"), 0.5, connections=1).longest)
    return max(waits)


def idle_share(name: str) -> float:
    with Server(name, {"io-threads": str(IDLE_WORKERS if name == "brisk" else 1)}) as server:
        server.fill("SET key:{key} {x:16} EX 3600", SMALL)
        time.sleep(1)
        before = server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        return (server.cpu_seconds() - before) / IDLE_SECONDS


def measure(plan: Plan) -> Iterator[list[str]]:
    for row in filter(plan.wanted, SHAPES):
        yield from measure_growth(row, plan)
    if plan.wanted(row := "scale/expiry"):
        progress(row)
        with all_servers() as servers:
            yield [row, "longest wait while 1M keys expire",
                   *(f"{longest_wait_in_expiry(server) / 1e6:.1f} ms" for server in servers)]
    if plan.wanted(row := "scale/idle"):
        progress(row)
        yield [row, f"of a core, with 1M deadlines, and {IDLE_WORKERS} workers in Brisk",
               *(f"{idle_share(name):.2%}" for name in ("brisk", *PEERS))]
