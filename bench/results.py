"""The rows measured so far, kept in build/bench.json so that several runs add up to one report."""
import json
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Sequence, TypedDict

from bench.servers import BUILD, CORES

FILE = BUILD / "bench.json"


class Conditions(TypedDict):
    machine: str
    commit: str
    options: str


class Row(TypedDict):
    lines: list[dict[str, str]]  # cells by their headings
    conditions: Conditions


def conditions(rounds: int, seconds: float) -> Conditions:
    processor = dict(re.findall(r"(.+?)\t+: (.*)", Path("/proc/cpuinfo").read_text()))
    model = processor.get("model name", platform.machine())
    family = f" (family {processor['cpu family']})" if "cpu family" in processor else ""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    kernel = ".".join(platform.release().split(".")[:2])
    commit = subprocess.run("git describe --always --dirty", shell=True, capture_output=True,
                            text=True).stdout.strip()
    return Conditions(
        machine=f"{len(CORES)} cores of {model}{family}, {memory / 2**30:.0f} GiB, Linux {kernel}",
        commit=commit or "unknown", options=f"--rounds {rounds} --seconds {seconds}")


class Results:
    def __init__(self, present: Conditions, fresh: bool) -> None:
        self.present = present
        self.measured_now: set[tuple[str, int, str]] = set()
        # By part, then by the number of threads, then by the row's name.
        self.parts: dict[str, dict[str, dict[str, Row]]] = {}
        if FILE.exists() and not fresh:
            self.parts = json.loads(FILE.read_text())

    def rows(self, part: str, threads: int = 1) -> dict[str, Row]:
        return self.parts.get(part, {}).get(str(threads), {})

    def add(self, part: str, threads: int, header: Sequence[str], cells: Sequence[str]) -> None:
        """A row's first line in this run replaces what earlier runs found."""
        rows, name = self.parts.setdefault(part, {}).setdefault(str(threads), {}), cells[0]
        if (part, threads, name) not in self.measured_now:
            self.measured_now.add((part, threads, name))
            rows[name] = Row(lines=[], conditions=self.present)
        rows[name]["lines"].append(dict(zip(header, cells)))
        draft = FILE.with_suffix(".new")
        draft.write_text(json.dumps(self.parts))
        draft.replace(FILE)
