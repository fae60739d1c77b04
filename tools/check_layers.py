"""Fails if a folder of src/ includes a header from a folder that comes after it, or if modules
include each other in a circle. A module is a .c file and the .h file of the same name."""
import graphlib
import re
import sys
from pathlib import Path
from typing import Iterator

LAYERS = ["base", "ds", "resp", "io", "config", "types", "journal", "keyspace", "call",
          "executor", "stats", "client", "notify", "acl", "session", "dispatch", "persist", "repl",
          "script", "cluster", "report", "commands", "server"]


def includes(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if include := re.match(r'\s*#\s*include\s+"([^"]+)"', line):
            yield number, include[1]


def upward_includes(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not a known layer"
            continue
        allowed = LAYERS[:LAYERS.index(layer) + 1]
        for number, header in includes(path):
            if header.split("/")[0] not in allowed or ".." in header:
                yield f"{path}:{number}: {layer} may not include {header}"


def circles(source: Path) -> Iterator[str]:
    """Each circle that it names is then cut at one include, so that the next can be found."""
    uses: dict[str, dict[str, str]] = {}  # for each module, what it includes and where
    for path in sorted(source.rglob("*.[ch]")):
        module = path.relative_to(source).with_suffix("").as_posix()
        for number, header in includes(path):
            if (used := header.removesuffix(".h")) != module:
                uses.setdefault(module, {}).setdefault(used, f"{path}:{number}")
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        places = [uses[module][used] for module, used in zip(circle, circle[1:])]
        yield f"a circle of modules: {' -> '.join(circle)} ({', '.join(places)})"
        del uses[circle[0]][circle[1]]


if __name__ == "__main__":
    tree = Path(sys.argv[1] if len(sys.argv) > 1 else "src")
    sys.exit("\n".join([*upward_includes(tree), *circles(tree)]) or None)
