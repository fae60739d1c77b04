"""Saving, loading and syncing: how long they take, and what they cost in memory and to clients.

Brisk makes each set of data once, and every server starts from its dump."""
import contextlib
import math
import os
import random
import socket
import string
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Mapping

from bench.footprint import footprint, peak_during
from bench.render import SEQUENCE, render, write_script
from bench.servers import PEERS, Server, Turn, read_reply
from bench.throughput import Plan, progress

HEADER = ["row", "to the better peer", "Brisk", "Valkey", "Redis"]
NAMES = ("brisk", *PEERS)
MOST_TIMINGS = 3
ROUNDS_PER_TRIAL = 15  # of the rows that take long and vary little
IDLE_SECONDS = 3

MIXED = {
    "SET key:{key} value:{r:100000000}{r:100000000}": 3_000_000,
    "SET ttl:{key} {r:100000000} EX 36000": 500_000,
    "HSET hash:{key} (f{i:1} v{r:100000000})*5": 600_000,
    "RPUSH list:{key} (e{r:100000000})*5": 300_000,
    "SADD set:{key} (m{r:100000000})*5": 300_000,
    "ZADD zset:{key} (1{r:1000} m{r:100000000})*5": 300_000,
}
INCOMPRESSIBLE = "".join(random.Random(1).choices(string.ascii_letters, k=192))
OVERWRITE = "SET key:{key} {r:100000000}" + INCOMPRESSIBLE
OVERWRITTEN = {OVERWRITE: 2_000_000}
MANY_KEYS = {"SET key:{key} {r:100000000}{r:100000000}": 10_000_000}
ONE_SET = {"SADD set member:{key}": 10_000_000, "SET key:{key} {r:100000000}": 1000}

Figures = dict[str, float]


@contextlib.contextmanager
def dump_of(fills: Mapping[str, int]) -> Iterator[Path]:
    with Server("brisk") as maker:
        for commands, count in fills.items():
            maker.fill(commands, count)
        maker.run("SAVE")
        halt(maker)
        yield maker.folder / "dump.rdb"


def halt(server: Server) -> None:
    server.process.kill()
    server.process.wait()


def restart(server: Server) -> None:
    server.start()
    server.await_figure("loading", 0)


@contextlib.contextmanager
def loaded(name: str, dump: Path, settings: Mapping[str, str]) -> Iterator[Server]:
    with Server(name, settings) as server:
        halt(server)
        os.link(dump, server.folder / dump.name)
        restart(server)
        yield server


# Time.

def seconds_of(action: Callable[[], object]) -> float:
    started = time.monotonic()
    action()
    return time.monotonic() - started


def times(name: str, dump: Path, workers: int, suffix: str) -> Figures:
    with loaded(name, dump, {"io-threads": str(workers)}) as server:
        save = seconds_of(lambda: server.run("SAVE"))
        halt(server)
        load = seconds_of(lambda: restart(server))  # of its own dump
        if server.run("DBSIZE") != b":%d\r\n" % sum(MIXED.values()):
            raise RuntimeError(f"{name} did not load every key")
        return {"save" + suffix: save, "load" + suffix: load}


# Memory, and commands per second, while every key is being overwritten.

def is_snapshotting(server: Server) -> bool:
    state = server.run("INFO persistence replication")
    if b"status:err" in state:
        raise RuntimeError(f"{server.name} failed to save")
    return any(sign in state for sign in (b"bgsave_in_progress:1", b"rewrite_in_progress:1",
                                          b"state=wait_bgsave", b"state=send_bulk"))


def attach_replica(server: Server, *options: str) -> None:
    """It takes a snapshot as fast as that comes, and discards it."""
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        for request in ("REPLCONF capa eof", *options, "PSYNC ? -1"):
            link.sendall(request.encode() + b"\r\n")
            with link.makefile("rb", buffering=0) as answers:
                answer = next(line for line in answers if line.strip())
            if not answer.startswith(b"+"):
                raise RuntimeError(f"{server.name} answered {answer!r}")
        server.helpers.append(subprocess.Popen(["cat"], stdin=link.fileno(),
                                               stdout=subprocess.DEVNULL))


def overwrite_during(server: Server, begin: Callable[[], object]) -> tuple[int, float]:
    """The peak of memory, and the commands per second."""
    script = write_script(server.folder / "overwrite",
                          render(OVERWRITE, OVERWRITTEN[OVERWRITE], 10, SEQUENCE))
    turns: list[Turn] = []

    def overwrite() -> None:
        begin()
        sent = 0
        while not turns or is_snapshotting(server):
            turns.append(server.load(script, 0.2, first_key=sent))
            sent += turns[-1].commands

    peak = peak_during(server, overwrite)
    within = turns[:-1] or turns  # the last outlasts the snapshot
    return peak, sum(turn.commands for turn in within) / sum(turn.seconds for turn in within)


def peaks(name: str, dump: Path) -> Figures:
    settings = {"repl-diskless-sync-delay": "0", "client-output-buffer-limit": "replica 0 0 0"}
    with loaded(name, dump, settings) as server:
        server.fill(OVERWRITE, OVERWRITTEN[OVERWRITE])
        resting = footprint(server)
        figures: Figures = {}
        beginnings: dict[str, Callable[[], object]] = {
            "save": partial(server.run, "BGSAVE"),
            "rewrite": partial(server.run, "BGREWRITEAOF"),
            "sync": partial(attach_replica, server, "REPLCONF rdb-only 1"),
            "sync-and-stream": partial(attach_replica, server),
        }
        for row, begin in beginnings.items():
            peak, rate = overwrite_during(server, begin)
            figures[f"peak-in-{row}"] = peak / resting
            figures.setdefault("commands-in-save", rate)
            server.run("MEMORY PURGE")
        return figures


def replica_peaks(name: str, dump: Path) -> Figures:
    flushing = "flushdb" if name == "redis" else "flush-before-load"
    figures = {}
    with loaded(name, dump, {}) as primary:
        for row, way in (("replica-peak", "disabled"), ("replica-peak-flushing", flushing)):
            with loaded(name, dump, {"repl-diskless-load": way}) as replica:
                resting = footprint(replica)
                figures[row] = peak_during(replica, partial(replica.follow, primary)) / resting
                if replica.run("DBSIZE") != primary.run("DBSIZE"):
                    raise RuntimeError(f"{name} did not sync every key")
    return figures


# Waits.

def longest_wait(server: Server, first: bytes, commands: str, keys: int,
                 least_seconds: float) -> float:
    """In milliseconds, of one client that never pauses, until no save is running. It asks about
    that itself, so that no moment goes unwatched."""
    dice = random.Random(1)
    with (socket.create_connection(("127.0.0.1", server.port)) as connection,
          connection.makefile("rb") as replies):
        longest = 0.0

        def ask(request: bytes) -> bytes:
            nonlocal longest
            started = time.monotonic()
            connection.sendall(request + b"\r\n")
            reply = read_reply(replies)
            longest = max(longest, time.monotonic() - started)
            return reply

        until = time.monotonic() + least_seconds
        ask(first)
        while b"bgsave_in_progress:1" in ask(b"INFO persistence") or time.monotonic() < until:
            for command in commands.split(";") * 200:
                ask(command.format(dice.randrange(keys)).encode())
        return longest * 1000


def waits(name: str, dump: Path, row: str, commands: str, keys: int) -> Figures:
    with loaded(name, dump, {}) as server:
        idle = longest_wait(server, b"PING", commands, keys, IDLE_SECONDS)
        return {row: longest_wait(server, b"BGSAVE", commands, keys, 0), f"{row}-idle": idle}


# The table.

def cells(row: str, trials: list[list[float]]) -> list[str]:
    """A trial has a figure for each server."""
    figures = [median(each) for each in zip(*trials)]
    if row.startswith(("save", "load")):
        speed = median(min(theirs) / ours for ours, *theirs in trials)
        return [f"{speed:.2f}x as fast", *(f"{each:.2f} s" for each in figures)]
    better, form = ((max, "{:,.0f}/s") if row.startswith("commands") else
                    (min, "{:.1f} ms") if row.startswith("wait") else (min, "{:.2f}x resting"))
    return [f"{figures[0] / better(figures[1:]):.2f}x", *map(form.format, figures)]


def measure(plan: Plan) -> Iterator[list[str]]:
    timings, trials = min(plan.rounds, MOST_TIMINGS), math.ceil(plan.rounds / ROUNDS_PER_TRIAL)
    experiments: list[tuple[Mapping[str, int], int, dict[str, Callable[[str, Path], Figures]]]] = [
        (MIXED, timings, {
            "save load": partial(times, workers=1, suffix=""),
            "save-2-workers load-2-workers": partial(times, workers=2, suffix="-2-workers")}),
        (OVERWRITTEN, trials, {
            "peak-in-save peak-in-rewrite peak-in-sync peak-in-sync-and-stream commands-in-save":
                peaks,
            "replica-peak replica-peak-flushing": replica_peaks}),
        (MANY_KEYS, trials, {"wait-keys wait-keys-idle": partial(
            waits, row="wait-keys", commands="GET key:{:08};SET key:{:08} 0123456789abcdef",
            keys=min(MANY_KEYS.values()))}),
        (ONE_SET, trials, {"wait-set wait-set-idle": partial(
            waits, row="wait-set", commands="GET key:{:08}", keys=min(ONE_SET.values()))}),
    ]
    for fills, repeats, by_rows in experiments:
        wanted = {rows: experiment for rows, experiment in by_rows.items()
                  if any(plan.wanted(f"persistence/{row}") for row in rows.split())}
        if not wanted:
            continue
        with dump_of(fills) as dump:
            for rows, experiment in wanted.items():
                progress(f"persistence: {rows}")
                results = [[experiment(name, dump) for name in NAMES] for _ in range(repeats)]
                for row in rows.split():
                    yield [f"persistence/{row}",
                           *cells(row, [[each[row] for each in trial] for trial in results])]
