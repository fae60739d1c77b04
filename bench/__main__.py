"""Measures Brisk against Valkey and Redis, and prints Markdown tables."""
import argparse
import os
import re
import sys

from bench import eviction, instructions, jobs, memory, persistence, throughput
from bench.servers import LOAD_CORE, SERVER_CORE
from tools.peers import PeerUnavailable


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", default=[".*"],
                        help="names or regular expressions: get-16, set-16/p10, 'h.*/p10', memory")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.2, help="of a turn")
    parser.add_argument("--peers-only", action="store_true",
                        help="leave out the epoll back end and the server that does nothing")
    parser.add_argument("--no-replica", action="store_true", help="leave out rows with a replica")
    parser.add_argument("--valkey", help="a valkey-server to use instead of conda-forge's")
    parser.add_argument("--redis", help="a redis-server to use instead of conda-forge's")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    for peer in ("valkey", "redis"):
        if getattr(arguments, peer):
            os.environ[f"{peer.upper()}_SERVER"] = os.path.abspath(getattr(arguments, peer))
    if SERVER_CORE == LOAD_CORE:
        sys.exit("The benchmark needs two cores: one for the server and one for the load.")
    os.sched_setaffinity(0, {LOAD_CORE})

    def wanted(row: str) -> bool:
        named = any(re.match(f"({pattern})(/|$)", row) for pattern in arguments.rows)
        return named and not (arguments.no_replica and row.endswith("/replica"))

    plan = throughput.Plan(arguments.rounds, arguments.seconds, not arguments.peers_only, wanted)
    measured = 0
    for part in (throughput, jobs, memory, eviction, persistence, instructions):
        for number, cells in enumerate(part.measure(plan)):
            throughput.progress("")
            if number == 0:
                print(f"\n| {' | '.join(part.HEADER)} |\n{'|---' * len(part.HEADER)}|")
            print(f"| {' | '.join(cells)} |", flush=True)
            measured += 1
    if not measured:
        sys.exit("No row has that name; bench/workloads.ini lists the workloads.")


try:
    main()
except PeerUnavailable as reason:
    sys.exit(str(reason))
