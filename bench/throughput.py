"""Commands per second of server CPU. The machine drifts, so all the servers stay up and take short
turns, and a ratio is the median of the rounds' ratios."""
import contextlib
import itertools
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Sequence

from bench.render import Workload, deployed_workloads, render, settings_of, workloads, write_script
from bench.servers import PEERS, UNLIMITED, Server, Turn

HEADER = ["row", "to the better peer", "epoll", "of the null server", "to no replica", "Brisk",
          "Valkey", "Redis", "wall clock", "the peer's", "p50/p99/p99.9 µs", "the peer's"]


@dataclass
class Plan:
    rounds: int
    seconds: float
    threads: int
    extras: bool  # whether the null server and a workload's `also` take turns too
    wanted: Callable[[str], bool]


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


def take_turns(row: str, servers: Sequence[Server], script: Path, workload: Workload,
               plan: Plan, rate: float = 0) -> dict[str, list[Turn]]:
    """The first round only warms up. Each round starts with another server."""
    turns: dict[str, list[Turn]] = {server.name: [] for server in servers}
    commands = int(workload.get("turn", UNLIMITED))
    seconds = UNLIMITED if "turn" in workload else plan.seconds
    for number in range(plan.rounds + 1):
        if number == 0 or sys.stderr.isatty():
            progress(f"{row}: round {number} of {plan.rounds}")
        for place in range(len(servers)):
            server = servers[(number + place) % len(servers)]
            turn = server.load(script, seconds, commands, rate=rate)
            if number:
                turns[server.name].append(turn)
    return turns


def wall_rate(turns: Sequence[Turn]) -> float:
    return median(turn.per_second for turn in turns)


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
            *(f"{each / 1000:,.0f}k" for each in (*map(rate, ("brisk", *PEERS)), *walls)),
            latency("brisk"), latency(peer)]


def measure_row(row: str, servers: Sequence[Server], workload: Workload, pipeline: int,
                plan: Plan) -> list[str]:
    batches = render(workload["commands"], int(workload["keys"]), pipeline)
    for batch in batches:
        batch.reply = [server.ask(batch) for server in servers][0]
    script = write_script(servers[0].folder / "script", batches, workload.get("exact") == "yes")
    with contextlib.ExitStack() as stack:
        with_null = plan.extras and plan.threads == 1 and "tls" not in workload
        null = [stack.enter_context(Server("null", script=script))] if with_null else []
        turns = take_turns(row, [*servers, *null], script, workload, plan)
    return summarise(row, turns)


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
        for server in servers:
            if "follows" in workload:
                primary = stack.enter_context(Server(server.name))
                prepare(primary, workload, replica=False)
                server.follow(primary)
            else:
                prepare(server, workload, replica and server.name != "brisk-alone")
        yield servers
        if any(helper.poll() is not None for each in servers for helper in each.helpers):
            raise RuntimeError("a replica or subscriber was dropped")


def measure(plan: Plan) -> Iterator[list[str]]:
    every = {**workloads(), **deployed_workloads()}
    for (name, workload), replica in itertools.product(every.items(), (False, True)):
        rows = [each for each in rows_of(name, workload, replica).items() if plan.wanted(each[0])]
        if not rows:
            continue
        progress(f"{name}: filling")
        extra = "brisk-alone" if replica else "brisk-epoll"
        also = [extra] if plan.extras and extra in workload["also"].split() else []
        with serving([*PEERS, "brisk", *also], workload, plan, replica) as servers:
            for row, pipeline in rows:
                yield measure_row(row, servers, workload, pipeline, plan)
