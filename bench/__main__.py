"""Measures Brisk against Valkey and Redis. Each run adds its rows to those of earlier runs, and
writes the page and the chart of them all."""
import argparse
import os
import re
import signal
import sys
from types import ModuleType

from bench import (eviction, failover, instructions, jobs, latency, memory, migration, persistence,
                   pressure, report, scale, simulation, stock, throughput, workers)
from bench.results import Results, conditions
from bench.servers import BUILD, CORES, LOAD_CORE
from tools.peers import PeerUnavailable

# A part has a HEADER, a measure(plan) that yields lines under it, and a section in page.md.
PARTS = (throughput, latency, stock, jobs, workers, memory, eviction, persistence, migration, scale,
         pressure, failover, simulation, instructions)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", default=[".*"],
                        help="names or regular expressions: get-16, set-16/p10, 'h.*/p10', memory, "
                             "throughput")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=throughput.USUAL_SECONDS, help="of a turn")
    parser.add_argument("--threads", type=int, default=1, help="io-threads, for every server")
    parser.add_argument("--peers-only", action="store_true",
                        help="leave out the epoll back end and the server that does nothing")
    parser.add_argument("--no-replica", action="store_true", help="leave out rows with a replica")
    parser.add_argument("--fresh", action="store_true", help="forget the rows of earlier runs")
    parser.add_argument("--missing", action="store_true",
                        help="leave out the rows that earlier runs have measured")
    parser.add_argument("--valkey", help="a valkey-server to use instead of conda-forge's")
    parser.add_argument("--redis", help="a redis-server to use instead of conda-forge's")
    return parser.parse_args()


def name_of(part: ModuleType) -> str:
    return part.__name__.removeprefix("bench.")


def plan_for(part: ModuleType, arguments: argparse.Namespace, results: Results) -> throughput.Plan:
    done = set(results.rows(name_of(part), arguments.threads)) if arguments.missing else set()

    def wanted(row: str) -> bool:
        named = any(pattern == name_of(part) or re.match(f"({pattern})(/|$)", row)
                    for pattern in arguments.rows)
        return named and row not in done and not (arguments.no_replica and row.endswith("/replica"))

    return throughput.Plan(arguments.rounds, arguments.seconds, arguments.threads,
                           not arguments.peers_only, wanted)


def measure(part: ModuleType, plan: throughput.Plan, results: Results) -> int:
    """Prints and keeps each line as it comes, and returns how many there were."""
    count = 0
    for count, cells in enumerate(part.measure(plan), 1):
        results.add(name_of(part), plan.threads, part.HEADER, cells)
        throughput.progress("")
        heading = f"\n{report.table(part.HEADER, [])}" if count == 1 else ""
        print(heading + report.line(cells), end="", flush=True)
    return count


def main() -> None:
    arguments = parse_arguments()
    for peer in ("valkey", "redis"):
        if getattr(arguments, peer):
            os.environ[f"{peer.upper()}_SERVER"] = os.path.abspath(getattr(arguments, peer))
    if len(CORES) < 2:
        sys.exit("The benchmark needs two cores: one for the server and one for the load.")
    os.sched_setaffinity(0, {LOAD_CORE})
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped; --missing takes up the rest."))

    results = Results(conditions(arguments.rounds, arguments.seconds), arguments.fresh)
    try:
        lines = sum(measure(part, plan_for(part, arguments, results), results) for part in PARTS)
    finally:
        report.write(results)
    if not lines and not arguments.missing:
        sys.exit("No row has that name; bench/workloads.ini lists the workloads.")
    print(f"\n{report.headline(report.scores(results))}\n"
          f"See {BUILD / 'benchmarks.md'} and speed.svg beside it.")


try:
    main()
except PeerUnavailable as reason:
    sys.exit(str(reason))
