"""The servers under test, pinned to a core a thread, while the load runs on the last core."""
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Iterator, Mapping, Optional, Sequence

from bench.render import SEQUENCE, Batch, render, write_script
from tools import peers

BUILD = Path(__file__).resolve().parents[1] / "build"
PEERS = ("valkey", "redis")
CONNECTIONS = 50
UNLIMITED = 10**9
CORES = sorted(os.sched_getaffinity(0))
LOAD_CORE = CORES[-1]


@dataclass
class Turn:
    commands: int
    seconds: float
    cpu: float
    p50: int  # nanoseconds
    p99: int
    p999: int
    longest: int

    @property
    def per_cpu_second(self) -> float:
        return self.commands / self.cpu

    @property
    def per_second(self) -> float:
        return self.commands / self.seconds


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def read_reply(file: BinaryIO) -> bytes:
    line = file.readline()
    if line[:1] in (b"", b"-"):
        raise RuntimeError(f"the server answered {line!r}")
    if line[:1] == b"$" and int(line[1:]) >= 0:
        return line + file.read(int(line[1:]) + 2)
    if line[:1] == b"*":
        return line + b"".join(read_reply(file) for _ in range(int(line[1:])))
    return line


def command_line(name: str, port: int, settings: Mapping[str, str]) -> list[str]:
    """`name` is a peer's, or starts with "brisk"."""
    chosen = {"port": str(port), "bind": "127.0.0.1", "save": "", "io-threads": "1", **settings}
    if name == "redis":  # it has no large-reply log to turn off
        chosen.pop("commandlog-reply-larger-than", None)
    if name not in PEERS:
        chosen["io-backend"] = "epoll" if name == "brisk-epoll" else "io_uring"
    program = peers.program(name) if name in PEERS else BUILD / "brisk-server"
    return [str(program), *(word for pair in chosen.items() for word in ("--" + pair[0], pair[1]))]


class Server:
    def __init__(self, name: str, settings: Optional[Mapping[str, str]] = None,
                 launcher: Sequence[str] = (), null_arguments: Sequence[str] = (),
                 tls: bool = False) -> None:
        """With those arguments, it is the server that does nothing: see null_server.c."""
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix="brisk-bench-"))
        self.helpers: list[subprocess.Popen[bytes]] = []
        self.port = self.load_port = free_port()
        self.load_environment: dict[str, str] = {}
        self.cores = CORES[:int((settings or {}).get("io-threads", 1))]
        if tls:
            settings = {**(settings or {}), **self.offer_tls()}
        in_cluster = (settings or {}).get("cluster-enabled") == "yes"
        if in_cluster:
            settings = {"cluster-port": str(free_port()), **(settings or {})}
        self.command = [*launcher, *(
            [str(BUILD / "brisk-null-server"), str(self.port), *null_arguments] if null_arguments
            else command_line(name, self.port, settings or {}))]
        self.start()
        if in_cluster:
            self.take_every_slot()

    def take_every_slot(self) -> None:
        self.run("CLUSTER ADDSLOTSRANGE 0 16383")
        deadline = time.monotonic() + 120
        while b"cluster_state:ok" not in self.run("CLUSTER INFO"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.name}: the cluster never came up")
            time.sleep(0.05)

    def offer_tls(self) -> dict[str, str]:
        certificate, key = str(self.folder / "certificate"), str(self.folder / "key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=x",
                        "-keyout", key, "-out", certificate], check=True, capture_output=True)
        self.load_port = free_port()
        self.load_environment = {"CERTIFICATE": certificate, "KEY": key}
        return {"tls-port": str(self.load_port), "tls-cert-file": certificate, "tls-key-file": key,
                "tls-auth-clients": "no"}

    def start(self) -> None:
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, self.cores))
        while self.process.poll() is None:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except ConnectionRefusedError:
                time.sleep(0.005)
        raise RuntimeError(f"{self.name} did not start: {' '.join(self.command)}")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        for process in [*self.helpers, self.process]:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder)

    @contextlib.contextmanager
    def on_spare_core(self) -> Iterator[None]:
        """Lets it use the next core too, while nothing is measured, so that two fill at once."""
        os.sched_setaffinity(self.process.pid, {*self.cores, CORES[1]})
        yield
        for thread in os.listdir(f"/proc/{self.process.pid}/task"):  # new ones inherit the cores
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), self.cores)

    def ask(self, batch: Batch) -> bytes:
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(batch.request)
            with connection.makefile("rb") as file:
                return b"".join(read_reply(file) for _ in range(batch.commands))

    def run(self, commands: str) -> bytes:
        return self.ask(render(commands)[0])

    def figure(self, name: str) -> float:
        """From INFO; for a command's line, give "cmdstat_get:.*usec"."""
        found = re.search(rf"\n{name}[:=]([\d.]+)", self.run("INFO all").decode())
        return float(found[1]) if found else 0

    def cpu_seconds(self) -> float:
        return self.figure("used_cpu_user") + self.figure("used_cpu_sys")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")

    def load(self, script: Path, seconds: float = UNLIMITED, commands: int = UNLIMITED,
             first_key: int = 0, connections: int = CONNECTIONS, rate: float = 0) -> Turn:
        arguments = [BUILD / "brisk-load", "run", self.load_port, script, self.process.pid,
                     connections, seconds, commands, first_key, rate]
        output = subprocess.check_output(list(map(str, arguments)), env=self.load_environment)
        return Turn(**json.loads(output))

    def script(self, commands: str, keys: int = 1, pipeline: int = 0) -> Path:
        return write_script(self.folder / "script", render(commands, keys, pipeline))

    def fill(self, commands: str, end: int, first: int = 0, connections: int = 4) -> Turn:
        """Sends the command once for each key in [first, end)."""
        size = len(render(commands)[0].request)
        pipeline = next(n for n in (100, 10, 1) if n == 1 or (end % n == 0 and n * size < 30000))
        script = write_script(self.folder / "fill", render(commands, end, pipeline, SEQUENCE))
        return self.load(script, commands=end - first, first_key=first, connections=connections)

    def attach(self, commands: str) -> None:
        """Adds a connection that sends the commands and discards whatever comes."""
        script = write_script(self.folder / f"drain{len(self.helpers)}", render(commands))
        command = [BUILD / "brisk-load", "drain", self.port, script]
        self.helpers.append(subprocess.Popen(list(map(str, command))))

    def follow(self, primary: "Server") -> None:
        primary.run("CONFIG SET repl-diskless-sync-delay 0")
        self.run(f"REPLICAOF 127.0.0.1 {primary.load_port}")
        deadline = time.monotonic() + 120
        while b"master_link_status:up" not in self.run("INFO replication"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} did not sync with its primary")
            time.sleep(0.1)

    def await_figure(self, name: str, value: float) -> None:
        deadline = time.monotonic() + 120
        while self.figure(name) != value:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{self.name}: {name} never came to {value}")
            time.sleep(0.02)
