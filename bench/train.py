"""Runs every workload, and those of training.ini, through an engine that records a profile.

usage: python3 -m bench.train BRISK_ENGINE
"""
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.render import SEQUENCE, Workload, render, workloads, write_script

MOST_KEYS = 20_000
MOST_BYTES = 2_000_000  # of a workload's requests, and of its fill's
PIPELINE = 10


def train(engine: str, workload: Workload, mode: str, folder: Path) -> None:
    def affordable(commands: str) -> int:
        batch = render(commands)[0]
        return max(MOST_BYTES * batch.commands // len(batch.request), 1)

    fill = workload.get("fill", "PING")
    keys = min(int(workload["keys"]), MOST_KEYS, affordable(fill))
    setup = render(workload.get("setup", "PING"))
    write_script(folder / "fill", setup + render(fill, keys, 1, SEQUENCE) * keys)
    write_script(folder / "script", render(workload["commands"], keys, PIPELINE))
    subprocess.run([engine, "1", mode, "0", str(affordable(workload["commands"])), folder / "fill",
                    str(keys + 1), folder / "script"], check=True, stdout=subprocess.DEVNULL)


def main(engine: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for workload in [*workloads().values(), *workloads("training.ini").values()]:
            for mode in ("plain", "journal"):
                train(engine, workload, mode, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1])
