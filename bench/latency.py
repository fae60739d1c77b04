"""Latency at the same offered load, which is half of the most that the faster peer can take.

A machine's own stalls are as long as these latencies. So there are many short rounds, and the
verdict rests on how many of them Brisk wins, not on how far apart the worst are.
"""
import math
from dataclasses import replace
from itertools import accumulate
from statistics import median
from typing import Iterable, Iterator, NamedTuple

from bench.render import workloads
from bench.servers import PEERS
from bench.throughput import Plan, serving, take_turns, wall_rate

HEADER = ["row", "verdict", "p99, to the better peer", "95% interval", "rounds", "offered",
          "Brisk, p50/p99 µs", "Valkey", "Redis"]
PIPELINES = {"get-16": (1, 10), "set-16": (1, 10), "hset-10x15": (1,), "zadd-5": (10,)}
NAMES = ("brisk", *PEERS)
ROUNDS_FOR_EACH = 8  # of the plan's
TURN_SECONDS = 0.1  # every server does its periodic work once in that time
DOUBT = 0.05


class Estimate(NamedTuple):
    middle: float
    low: float
    high: float


def estimate_median(samples: Iterable[float]) -> Estimate:
    """With a confidence interval that assumes nothing of the distribution: a sample falls on either
    side of the true median as a coin does. It takes at least six samples."""
    ordered = sorted(samples)
    count = len(ordered)
    chances = accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = sum(chance <= DOUBT / 2 for chance in chances) - 1
    return Estimate(median(ordered), ordered[outside], ordered[-1 - outside])


def verdict(ratios: list[Estimate]) -> str:
    if any(ratio.low > 1 for ratio in ratios):
        return "worse"
    return "better" if all(ratio.high < 1 for ratio in ratios) else "not distinguishable"


def measure(plan: Plan) -> Iterator[list[str]]:
    plan = replace(plan, rounds=plan.rounds * ROUNDS_FOR_EACH, seconds=TURN_SECONDS)
    for name, pipelines in PIPELINES.items():
        rows = {f"latency/{name}/p{pipeline}": pipeline for pipeline in pipelines}
        if not any(map(plan.wanted, rows)):
            continue
        workload = workloads()[name]
        with serving(NAMES, workload, plan) as servers:
            for row in filter(plan.wanted, rows):
                script = servers[0].script(workload["commands"], int(workload["keys"]), rows[row])
                flat_out = take_turns(row, servers[1:], script, workload, replace(plan, rounds=3))
                rate = max(map(wall_rate, flat_out.values())) / 2
                turns = take_turns(row, servers, script, workload, plan, rate)
                ratios = [estimate_median(ours.p99 / theirs.p99 for ours, theirs
                                          in zip(turns["brisk"], turns[peer])) for peer in PEERS]
                ratio = max(ratios)
                yield [row, verdict(ratios), f"{ratio.middle:.2f}x",
                       f"{ratio.low:.2f} to {ratio.high:.2f}", str(plan.rounds),
                       f"{rate / 1000:,.0f}k",
                       *(f"{median(turn.p50 for turn in each) / 1000:.0f}/"
                         f"{median(turn.p99 for turn in each) / 1000:.0f}"
                         for each in turns.values())]
