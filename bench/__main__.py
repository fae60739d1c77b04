"""Measures Brisk against Valkey and Redis, and writes Markdown tables and a chart."""
import argparse
import os
import re
import sys
from typing import Iterator

from bench import (eviction, instructions, jobs, latency, memory, persistence, pressure, report,
                   scale, stock, throughput, workers)
from bench.servers import BUILD, CORES, LOAD_CORE
from tools.peers import PeerUnavailable

PARTS = (throughput, latency, stock, jobs, workers, memory, eviction, persistence, scale,
         pressure, instructions)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", default=[".*"],
                        help="names or regular expressions: get-16, set-16/p10, 'h.*/p10', memory")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.2, help="of a turn")
    parser.add_argument("--threads", type=int, default=1, help="io-threads, for every server")
    parser.add_argument("--peers-only", action="store_true",
                        help="leave out the epoll back end and the server that does nothing")
    parser.add_argument("--no-replica", action="store_true", help="leave out rows with a replica")
    parser.add_argument("--valkey", help="a valkey-server to use instead of conda-forge's")
    parser.add_argument("--redis", help="a redis-server to use instead of conda-forge's")
    return parser.parse_args()


def write_tables(plan: throughput.Plan) -> Iterator[str]:
    for part in PARTS:
        heading = f"\n| {' | '.join(part.HEADER)} |\n{'|---' * len(part.HEADER)}|\n"
        for number, cells in enumerate(part.measure(plan)):
            text = f"{'' if number else heading}| {' | '.join(cells)} |\n"
            throughput.progress("")
            print(text, end="", flush=True)
            yield text


def main() -> None:
    arguments = parse_arguments()
    for peer in ("valkey", "redis"):
        if getattr(arguments, peer):
            os.environ[f"{peer.upper()}_SERVER"] = os.path.abspath(getattr(arguments, peer))
    if len(CORES) < 2:
        sys.exit("The benchmark needs two cores: one for the server and one for the load.")
    os.sched_setaffinity(0, {LOAD_CORE})

    def wanted(row: str) -> bool:
        named = any(re.match(f"({pattern})(/|$)", row) for pattern in arguments.rows)
        return named and not (arguments.no_replica and row.endswith("/replica"))

    plan = throughput.Plan(arguments.rounds, arguments.seconds, arguments.threads,
                           not arguments.peers_only, wanted)
    page = "".join(write_tables(plan))
    if not page:
        sys.exit("No row has that name; bench/workloads.ini lists the workloads.")
    (BUILD / "bench.md").write_text(page)
    if ratios := report.ratios(page):
        (BUILD / "bench.svg").write_text(report.chart(ratios))
        print(f"\n{report.summary(ratios)}\nSee {BUILD / 'bench.md'} and bench.svg beside it.")


try:
    main()
except PeerUnavailable as reason:
    sys.exit(str(reason))
