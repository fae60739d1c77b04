"""How workers scale. The yardstick is as many separate one-worker servers, each with all the data,
run at the same moment: the most that the machine allows. All take turns, as for throughput."""
import contextlib
import itertools
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Sequence

from bench.render import SEQUENCE, Batch, add_word, render, write_script
from bench.servers import BUILD, CORES, Server
from bench.throughput import Plan, progress

HEADER = ["row", "of the yardstick", "to one worker", "workers", "commands a second",
          "the yardstick", "one worker"]
Round = Sequence[float]  # the last three of those

# Without sockets; see bench/engine.c.
KEYS = 1_000_000
PIPELINE = 100
TAPE_COMMANDS = 500_000
FILL = "SET key:{key} {x:16}"
SOCKETLESS = {
    "get": ("GET key:{key}", "plain"),
    "set": (FILL, "plain"),
    "set-journal": (FILL, "journal"),
    "hot-get": ("GET key:00000001", "plain"),
    "hot-incr": ("INCR counter", "plain"),
    "script": ("EVAL {script} 2 first second {x:10}", "plain"),
}


@dataclass
class Heavy:
    """Over sockets, with commands of 0.1 ms or more, so that the load needs little CPU."""
    commands: str
    fill: str = "RPUSH key:{key} (e{i:5})*30000"
    lua: str = ""  # loaded first; {lua} stands for its SHA-1
    waiter: str = ""
    settings: dict[str, str] = field(default_factory=dict)


HEAVY_KEYS, HEAVY_PIPELINE, HEAVY_CONNECTIONS = 1000, 4, 8
SEARCH = "LPOS key:{key} absent"
EDIT = "LINSERT key:{key} BEFORE e29999 new; LREM key:{same} 1 new"
HASH = "HSET key:{key} field 1"
READING = "for i = 1, 1000 do redis.call('HGET', KEYS[1], 'field') end"
WRITING = "for i = 1, 1000 do redis.call('HINCRBY', KEYS[1], 'field', 1) end"
HEAVY = {
    "heavy": Heavy(f"{SEARCH}; {SEARCH}; {EDIT}"),
    "heavy-hot-key": Heavy("LPOS key:00000001 absent"),
    "heavy-with-waiter": Heavy(EDIT, waiter="BRPOP (queue:{i:4})*5000 0"),
    "heavy-reading-script": Heavy("EVALSHA {lua} 1 key:{key}", HASH, READING),
    "heavy-writing-script": Heavy("EVALSHA {lua} 1 key:{key}", HASH, WRITING),
    "heavy-parallel-script": Heavy("EVALSHA {lua} 1 key:{key}", HASH, WRITING,
                                   settings={"parallel-scripts": "yes"}),
}

# A replica catching up: the primary's commands, keys and pipeline.
FOLLOWED = {
    "replica-set": (FILL, KEYS, 100),
    "replica-hset": ("HSET key:{key} (field{i:1} {x:15})*10", 100_000, 100),
    "replica-zadd": ("ZADD key:{key} (0.{r:1000000} member{i:2})*100", 10_000, 10),
}


def socketless(commands: str, mode: str, workers: int, plan: Plan) -> list[Round]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_script(folder / "fill", render(FILL, KEYS, PIPELINE, SEQUENCE))
        write_script(folder / "script", render(commands, KEYS, PIPELINE))

        def engine(cores: Sequence[int]) -> "subprocess.Popen[bytes]":
            arguments = [BUILD / "brisk-engine", len(cores), mode, plan.seconds, TAPE_COMMANDS,
                         folder / "fill", KEYS, folder / "script"]
            return stack.enter_context(subprocess.Popen(
                list(map(str, arguments)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                preexec_fn=lambda: os.sched_setaffinity(0, cores)))

        def turn(engines: Sequence["subprocess.Popen[bytes]"]) -> float:
            pipes = [(each.stdin, each.stdout) for each in engines if each.stdin and each.stdout]
            for order, _ in pipes:
                order.write(b"\n")
            return sum(float(answer.readline()) for _, answer in pipes)

        together, separate = engine(CORES[:workers]), [engine([core]) for core in CORES[:workers]]
        alone = itertools.cycle(separate)  # cores differ in speed
        turn([together, *separate])  # they have filled once this is over
        rounds: list[Round] = [[turn([together]), turn(separate), turn([next(alone)])]
                               for _ in range(plan.rounds)]
    return rounds


def start_heavy(server: Server, row: Heavy) -> Path:
    """Returns the script of its load."""
    server.fill(row.fill, HEAVY_KEYS)
    commands = row.commands
    if row.lua:
        loading = Batch(1, bytearray(b"*3\r\n"))
        for word in ("SCRIPT", "LOAD", row.lua):
            add_word(loading, word, 1, SEQUENCE)
        commands = commands.replace("{lua}", server.ask(loading).split()[1].decode())
    if row.waiter:
        server.attach(row.waiter)
        server.await_figure("blocked_clients", 1)
    return server.script(commands, HEAVY_KEYS, HEAVY_PIPELINE)


@contextlib.contextmanager
def loads_beside(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Threads for loads that may run on any core, since the servers leave none to spare."""
    with ThreadPoolExecutor(workers, initializer=os.sched_setaffinity, initargs=(0, CORES)) as pool:
        yield pool


def heavy(row: Heavy, workers: int, plan: Plan) -> list[Round]:
    with contextlib.ExitStack() as stack:
        together = Server("brisk", {**row.settings, "io-threads": str(workers)})
        stack.enter_context(together)
        separate = [stack.enter_context(Server("brisk", row.settings, ["taskset", "-c", str(core)]))
                    for core in CORES[:workers]]
        scripts = {server: start_heavy(server, row) for server in [together, *separate]}
        pool = stack.enter_context(loads_beside(workers))

        def turn(servers: Sequence[Server]) -> float:
            loads = [pool.submit(server.load, scripts[server], plan.seconds,
                                 connections=HEAVY_CONNECTIONS) for server in servers]
            return sum(load.result().per_second for load in loads)

        alone = itertools.cycle(separate)
        rounds: list[Round] = [[turn([together] * workers), turn(separate), turn([next(alone)])]
                               for _ in range(plan.rounds)]
    return rounds


def catch_up(replica: Server, offset: float) -> float:
    """Wakes a frozen replica, and returns the seconds that it needs."""
    started = time.monotonic()
    replica.process.send_signal(signal.SIGCONT)
    while replica.figure("master_repl_offset") < offset:
        time.sleep(0.003)
    return time.monotonic() - started


def followed(commands: str, keys: int, pipeline: int, workers: int, plan: Plan) -> list[Round]:
    """Here the yardstick is the primary: its commands a CPU second, for each of its workers. That
    is what it would write if its load had cores of its own."""
    settings = {"io-threads": str(workers), "client-output-buffer-limit": "replica 0 0 0"}
    with Server("brisk", settings) as primary, Server("brisk", settings) as replica, \
            Server("brisk") as lone, loads_beside(1) as pool:
        primary.fill(commands, keys)
        script = primary.script(commands, keys, pipeline)
        for each in (replica, lone):
            each.follow(primary)

        def turn() -> Round:
            for each in (replica, lone):
                each.process.send_signal(signal.SIGSTOP)
            written = pool.submit(primary.load, script, 2 * plan.seconds).result()
            offset = primary.figure("master_repl_offset")
            several, one = (written.commands / catch_up(each, offset) for each in (replica, lone))
            return [several, workers * written.per_cpu_second, one]

        return [turn() for _ in range(plan.rounds)]


def measure(plan: Plan) -> Iterator[list[str]]:
    workers = max(plan.threads, 2)
    kinds: list[tuple[Callable[..., list[Round]], dict[str, tuple[object, ...]]]] = [
        (socketless, dict(SOCKETLESS)), (heavy, {name: (row,) for name, row in HEAVY.items()}),
        (followed, dict(FOLLOWED))]
    for run, rows in kinds:
        for name, arguments in rows.items():
            if not plan.wanted(row := f"workers/{name}"):
                continue
            progress(row)
            rounds = run(*arguments, workers, plan)
            yield [row, f"{median(ours / yardstick for ours, yardstick, _ in rounds):.0%}",
                   f"{median(ours / one for ours, _, one in rounds):.2f}x", str(workers),
                   *(f"{median(each) / 1000:,.1f}k" for each in zip(*rounds))]
