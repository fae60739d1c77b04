"""Commands per second of server CPU. The machine drifts, so all the servers stay up and take short
turns, and a ratio is the median of the rounds' ratios."""
import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Sequence

from bench.render import Workload, deployed_workloads, render, settings_of, workloads, write_script
from bench.servers import CONNECTIONS, PEERS, UNLIMITED, Server, Turn

HEADER = ["row", "to the better peer", "epoll", "of the null server", "to no replica", "Brisk",
          "Valkey", "Redis", "wall clock", "the peer's wall clock", "p50/p99/p99.9 µs",
          "the peer's µs"]
USUAL_SECONDS = 0.2  # of a turn; a workload's fixed count of commands is for a turn of this length
# Workloads that agree in these run on the same servers, which are filled once.
DATA = ("settings", "setup", "fill", "fill_keys", "keys", "listen", "listeners", "tls", "follows")


@dataclass
class Plan:
    rounds: int
    seconds: float
    threads: int
    extras: bool  # whether the null server and a workload's `also` take turns too
    wanted: Callable[[str], bool]


@dataclass
class Row:
    name: str
    workload: Workload
    pipeline: int


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
    elif text:
        print(text, file=sys.stderr, flush=True)


def prepare(server: Server, workload: Workload, replica: bool) -> None:
    if replica:
        server.attach("SYNC")
        while b"state=online" not in server.run("INFO replication"):
            time.sleep(0.02)
    listeners = int(workload.get("listeners", 0))
    for _ in range(listeners):
        server.attach(workload["listen"])
    server.await_figure("pubsub_clients", listeners)
    if "setup" in workload:
        server.run(workload["setup"])
    if "fill" in workload:
        server.fill(workload["fill"], int(workload.get("fill_keys", workload["keys"])))


def rotated(servers: Sequence[Server], places: int) -> list[Server]:
    return [servers[(places + place) % len(servers)] for place in range(len(servers))]


def take_turns(row: str, servers: Sequence[Server], script: Path, workload: Workload,
               plan: Plan, rate: float = 0) -> dict[str, list[Turn]]:
    """The first round only warms up. Each round starts with another server."""
    turns: dict[str, list[Turn]] = {server.name: [] for server in servers}
    seconds, commands = plan.seconds, UNLIMITED
    if "turn" in workload:
        # However short, a turn keeps every connection busy, with a few pipelines each.
        fewest = 4 * CONNECTIONS * max(map(int, workload["pipelines"].split()))
        seconds = UNLIMITED
        commands = max(round(int(workload["turn"]) * plan.seconds / USUAL_SECONDS), fewest)
    for number in range(plan.rounds + 1):
        if number == 0 or sys.stderr.isatty():
            progress(f"{row}: round {number} of {plan.rounds}")
        for server in rotated(servers, number):
            turn = server.load(script, seconds, commands, rate=rate)
            if number:
                turns[server.name].append(turn)
    return turns


def wall_rate(turns: Sequence[Turn]) -> float:
    return median(turn.per_second for turn in turns)


def thousands(rate: float) -> str:
    return f"{rate / 1000:,.{0 if rate >= 10_000 else 1 if rate >= 1000 else 2}f}k"


def summarise(row: str, turns: dict[str, list[Turn]]) -> list[str]:
    def rate(name: str) -> float:
        return median(turn.per_cpu_second for turn in turns[name])

    def ratio(name: str, other: str) -> float:
        return median(a.per_cpu_second / b.per_cpu_second
                      for a, b in zip(turns[name], turns[other]))

    def latency(name: str) -> str:
        return "/".join(f"{median(getattr(turn, p) for turn in turns[name]) / 1000:.0f}"
                        for p in ("p50", "p99", "p999"))

    peer = min(PEERS, key=lambda name: ratio("brisk", name))
    walls = wall_rate(turns["brisk"]), max(wall_rate(turns[name]) for name in PEERS)
    return [row, f"{ratio('brisk', peer):.2f}x",
            f"{ratio('brisk-epoll', peer):.2f}x" if "brisk-epoll" in turns else "",
            f"{ratio('brisk', 'null'):.0%}" if "null" in turns else "",
            f"{ratio('brisk', 'brisk-alone'):.2f}x" if "brisk-alone" in turns else "",
            *map(thousands, (*map(rate, ("brisk", *PEERS)), *walls)),
            latency("brisk"), latency(peer)]


def script_for(row: Row, servers: Sequence[Server]) -> Path:
    """Its replies are those of the first server."""
    batches = render(row.workload["commands"], int(row.workload["keys"]), row.pipeline)
    exact = row.workload.get("exact")
    for batch in batches:
        replies = {server.name: server.ask(batch) for server in servers}
        batch.reply = replies[servers[0].name]
        if exact == "sample" and sorted(replies["brisk"].split()) != sorted(batch.reply.split()):
            raise RuntimeError(f"{row.name}: Brisk's reply is not {servers[0].name}'s")
    return write_script(servers[0].folder / "script", batches, exact == "yes")


def measure_row(row: Row, servers: Sequence[Server], plan: Plan) -> list[str]:
    taking_part = [server for server in servers
                   if server.name in (*PEERS, "brisk", *row.workload["also"].split())]
    script = script_for(row, taking_part)
    with contextlib.ExitStack() as stack:
        if plan.extras and plan.threads == 1 and "tls" not in row.workload:
            traffic = [row.workload.get(name, "0") for name in ("reads_bytes", "writes_bytes")]
            null = Server("null", null_arguments=[str(script), *traffic])
            taking_part.append(stack.enter_context(null))
        turns = take_turns(row.name, taking_part, script, row.workload, plan)
    return summarise(row.name, turns)


def rows_of(name: str, workload: Workload, replica: bool) -> dict[str, int]:
    if replica and workload.get("writes") != "yes":
        return {}
    return {f"{name}/p{pipeline}{'/replica' if replica else ''}": int(pipeline)
            for pipeline in workload["pipelines"].split()}


@contextlib.contextmanager
def serving(names: Sequence[str], workload: Workload, plan: Plan,
            replica: bool = False) -> Iterator[list[Server]]:
    settings = settings_of(workload)
    settings["io-threads"] = str(plan.threads)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(Server(name, settings, tls="tls" in workload))
                   for name in names]
        holders = servers
        if "follows" in workload:
            holders = [stack.enter_context(Server(name)) for name in names]

        def make_ready(server: Server, holder: Server) -> None:
            with holder.on_spare_core():
                prepare(holder, workload, replica and server.name != "brisk-alone")
                if holder is not server:
                    server.follow(holder)

        with ThreadPoolExecutor(len(servers)) as pool:
            list(pool.map(make_ready, servers, holders))
        yield servers
        if any(helper.poll() is not None for each in servers for helper in each.helpers):
            raise RuntimeError("a replica or subscriber was dropped")


def sittings(plan: Plan, replica: bool) -> Iterator[list[Row]]:
    """The wanted rows, in runs that can share their servers. A workload that alters the data's size
    or shape is the last on them."""
    waiting: dict[tuple[str, ...], list[Row]] = {}
    every = {**deployed_workloads(), **workloads()}
    for name, workload in sorted(every.items(), key=lambda each: alters_data(each[1])):
        rows = [Row(row, workload, pipeline)
                for row, pipeline in rows_of(name, workload, replica).items() if plan.wanted(row)]
        data = tuple(workload.get(part, "") for part in DATA)
        if rows and alters_data(workload):
            yield waiting.pop(data, []) + rows
        elif rows:
            waiting.setdefault(data, []).extend(rows)
    yield from waiting.values()


def alters_data(workload: Workload) -> bool:
    return "turn" in workload or workload.get("alters") == "yes"


def measure(plan: Plan) -> Iterator[list[str]]:
    for replica, extra in ((False, "brisk-epoll"), (True, "brisk-alone")):
        for rows in sittings(plan, replica):
            progress(f"{rows[0].name}: filling")
            needed = plan.extras and any(extra in row.workload["also"].split() for row in rows)
            names = [*PEERS, "brisk", *([extra] if needed else [])]
            with serving(names, rows[0].workload, plan, replica) as servers:
                for row in rows:
                    yield measure_row(row, servers, plan)
