"""Server CPU for each BullMQ job, added and completed."""
import contextlib
import subprocess
from statistics import median
from typing import Iterator

from bench.servers import PEERS, Server
from bench.throughput import Plan, progress
from tools.node import APPS, install_packages

HEADER = ["row", "to the better peer", "Brisk, µs a job", "Valkey", "Redis"]
JOBS = 3000
ROUNDS = 5


def microseconds_a_job(server: Server) -> float:
    before = server.cpu_seconds()
    subprocess.run(["node", APPS / "bullmq_load.js", str(server.port), str(JOBS)], check=True)
    return (server.cpu_seconds() - before) / JOBS * 1e6


def measure(plan: Plan) -> Iterator[list[str]]:
    if not plan.wanted("bullmq"):
        return
    progress("bullmq")
    install_packages()
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(name)) for name in ("brisk", *PEERS)]
        rounds = [list(map(microseconds_a_job, servers)) for _ in range(min(plan.rounds, ROUNDS))]
    ratio = median(ours / min(theirs) for ours, *theirs in rounds)
    yield ["bullmq", f"{ratio:.2f}x", *(f"{median(each):.0f}" for each in zip(*rounds))]
