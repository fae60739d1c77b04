"""A cross-check with stock valkey-benchmark in place of this project's load generator."""
import csv
import subprocess
from statistics import median
from typing import Iterator

from bench.servers import CONNECTIONS, PEERS, Server
from bench.throughput import Plan, progress, serving
from tools import peers

HEADER = ["row", "to the better peer", "by its own rate", "Brisk, its own rate", "Valkey", "Redis"]
KEYS = 1_000_000
FILL = {"keys": str(KEYS), "fill": "SET key:0000{key} {x:16}"}  # its keys have twelve digits
REQUESTS = {1: 200_000, 10: 1_000_000, 100: 2_000_000}  # by pipeline
ROUNDS = 3


def rates(server: Server, test: str, pipeline: int) -> tuple[float, float]:
    """Commands a second of server CPU, and a second as the tool reports it."""
    arguments = [peers.program("valkey", "benchmark"), "-p", server.port, "-t", test, "-d", 16,
                 "-r", KEYS, "-c", CONNECTIONS, "-P", pipeline, "-n", REQUESTS[pipeline], "--csv"]
    before = server.cpu_seconds()
    report = subprocess.check_output(list(map(str, arguments)), text=True)
    cpu = server.cpu_seconds() - before
    return REQUESTS[pipeline] / cpu, float(next(csv.DictReader(report.splitlines()))["rps"])


def measure(plan: Plan) -> Iterator[list[str]]:
    rows = {f"stock/{test}/p{pipeline}": (test, pipeline)
            for test in ("get", "set") for pipeline in REQUESTS}
    if not any(map(plan.wanted, rows)):
        return
    with serving(("brisk", *PEERS), FILL, plan) as servers:
        for row in filter(plan.wanted, rows):
            progress(row)
            rounds = [[rates(server, *rows[row]) for server in servers]
                      for _ in range(min(plan.rounds, ROUNDS))]
            ratios = (median(ours[kind] / max(each[kind] for each in theirs)
                             for ours, *theirs in rounds) for kind in (0, 1))
            yield [row, *(f"{ratio:.2f}x" for ratio in ratios),
                   *(f"{median(rate for _, rate in each) / 1000:,.0f}k" for each in zip(*rounds))]
