"""How workers scale when the engine is fed without sockets; see bench/engine.c."""
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import Iterator

from bench.render import SEQUENCE, render, write_script
from bench.servers import BUILD, CORES
from bench.throughput import Plan, progress

HEADER = ["row", "to one worker", "workers", "commands a second", "with one"]
KEYS = 1_000_000
PIPELINE = 100
TAPE_COMMANDS = 500_000
FILL = "SET key:{key} {x:16}"
ROWS = {
    "workers/get": ("GET key:{key}", "plain"),
    "workers/set": (FILL, "plain"),
    "workers/set-journal": (FILL, "journal"),
    "workers/hot-key": ("INCR counter", "plain"),
    "workers/script": ("EVAL {script} 2 first second {x:10}", "plain"),
}


def commands_a_second(workers: int, mode: str, seconds: float, folder: Path) -> float:
    arguments = [BUILD / "brisk-engine", workers, mode, seconds, TAPE_COMMANDS, folder / "fill",
                 KEYS, folder / "script"]
    return float(subprocess.check_output(
        list(map(str, arguments)), preexec_fn=lambda: os.sched_setaffinity(0, CORES[:workers])))


def measure(plan: Plan) -> Iterator[list[str]]:
    workers = max(plan.threads, 2)
    for row, (commands, mode) in ROWS.items():
        if not plan.wanted(row):
            continue
        progress(row)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_script(folder / "fill", render(FILL, KEYS, PIPELINE, SEQUENCE))
            write_script(folder / "script", render(commands, KEYS, PIPELINE))
            rounds = [[commands_a_second(count, mode, plan.seconds, folder)
                       for count in (workers, 1)] for _ in range(plan.rounds)]
        yield [row, f"{median(many / one for many, one in rounds):.2f}x", str(workers),
               *(f"{median(each) / 1000:,.0f}k" for each in zip(*rounds))]
