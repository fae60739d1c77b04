"""The summary and the chart of a table of throughput.

usage: python3 -m bench.report PAGE.md > chart.svg
"""
import re
import sys
from pathlib import Path
from statistics import geometric_mean

from bench.render import workloads

CHARTED = {
    "get-16/p1": "GET", "get-16/p10": "GET", "get-16/p100": "GET",
    "set-16/p1": "SET", "set-16/p10": "SET", "set-16/p100": "SET",
    "hset-10x15/p1": "HSET of 10 fields", "hset-10x15/p10": "HSET of 10 fields",
    "lrange-100/p10": "LRANGE of 100", "sadd-100/p10": "SADD of 100",
    "zadd-5/p1": "ZADD of 5", "zadd-5/p10": "ZADD of 5", "xadd-1/p10": "XADD",
    "multi/p20": "MULTI", "evalsha/p10": "EVALSHA",
}
WIDTH, LABELS, MARGIN, TITLE, ROW = 720, 230, 60, 44, 22


def ratios(page: str) -> dict[str, float]:
    """Each row's ratio to the better peer, from the first table that has it."""
    known = workloads()
    rows = re.findall(r"^\| (([\w-]+)/p\d+(?:/replica)?) \| ([\d.]+)x", page, re.MULTILINE)
    found: dict[str, float] = {}
    for row, name, ratio in rows:
        if name in known:
            found.setdefault(row, float(ratio))
    return found


def pipeline_of(row: str) -> int:
    return int(row.split("/")[1][1:])


def summary(found: dict[str, float]) -> str:
    lines = []
    for kind, pipelined in (("pipelined", True), ("unpipelined", False)):
        rows = {row: ratio for row, ratio in found.items() if (pipeline_of(row) > 1) == pipelined}
        if rows:
            worst = min(rows, key=rows.__getitem__)
            lines.append(f"Of {len(rows)} {kind} rows, the geometric mean is "
                         f"{geometric_mean(rows.values()):.2f}x and the lowest is "
                         f"{rows[worst]:.2f}x ({worst}).")
    return "\n".join(lines)


def chart(found: dict[str, float]) -> str:
    rows = [row for row in CHARTED if row in found] or list(found)
    scale = (WIDTH - LABELS - MARGIN) / max([1, *(found[row] for row in rows)])
    bottom = TITLE + ROW * len(rows)
    shapes = []
    for number, row in enumerate(rows):
        top, length, pipeline = TITLE + ROW * number, found[row] * scale, pipeline_of(row)
        label = f"{CHARTED[row]}, {f'pipeline {pipeline}' if pipeline > 1 else 'no pipeline'}" \
            if row in CHARTED else row
        shapes += [
            f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length:.0f}" height="17" '
            f'fill="{"#1f6fb2" if pipeline > 1 else "#8fb8dc"}"/>',
            f'<text x="{LABELS + length + 6:.0f}" y="{top + 13}">{found[row]:.1f}x</text>']
    peer = LABELS + round(scale)
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{WIDTH // 2}" y="24" text-anchor="middle" font-size="15">Commands per second of '
        'server CPU, to the better of Valkey and Redis</text>',
        *shapes,
        f'<path d="M{peer} {TITLE - 4}V{bottom + 2}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{peer}" y="{bottom + 18}" text-anchor="middle">the better peer</text>',
        "</svg>\n"])


if __name__ == "__main__":
    sys.stdout.write(chart(ratios(Path(sys.argv[1]).read_text())))
