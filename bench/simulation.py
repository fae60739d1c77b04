"""The cluster's bus traffic and time to fail over, by size, in the simulator of tests/simulation/.
Its time is simulated, so the figures are the same on any machine."""
import re
import subprocess
from statistics import median
from typing import Iterator

from bench.servers import BUILD
from bench.throughput import Plan, progress

HEADER = ["row", "seeds", "messages a second", "KB a second", "failover", "manual failover"]
SEEDS_BY_SIZE = {3: 9, 6: 9, 10: 9, 30: 9, 100: 3, 300: 1, 1000: 1}


def medians(nodes: int, seeds: int) -> dict[str, float]:
    output = subprocess.run(
        [BUILD / "brisk-simulator", "--measure", f"--nodes={nodes}", f"--seeds={seeds}"],
        stdout=subprocess.PIPE, text=True).stdout
    runs = [dict(re.findall(r"(\w+)=([\d.]+)", line)) for line in output.splitlines()]
    if len(runs) != seeds or not all(runs):
        raise RuntimeError(f"The simulation of {nodes} nodes failed:\n{output}")
    return {name: median(float(run[name]) for run in runs) for name in runs[0]}


def measure(plan: Plan) -> Iterator[list[str]]:
    for nodes, seeds in SEEDS_BY_SIZE.items():
        if plan.wanted(row := f"simulation/{nodes}"):
            progress(row)
            found = medians(nodes, seeds)
            yield [row, str(seeds), f"{found['messages']:.1f}", f"{found['bytes'] / 1000:.1f}",
                   f"{found['failover']:.2f} s" if found["failover"] else "no quorum",
                   f"{found['manual'] * 1000:.0f} ms"]
