"""User-space instructions per GET, by callgrind, and how well sampled timing matches always-on."""
import re
from statistics import median
from typing import Iterator

from bench.servers import Server
from bench.throughput import Plan, progress

HEADER = ["row", "figure"]
CASES = {"get-16/p10": (16, 10, 100_000), "get-64k/p1": (65536, 1, 10_000)}
KEYS = 2000
MOST_A_GET = 450


def count_instructions(size: int, pipeline: int, commands: int, threshold: int) -> int:
    launcher = ["valgrind", "--quiet", "--tool=callgrind", "--callgrind-out-file=counts"]
    settings = {"commandlog-reply-larger-than": str(threshold), "hz": "1"}
    with Server("brisk-epoll", settings, launcher) as server:
        server.fill(f"SET key:{{key}} {{x:{size}}}", KEYS)
        server.load(server.script("GET key:{key}", KEYS, pipeline), commands=commands)
        server.process.terminate()
        server.process.wait()
        return int(re.findall(r"summary: (\d+)", (server.folder / "counts").read_text())[0])


def per_get(size: int, pipeline: int, commands: int, threshold: int) -> float:
    """The difference of two runs leaves out the start and the fill."""
    short, long = (count_instructions(size, pipeline, n * commands, threshold) for n in (1, 3))
    return (long - short) / (2 * commands)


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
    for name, case in CASES.items():
        if plan.wanted(row := f"instructions/{name}"):
            progress(row)
            on, off = per_get(*case, 1048576), per_get(*case, -1)
            yield [row, f"{on:.0f} with the large-reply log on, {off:.0f} with it off"]
            if name == "get-16/p10" and on > MOST_A_GET:
                raise SystemExit(f"A GET may take at most {MOST_A_GET} instructions.")
    for commands in ("GET key:{key}", "SET key:{key} {x:16} EX 100"):
        if plan.wanted(row := f"sampling/{commands.split()[0].lower()}"):
            progress(row)
            yield [row, f"sampled time is {sampled_to_timed(plan, commands):.2f}x always-timed"]
