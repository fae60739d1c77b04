"""The page of all results, with its summary and its chart.

A family of commands has one vote in the summary, however many rows it has.
"""
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Iterable, Mapping, Sequence

from bench.render import deployed_workloads, workloads
from bench.results import Results, Row
from bench.servers import BUILD
from bench.throughput import rows_of

CHARTED = {"get-16": "GET", "set-16": "SET", "hset-10x15": "HSET of 10 fields"}
WIDTH, LABELS, MARGIN, TITLE, STEP = 720, 230, 130, 36, 21
DARK, LIGHT = "#1f6fb2", "#8fb8dc"


@dataclass
class Score:
    row: str
    pipeline: int
    family: str
    deployment: str  # none for a plain server
    ratio: float  # to the better peer


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def table(header: Sequence[str], lines: Iterable[Iterable[str]]) -> str:
    return f"{line(header)}{'|---' * len(header)}|\n{''.join(map(line, lines))}"


def scores(results: Results) -> list[Score]:
    """Of the rows of throughput that were measured, in the order of their definitions."""
    measured = results.rows("throughput")
    return [Score(row, pipeline, workload["family"], workload.get("deployment", ""),
                  float(measured[row]["lines"][0]["to the better peer"].removesuffix("x")))
            for name, workload in {**workloads(), **deployed_workloads()}.items()
            for replica in (False, True)
            for row, pipeline in rows_of(name, workload, replica).items() if row in measured]


def by_family(rows: Iterable[Score]) -> dict[str, list[Score]]:
    families: dict[str, list[Score]] = {}
    for score in rows:
        families.setdefault(score.family, []).append(score)
    return families


def plain(rows: Iterable[Score]) -> list[Score]:
    return [score for score in rows if not score.deployment]


def mean(rows: Iterable[Score]) -> float:
    """The geometric mean of the families' geometric means."""
    return geometric_mean(geometric_mean(score.ratio for score in family)
                          for family in by_family(rows).values())


def worst(rows: Iterable[Score]) -> Score:
    return min(rows, key=lambda score: score.ratio)


def summary(subject: str, groups: Mapping[str, list[Score]]) -> str:
    lines = [[label, str(len(rows)), f"{mean(rows):.2f}x",
              f"{median(score.ratio for score in rows):.2f}x",
              f"{worst(rows).ratio:.2f}x, {worst(rows).row}"]
             for label, rows in groups.items() if rows]
    return table([subject, "rows", "mean", "median row", "worst row"], lines) if lines else ""


def headline(rows: Sequence[Score]) -> str:
    groups = {}
    for label, chosen in {
        "Production set-up": [score for score in rows if score.deployment == "production"],
        "Every set-up": [score for score in rows if score.deployment],
        "Every family": plain(rows),
    }.items():
        groups[f"{label}, no pipeline"] = [score for score in chosen if score.pipeline == 1]
        groups[f"{label}, pipelined"] = [score for score in chosen if score.pipeline > 1]
    return summary("to the better peer", {**groups, "Every family, all rows": plain(rows)})


def bars(rows: Sequence[Score]) -> dict[str, dict[str, list[Score]]]:
    """The chart's groups of bars, with the rows behind each bar."""
    production = {
        f"{command}, {f'pipeline {score.pipeline}' if score.pipeline > 1 else 'no pipeline'}":
            [score] for name, command in CHARTED.items()
        for score in rows if score.row.startswith(f"production-{name}/")}
    return {"With a memory limit, a restricted user and events": production,
            "The mean of each family, and its worst row": by_family(plain(rows))}


def chart(rows: Sequence[Score]) -> str:
    groups = {title: group for title, group in bars(rows).items() if group}
    longest = max([1, *(mean(bar) for group in groups.values() for bar in group.values())])
    scale, top, shapes = (WIDTH - LABELS - MARGIN) / longest, TITLE, []
    for title, group in groups.items():
        shapes.append(f'<text x="16" y="{top + 20}" font-weight="bold">{title}</text>')
        first = top = top + STEP + 8
        for label, bar in group.items():
            ratio, lowest = mean(bar), worst(bar).ratio
            figure = f"{ratio:.1f}x, worst {lowest:.1f}x" if len(bar) > 1 else f"{ratio:.1f}x"
            shapes += [
                f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{label}</text>',
                *(f'<rect x="{LABELS}" y="{top}" width="{end * scale:.0f}" height="17" '
                  f'fill="{colour}"/>' for end, colour in ((ratio, LIGHT), (lowest, DARK))),
                f'<text x="{LABELS + ratio * scale + 6:.0f}" y="{top + 13}">{figure}</text>']
            top += STEP
        shapes.append(f'<path d="M{LABELS + scale:.0f} {first - 2}V{top}" stroke="#222" '
                      'stroke-dasharray="3"/>')
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top + 28}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{WIDTH // 2}" y="24" text-anchor="middle" font-size="15">Commands per second of '
        'server CPU, to the better of Valkey and Redis</text>',
        *shapes,
        f'<text x="{LABELS + scale:.0f}" y="{top + 16}" text-anchor="middle">the better peer'
        '</text>',
        "</svg>\n"])


def measured_table(rows: Sequence[Row]) -> str:
    """Without the columns that are empty, and with the conditions under which it was measured."""
    lines = [cells for row in rows for cells in row["lines"]]
    if not lines:
        return ""
    header = [heading for heading in lines[0] if any(cells.get(heading) for cells in lines)]
    runs = Counter("commit {commit} with `{options}`".format_map(row["conditions"]) for row in rows)
    counted = (f"{run} ({count} of the rows)" if len(runs) > 1 else run
               for run, count in runs.items())
    return (table(header, ([cells.get(heading, "") for heading in header] for cells in lines))
            + f"\nMeasured at {'; at '.join(counted)}.\n")


def fillings(results: Results) -> dict[str, str]:
    """What stands for each {name} of page.md."""
    rows, throughput = scores(results), results.rows("throughput")
    families = by_family(plain(rows))
    found = {part: "\n".join(("" if threads == "1" else f"With `--threads {threads}`:\n\n")
                             + measured_table(list(tables[threads].values()))
                             for threads in sorted(tables, key=int)
                             if (part, threads) != ("throughput", "1"))
             for part, tables in results.parts.items()}
    machines = {row["conditions"]["machine"] for tables in results.parts.values()
                for named in tables.values() for row in named.values()}
    return {
        **found, "machines": "; ".join(sorted(machines)), "headline": headline(rows),
        "families": summary("family", families), "threaded": found.get("throughput", ""),
        "deployed": measured_table([throughput[score.row] for score in rows if score.deployment]),
        "throughput": "\n".join(
            f"### {name[0].upper()}{name[1:]}\n\n"
            + measured_table([throughput[score.row] for score in family])
            for name, family in families.items())}


def page(results: Results) -> str:
    """A section of page.md is left out if nothing in it was measured."""
    found, place = fillings(results), re.compile(r"\{(\w+)\}")
    sections = re.split(r"(?m)^(?=## )", Path(__file__).with_name("page.md").read_text())
    return "".join(place.sub(lambda name: found.get(name[1], "").rstrip(), section)
                   for section in sections if any(map(found.get, place.findall(section))))


def write(results: Results) -> None:
    (BUILD / "benchmarks.md").write_text(page(results).rstrip() + "\n")
    (BUILD / "speed.svg").write_text(chart(scores(results)))
