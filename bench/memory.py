"""Growth of resident memory. Tables grow in steps, so a shape is measured at three sizes."""
import time
from statistics import mean
from typing import Iterator

from bench.render import settings_of, workloads
from bench.servers import PEERS, Server
from bench.throughput import Plan, progress

HEADER = ["row", "to the better peer", "Brisk, bytes each", "Valkey", "Redis"]
SIZES = (0.7, 1, 1.4)
SHAPES = {
    "memory/string": (1_000_000, "SET key:{key} {x:16}"),
    "memory/string-ttl": (1_000_000, "SET key:{key} {x:16} EX 3600"),
    "memory/hash": (500_000, "HSET k:{key} (f{i:1} {x:10})*5"),
    "memory/sorted-set": (1_000_000, "ZADD key 1{r:1000000} item:{key}"),
    "memory/set": (1_000_000, "SADD key item:{key}"),
    "memory/cluster": (1_000_000, "SET key:{key} {x:16}"),
}
SETTINGS = {"memory/cluster": settings_of(workloads("deployments.ini")["cluster"])}


def bytes_each(name: str, row: str) -> list[float]:
    count, command = SHAPES[row]
    with Server(name, SETTINGS.get(row)) as server:
        server.run("PING")
        before = server.resident_bytes()
        filled, found = 0, []
        for size in (round(count * factor) for factor in SIZES):
            server.fill(command, size, filled)
            filled = size
            time.sleep(0.5)  # for tables to finish growing
            found.append((server.resident_bytes() - before) / size)
        return found


def measure(plan: Plan) -> Iterator[list[str]]:
    for row in SHAPES:
        if plan.wanted(row):
            progress(row)
            brisk, *peers = (bytes_each(name, row) for name in ("brisk", *PEERS))
            ratio = mean(ours / min(theirs) for ours, *theirs in zip(brisk, *peers))
            yield [row, f"{ratio:.2f}x", *(f"{mean(each):.1f}" for each in (brisk, *peers))]
