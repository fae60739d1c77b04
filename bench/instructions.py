"""User-space instructions per command, by callgrind, and how well sampled timing matches always-on.

The counts do not depend on the machine's load, so CI guards them.
"""
import contextlib
import re
import subprocess
from statistics import median
from typing import Iterator, Optional

from bench.render import Workload, settings_of, workloads
from bench.servers import CONNECTIONS, Server
from bench.throughput import Plan, progress

HEADER = ["row", "figure"]
KEYS = 2000
COMMANDS = 200_000
GET, SET = "GET key:{key}", "SET key:{key} {x:16}"
MOST_A_GET = 450
MOST_TO_PLAIN = 1.2
GUARDED = ("lru", "lfu", "restricted", "replica", "production", "cluster")


class Counted(Server):
    def __init__(self, settings: dict[str, str]) -> None:
        super().__init__("brisk-epoll", {**settings, "hz": "1"}, [
            "valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=counts"])

    def tell_callgrind(self, order: str) -> None:
        subprocess.run(["vgdb", f"--pid={self.process.pid}", order], check=True,
                       capture_output=True)

    def per_command(self, command: str, pipeline: int = 10, commands: int = COMMANDS,
                    primary: Optional[Server] = None) -> float:
        """With a primary, the commands reach this server in its stream, as many at a time as a
        round of all connections would bring."""
        target, connections = primary or self, 1 if primary else CONNECTIONS
        script = self.script(command, KEYS, pipeline)
        if primary:
            script = primary.script(f"({command};)*{pipeline * CONNECTIONS} WAIT 1 0", KEYS)
        target.load(script, commands=commands // 10, connections=connections)
        self.tell_callgrind("zero")
        done = target.load(script, commands=commands, connections=connections).commands
        self.tell_callgrind("dump")
        dump, = self.folder.glob("counts.*")
        count = int(re.findall(r"summary: (\d+)", dump.read_text())[0])
        dump.unlink()
        return count / done


def per_get_and_set(deployment: Workload) -> tuple[float, float]:
    with contextlib.ExitStack() as stack:
        server = Counted(settings_of(deployment))
        stack.enter_context(server)
        primary = stack.enter_context(Server("brisk")) if "follows" in deployment else None
        server.run(deployment.get("setup", "PING"))
        (primary or server).fill(SET, KEYS)
        if primary:
            server.follow(primary)
        counts = server.per_command(GET), server.per_command(SET, primary=primary)
    return counts


def measure_deployments() -> Iterator[list[str]]:
    plain = per_get_and_set({})
    yield ["instructions/deployed/plain", f"GET {plain[0]:.0f}, SET {plain[1]:.0f}"]
    faults = [f"A GET may take at most {MOST_A_GET} instructions."] * (plain[0] > MOST_A_GET)
    for name in GUARDED:
        progress(row := f"instructions/deployed/{name}")
        counts = per_get_and_set(workloads("deployments.ini")[name])
        ratios = [count / base for count, base in zip(counts, plain)]
        yield [row, f"GET {counts[0]:.0f} ({ratios[0]:.2f}x), "
                    f"SET {counts[1]:.0f} ({ratios[1]:.2f}x)"]
        if max(ratios) > MOST_TO_PLAIN:
            faults.append(f"The {name} set-up may take at most {MOST_TO_PLAIN}x the plain count.")
    if faults:
        raise SystemExit("\n".join(faults))


def per_get(size: int, pipeline: int, commands: int, threshold: int) -> float:
    server = Counted({"commandlog-reply-larger-than": str(threshold)})
    with server:
        server.fill(f"SET key:{{key}} {{x:{size}}}", KEYS)
        return server.per_command(GET, pipeline, commands)


def sampled_to_timed(plan: Plan, commands: str) -> float:
    with Server("brisk") as server:
        server.fill("SET key:{key} {x:16}", 1_000_000)
        script = server.script(commands, 1_000_000, 10)

        def per_call(threshold: int) -> float:
            server.run(f"CONFIG SET slowlog-log-slower-than {threshold}; CONFIG RESETSTAT")
            calls = server.load(script, plan.seconds).commands
            return server.figure(f"cmdstat_{commands.split()[0].lower()}:calls=\\d+,usec") / calls

        return median(per_call(10000) / per_call(999) for _ in range(plan.rounds))


def measure(plan: Plan) -> Iterator[list[str]]:
    if plan.wanted("instructions/deployed"):
        yield from measure_deployments()
    for name, case in {"get-16/p10": (16, 10, COMMANDS), "get-64k/p1": (65536, 1, 20_000)}.items():
        if plan.wanted(row := f"instructions/{name}"):
            progress(row)
            on, off = per_get(*case, 1048576), per_get(*case, -1)
            yield [row, f"{on:.0f} with the large-reply log on, {off:.0f} with it off"]
    for commands in ("GET key:{key}", "SET key:{key} {x:16} EX 100"):
        if plan.wanted(row := f"sampling/{commands.split()[0].lower()}"):
            progress(row)
            yield [row, f"sampled time is {sampled_to_timed(plan, commands):.2f}x always-timed"]
