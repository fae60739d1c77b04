"""Turns the commands of workloads.ini into the scripts that bench/script.h describes."""
import configparser
import hashlib
import math
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

Workload = dict[str, str]
RANDOM, SEQUENCE, SAME = range(3)
KEY_DIGITS = 8
LUA = ("for i=1,2 do redis.call('HSET',KEYS[i],'field',ARGV[1]) "
       "redis.call('EXPIRE',KEYS[i],3600) end return 1")


@dataclass
class Batch:
    commands: int = 0
    request: bytearray = field(default_factory=bytearray)
    fields: list[tuple[int, ...]] = field(default_factory=list)
    reply: bytes = b""


def workloads(file: str = "workloads.ini") -> dict[str, Workload]:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(Path(__file__).with_name(file))
    found: dict[str, Workload] = {}
    for name in parser.sections():
        found[name] = {**found.get(parser[name].get("like", ""), {}), "also": "", **parser[name]}
    return found


def deployed_workloads() -> dict[str, Workload]:
    plain = workloads()
    return {f"{name}-{base}": {**plain[base], **deployment, "deployment": name,
                               "pipelines": "1 10 100", "writes": ""}
            for name, deployment in workloads("deployments.ini").items()
            for base in ("get-16", "set-16", "hset-10x15")
            if not (deployment.get("follows") and plain[base].get("writes"))}


def settings_of(workload: Workload) -> dict[str, str]:
    return dict(pair.split("=") for pair in workload.get("settings", "").split())


def repeat(match: re.Match[str]) -> str:
    def numbered(number: int) -> str:
        def scatter(width: re.Match[str]) -> str:
            return str(int(hashlib.sha1(bytes(number)).hexdigest(), 16))[-int(width[1]):]

        text = re.sub(r"\{i:(\d+)\}", lambda width: str(number).zfill(int(width[1])), match[1])
        return re.sub(r"\{scatter:(\d+)\}", scatter, text)
    return " ".join(numbered(number) for number in range(int(match[2])))


def split_commands(text: str) -> list[list[str]]:
    lines = re.split(r"[;\n]", re.sub(r"\(([^()]*)\)\*(\d+)", repeat, text))
    return [line.split() for line in lines if line.strip()]


def parse_range(text: str) -> range:
    least, _, end = text.rpartition("-")
    return range(int(least or 0), int(end))


def add_word(batch: Batch, word: str, keys: int, key_kind: int) -> None:
    content = ""
    fields = []
    for part in re.split(r"(\{[^{}]*\})", word):
        name, _, size = part[1:-1].partition(":") if part.startswith("{") else ("", "", "")
        if name in ("key", "same", "r"):
            numbers = parse_range(size) if name == "r" else range(keys)
            width = len(str(numbers[-1])) if name == "r" else int(size or KEY_DIGITS)
            kind = {"key": key_kind, "same": SAME, "r": RANDOM}[name]
            fields.append((len(content), width, numbers[0], len(numbers), kind))
            content += str(numbers[0]).zfill(width)
        elif name == "x":
            content += "x" * int(size)
        else:
            content += {"": part, "script": LUA,
                        "sha": hashlib.sha1(LUA.encode()).hexdigest()}[name]
    batch.request += b"$%d\r\n" % len(content)
    batch.fields += [(len(batch.request) + at, *rest) for at, *rest in fields]
    batch.request += content.encode() + b"\r\n"


def render(text: str, keys: int = 1, pipeline: int = 0, key_kind: int = RANDOM) -> list[Batch]:
    """Enough batches of `pipeline` commands to go round the text a whole number of times."""
    commands = split_commands(text)
    pipeline = pipeline or len(commands)
    batches = [Batch() for _ in range(math.lcm(pipeline, len(commands)) // max(pipeline, 1))]
    for number in range(len(batches) * pipeline):
        batch, words = batches[number // pipeline], commands[number % len(commands)]
        batch.commands += 1
        batch.request += b"*%d\r\n" % len(words)
        for word in words:
            add_word(batch, word, keys, key_kind)
    return batches


def write_script(path: Path, batches: Sequence[Batch], exact: bool = False) -> Path:
    with open(path, "wb") as file:
        for batch in batches:
            file.write(struct.pack("<5Q", batch.commands, len(batch.request), len(batch.reply),
                                   exact, len(batch.fields)))
            file.write(b"".join(struct.pack("<5Q", *each) for each in batch.fields))
            file.write(batch.request + batch.reply)
    return path
