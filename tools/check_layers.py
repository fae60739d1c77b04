"""Fails if a folder of src/ includes a header from a folder that comes after it."""
import re
import sys
from pathlib import Path
from typing import Iterator

LAYERS = ["base", "ds", "resp", "io", "config", "types", "journal", "keyspace", "call",
          "executor", "stats", "client", "notify", "acl", "session", "dispatch", "persist", "repl",
          "script", "report", "commands", "server"]


def violations(source: Path) -> Iterator[str]:
    for path in sorted(source.rglob("*.[ch]")):
        layer = path.relative_to(source).parts[0]
        if layer not in LAYERS:
            yield f"{path}: {layer} is not a known layer"
            continue
        allowed = LAYERS[:LAYERS.index(layer) + 1]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include\s+"([^"]+)"', line)
            if include and (include[1].split("/")[0] not in allowed or ".." in include[1]):
                yield f"{path}:{number}: {layer} may not include {include[1]}"


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1] if len(sys.argv) > 1 else "src")))
    sys.exit("\n".join(found) or None)
