"""Servers under pressure: a bystander's longest wait beside each load, and what came of it."""
import contextlib
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Callable, Iterator

from bench.render import SEQUENCE, render, write_script
from bench.servers import PEERS, Server
from bench.throughput import Plan, progress

HEADER = ["row", "measure", "Brisk", "Valkey", "Redis"]
SECONDS = 3
PINGS_A_SECOND = 1000
SLOW_READ = "DEBUG SLEEP 0.001"  # the same cost on every server
LRU = {"maxmemory-policy": "allkeys-lru"}

# A load prepares its server, yields, presses for about SECONDS, and yields what came of it.
Steps = Iterator[str]


@dataclass
class Load:
    steps: Callable[[Server], Steps]
    outcome: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    tls: bool = False


def in_database(server: Server, db: int, command: str, keys: int, name: str = "fill") -> None:
    batches = render(f"SELECT {db}; {command}", keys, 40, SEQUENCE)
    server.load(write_script(server.folder / name, batches), commands=2 * keys, connections=1)


def keys_in(server: Server, db: int) -> int:
    return int(server.figure(f"db{db}:keys"))


def idle(server: Server) -> Steps:
    yield ""
    yield ""


def greedy_pipeline(server: Server) -> Steps:
    yield ""
    server.attach("(DEBUG SLEEP 0.0001;)*30000")
    yield ""


def slices_of_a_large_value(server: Server) -> Steps:
    server.run("SETRANGE large 20000000 x")
    yield ""
    server.run("(GETRANGE large -16384 -1; APPEND large y;)*60")
    peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())
    yield f"{int(peak[0]) / 1024:.0f} MiB"


def frozen_replica(server: Server) -> Steps:
    server.fill("SET key:{key} {x:1000}", 40_000)
    server.attach("SYNC")
    while b"state=online" not in server.run("INFO replication"):
        time.sleep(0.02)
    server.helpers[-1].send_signal(signal.SIGSTOP)
    yield ""
    server.load(server.script("SET one {x:10000}", 1, 10), SECONDS, connections=2, rate=10_000)
    yield f"{server.figure('evicted_keys'):,.0f}"


def eviction_across_databases(server: Server) -> Steps:
    hot = range(1, 5)
    in_database(server, 0, "SET key:{key} {x:100}", 200_000)
    time.sleep(3)
    for db in hot:
        in_database(server, db, "SET key:{key} {x:100}", 10_000)
    server.run(f"CONFIG SET maxmemory {server.figure('used_memory') + 1_000_000:.0f}")
    yield ""
    in_database(server, 5, "SET key:{key} {x:100}", 60_000)
    yield f"{sum(10_000 - keys_in(server, db) for db in hot):,}"


def expiry_across_databases(server: Server) -> Steps:
    # Each part's deadlines are spread over 1,000 seconds, and those of the first are falling due.
    epoch = int(time.time()) // 1000
    for part in range(4):
        server.fill(f"SET key{part}:{{key}} {{x:16}} PXAT {epoch + part}{{r:1000000}}", 750_000)
    yield ""
    script = server.script("SELECT 1; SET key:{key} {x:16} PX 100", 99_999_999, 2)
    server.load(script, SECONDS, connections=2, rate=10_000)
    yield f"{keys_in(server, 1):,}"


def expiring_fields(server: Server) -> Steps:
    yield ""
    script = server.script("HSETEX hash PX 50 FIELDS 1 field:{key} x", 99_999_999, 10)
    server.load(script, SECONDS, connections=4)
    yield f"{int(server.run('HLEN hash')[1:]):,}"


def many_databases(server: Server) -> Steps:
    server.run("".join(f"SELECT {db}; (SET key{{i:2}} x EX 3600;)*20" for db in range(1024)))
    time.sleep(1)
    before = server.cpu_seconds()
    time.sleep(SECONDS)
    share = (server.cpu_seconds() - before) / SECONDS
    yield ""
    turn = server.load(server.script("INFO"), SECONDS, connections=1, rate=20)
    yield f"{share:.1%}, {turn.p50 / 1e6:.1f} ms"


def compaction(server: Server) -> Steps:
    fields = render("HSET key:{key} (field{r:100000000} {x:100})*10", 6500, 10)
    server.load(write_script(server.folder / "fill", fields), commands=200_000, connections=4)
    yield ""
    script = server.script("SET string:{key} {x:1000}", 1_000_000, 10)
    try:
        server.load(script, SECONDS, connections=2)
    except subprocess.CalledProcessError:
        if not server.figure("errorstat_OOM:count"):
            raise
        yield "refused a write"
    yield f"{server.resident_bytes() / 2**20:.0f} MiB"


def replication_beside_readers(primary: Server, replica: Server, read: Server) -> Steps:
    readers = write_script(read.folder / "readers", render(SLOW_READ))
    writes = write_script(primary.folder / "writes", render("SET key:{key} {x:1000}", 1000, 50))
    yield ""
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(read.load, readers, SECONDS, connections=16)
        primary.load(writes, SECONDS, connections=16, rate=15_000)
        behind = primary.figure("master_repl_offset") - replica.figure("master_repl_offset")
        reading.result()
    yield "dropped" if primary.figure("sync_full") > 1 else f"{max(behind, 0) / 1e6:.1f} MB"


def busy_replica(server: Server) -> Steps:
    with Server(server.name) as primary:
        server.follow(primary)
        yield from replication_beside_readers(primary, server, read=server)


def busy_primary(server: Server) -> Steps:
    settings = {"tls-replication": "yes", "tls-ca-cert-file": str(server.folder / "certificate")}
    with Server(server.name, settings, tls=True) as replica:
        replica.follow(server)
        yield from replication_beside_readers(server, replica, read=server)


LOADS = {
    "idle": Load(idle),
    "pipeline": Load(greedy_pipeline),
    "slices": Load(slices_of_a_large_value, "peak resident memory"),
    "frozen-replica": Load(frozen_replica, "keys evicted", {
        **LRU, "maxmemory": "100mb", "client-output-buffer-limit": "replica 128mb 0 0"}),
    "eviction": Load(eviction_across_databases, "hot keys evicted", LRU),
    "expiry": Load(expiry_across_databases, "short-lived keys held; 500 are live"),
    "fields": Load(expiring_fields, "fields held"),
    "databases": Load(many_databases, "of a core when idle, and INFO", {"databases": "1024"}),
    "compaction": Load(compaction, "resident memory", {**LRU, "maxmemory": "300mb"}),
    "busy-replica": Load(busy_replica, "the replica is behind by"),
    "busy-primary": Load(busy_primary, "its TLS replica is behind by", tls=True),
}


def press(name: str, load: Load) -> tuple[int, str]:
    """Returns the bystander's longest wait in nanoseconds, and the outcome."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(
            Server(name, {"enable-debug-command": "yes", **load.settings}, tls=load.tls))
        steps = load.steps(server)
        next(steps)
        pings = write_script(server.folder / "pings", render("PING"))
        bystander = stack.enter_context(ThreadPoolExecutor()).submit(
            server.load, pings, SECONDS, connections=64, rate=PINGS_A_SECOND)
        time.sleep(0.05)
        outcome = next(steps)
        longest = bystander.result().longest
        next(steps, None)
    return longest, outcome


def measure(plan: Plan) -> Iterator[list[str]]:
    for name, load in LOADS.items():
        if not plan.wanted(row := f"pressure/{name}"):
            continue
        progress(row)
        rounds = [[press(server, load) for server in ("brisk", *PEERS)]
                  for _ in range(max(plan.rounds // 5, 1))]
        yield [row, "longest wait", *(f"{median(wait for wait, _ in results) / 1e6:.1f} ms"
                                      for results in zip(*rounds))]
        if load.outcome:
            yield [row, load.outcome, *(outcome for _, outcome in rounds[-1])]
