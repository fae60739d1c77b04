"""A cross-check with stock valkey-benchmark in place of this project's load generator."""
import csv
import subprocess
from statistics import median
from typing import Iterator, NamedTuple

from bench.latency import NAMES, estimate_median
from bench.servers import CONNECTIONS, PEERS, Server
from bench.throughput import Plan, progress, rotated, serving
from tools import peers

HEADER = ["row", "to the better peer", "by its own rate", "95% interval", "Brisk, its own rate",
          "Valkey", "Redis"]
KEYS = 1_000_000
FILL = {"keys": str(KEYS), "fill": "SET key:0000{key} {x:16}"}  # its keys have twelve digits
REQUESTS = {1: 20_000, 10: 150_000, 100: 400_000}  # of a turn, by pipeline
FEWEST_ROUNDS = 9


class Rates(NamedTuple):
    per_cpu_second: float
    printed: float


def rates(server: Server, test: str, pipeline: int) -> Rates:
    arguments = [peers.program("valkey", "benchmark"), "-p", server.port, "-t", test, "-d", 16,
                 "-r", KEYS, "-c", CONNECTIONS, "-P", pipeline, "-n", REQUESTS[pipeline], "--csv"]
    before = server.cpu_seconds()
    report = subprocess.check_output(list(map(str, arguments)), text=True)
    cpu = server.cpu_seconds() - before
    return Rates(REQUESTS[pipeline] / cpu, float(next(csv.DictReader(report.splitlines()))["rps"]))


def measure(plan: Plan) -> Iterator[list[str]]:
    rows = {f"stock/{test}/p{pipeline}": (test, pipeline)
            for test in ("get", "set") for pipeline in REQUESTS}
    if not any(map(plan.wanted, rows)):
        return
    with serving(NAMES, FILL, plan) as servers:
        for row in filter(plan.wanted, rows):
            progress(row)
            rounds = [{each.name: rates(each, *rows[row]) for each in rotated(servers, number)}
                      for number in range(max(plan.rounds, FEWEST_ROUNDS))]
            cheaper, printed = (
                min(estimate_median(each["brisk"][kind] / each[peer][kind] for each in rounds)
                    for peer in PEERS) for kind in range(len(Rates._fields)))
            yield [row, f"{cheaper.middle:.2f}x", f"{printed.middle:.2f}x",
                   f"{printed.low:.2f} to {printed.high:.2f}",
                   *(f"{median(each[name].printed for each in rounds) / 1000:,.0f}k"
                     for name in NAMES)]
