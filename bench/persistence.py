"""Saving and loading five million mixed keys, and what a save costs under write load."""
import time
from statistics import median
from typing import Callable, Iterator

from bench.servers import PEERS, Server
from bench.throughput import Plan, progress

HEADER = ["row", "to the better peer", "Brisk", "Valkey", "Redis"]
ROUNDS = 3
STRINGS = 3_000_000
FILLS = {
    "SET key:{key} value:{r:100000000}{r:100000000}": STRINGS,
    "SET ttl:{key} {r:100000000} EX 36000": 500_000,
    "HSET hash:{key} (f{i:1} v{r:100000000})*5": 600_000,
    "RPUSH list:{key} (e{r:100000000})*5": 300_000,
    "SADD set:{key} (m{r:100000000})*5": 300_000,
    "ZADD zset:{key} (1{r:1000} m{r:100000000})*5": 300_000,
}


def seconds_of(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def restart(server: Server) -> None:
    server.start()
    server.await_figure("loading", 0)


def one_round(server: Server) -> list[float]:
    save = seconds_of(lambda: server.run("SAVE"))
    server.process.kill()
    server.process.wait()
    load = seconds_of(lambda: restart(server))
    if server.run("DBSIZE") != b":%d\r\n" % sum(FILLS.values()):
        raise RuntimeError(f"{server.name} did not load every key")
    return [save, load]


def save_under_load(server: Server) -> list[float]:
    script = server.script(next(iter(FILLS)), STRINGS, 10)
    server.run("BGSAVE")
    while server.figure("rdb_bgsave_in_progress"):
        server.load(script, 0.2)
    return [server.figure("latest_fork_usec") / 1000, server.figure("rdb_last_cow_size") / 2**20]


def measure(plan: Plan) -> Iterator[list[str]]:
    if not plan.wanted("persistence"):
        return
    with Server("brisk") as brisk, Server(PEERS[0]) as valkey, Server(PEERS[1]) as redis:
        servers = (brisk, valkey, redis)
        for server in servers:
            progress(f"persistence: filling {server.name}")
            for commands, count in FILLS.items():
                server.fill(commands, count)
        progress("persistence: saving and loading")
        rounds = [[one_round(server) for server in servers]
                  for _ in range(min(plan.rounds, ROUNDS))]
        for index, row in enumerate(("save", "load")):
            times = [[each[index] for each in one] for one in rounds]
            speed = median(min(theirs) / ours for ours, *theirs in times)
            yield [f"persistence/{row}", f"{speed:.2f}x as fast",
                   *(f"{median(each):.2f} s" for each in zip(*times))]
        costs = zip(*(save_under_load(server) for server in servers))
        for (row, unit), cost in zip((("fork-pause", "ms"), ("copied-pages", "MiB")), costs):
            yield [f"persistence/{row}", f"{cost[0] / min(cost[1:]):.2f}x",
                   *(f"{each:.1f} {unit}" for each in cost)]
