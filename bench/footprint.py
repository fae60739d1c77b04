"""The memory that a server takes from its machine, children included."""
import contextlib
import re
import threading
from pathlib import Path
from typing import Callable, Iterator

from bench.servers import Server

SAMPLING_SECONDS = 0.005


def proportional_bytes(pid: str) -> int:
    """Zero for a process that has ended."""
    try:
        found = re.search(r"\nPss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) * 1024 if found else 0


def footprint(server: Server) -> int:
    """Pages that a fork shares count once. Without a child, the resident size is quicker to get."""
    pid = str(server.process.pid)
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    if not children:
        return server.resident_bytes()
    # The parent goes first, so that a child's exit in between can't count shared pages twice.
    return sum(map(proportional_bytes, [pid, *children]))


@contextlib.contextmanager
def repeating(action: Callable[[], object], seconds_apart: float) -> Iterator[None]:
    done = threading.Event()
    failures: list[Exception] = []

    def repeat() -> None:
        try:
            while not done.wait(seconds_apart):
                action()
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if failures:
        raise failures[0]


def peak_during(server: Server, action: Callable[[], object]) -> int:
    seen = [footprint(server)]
    with repeating(lambda: seen.append(footprint(server)), SAMPLING_SECONDS):
        action()
    return max(seen)
