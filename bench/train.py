"""Runs the workloads, deployments and training.ini through an engine that records a profile.

usage: python3 -m bench.train BRISK_ENGINE
"""
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.render import (SEQUENCE, Workload, deployed_workloads, render, settings_of, workloads,
                          write_script)

MOST_KEYS = 20_000
MOST_BYTES = 2_000_000  # of a workload's requests, and of its fill's
PIPELINE = 10


def train(engine: str, workload: Workload, mode: str, folder: Path, workers: int = 1) -> None:
    def affordable(commands: str) -> int:
        batch = render(commands)[0]
        return max(MOST_BYTES * batch.commands // len(batch.request), 1)

    count = int(workload.get("training", affordable(workload["commands"])))
    if not count:
        return
    fill = workload.get("fill", "PING")
    keys = min(int(workload["keys"]), MOST_KEYS, affordable(fill))
    setup = render(workload.get("setup", "PING"))
    write_script(folder / "fill", setup + render(fill, keys, 1, SEQUENCE) * keys)
    write_script(folder / "script", render(workload["commands"], keys, PIPELINE))
    options = [word for name, value in settings_of(workload).items()
               for word in (f"--{name}", value)]
    subprocess.run([engine, str(workers), mode, "0", str(count), folder / "fill",
                    str(setup[0].commands + keys), folder / "script", *options],
                   check=True, stdout=subprocess.DEVNULL)


def main(engine: str) -> None:
    plain, deployed = workloads(), deployed_workloads()
    others = workloads("training.ini").values()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for workload in [*plain.values(), *others, *deployed.values()]:
            for mode in ["replica"] if "follows" in workload else ["plain", "journal"]:
                train(engine, workload, mode, folder)
        for workload in [*others, *deployed.values()]:
            train(engine, workload, "journal", folder, workers=2)
        for workload in (plain["set-16"], plain["hset-10x15"]):
            train(engine, workload, "stream", folder)


if __name__ == "__main__":
    main(sys.argv[1])
