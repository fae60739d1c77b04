"""Latency at the same offered load, which is half of the most that the faster peer can take."""
from dataclasses import replace
from statistics import median
from typing import Iterator

from bench.render import workloads
from bench.servers import PEERS
from bench.throughput import Plan, serving, take_turns, wall_rate

HEADER = ["row", "p99, to the better peer", "offered", "Brisk, p50/p99 µs", "Valkey", "Redis"]
ROWS = [("get-16", 1), ("get-16", 10), ("set-16", 1), ("set-16", 10), ("hset-10x15", 1),
        ("zadd-5", 10)]
NAMES = ("brisk", *PEERS)


def measure(plan: Plan) -> Iterator[list[str]]:
    for name, pipeline in ROWS:
        if not plan.wanted(row := f"latency/{name}/p{pipeline}"):
            continue
        workload = workloads()[name]
        with serving(NAMES, workload, plan) as servers:
            script = servers[0].script(workload["commands"], int(workload["keys"]), pipeline)
            flat_out = take_turns(row, servers[1:], script, workload, replace(plan, rounds=3))
            rate = max(map(wall_rate, flat_out.values())) / 2
            turns = take_turns(row, servers, script, workload, plan, rate)
        ratio = max(median(a.p99 / b.p99 for a, b in zip(turns["brisk"], turns[peer]))
                    for peer in PEERS)
        yield [row, f"{ratio:.2f}x", f"{rate / 1000:,.0f}k",
               *(f"{median(turn.p50 for turn in turns[name]) / 1000:.0f}/"
                 f"{median(turn.p99 for turn in turns[name]) / 1000:.0f}" for name in NAMES)]
