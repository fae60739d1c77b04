"""Starts and stops Brisk and its peers, on loopback, each in a folder of its own."""
import collections
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.resp import Client, Error
from tools import peers

ROOT = Path(__file__).resolve().parents[2]
BRISK = (ROOT / os.environ.get("BRISK_SERVER", "build/brisk-server")).resolve()
SANITIZED = BRISK.parent.name in ("asan", "tsan")
SANITIZER_REPORTS = ("Sanitizer", "runtime error:")


def skip(reason):
    """In CI nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def peer_program(peer, name="server"):
    try:
        return peers.program(peer, name)
    except peers.PeerUnavailable as reason:
        skip(str(reason))


def build_preload(name, folder):
    """Compiles support/NAME.c into a library for LD_PRELOAD."""
    library = folder / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / f"tests/support/{name}.c"],
                   check=True)
    return library


# A port is free until its server starts, and a cluster's node needs two by then.
RECENT_PORTS = collections.deque(maxlen=32)


def free_port():
    """From below the range that outgoing connections draw on, and apart for each test process."""
    first, last = map(int, os.environ.get("BRISK_PORTS", "12000-31999").split("-"))
    share = (last + 1 - first) // 8
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 8
    while True:
        port = first + share * worker + random.SystemRandom().randrange(share)
        if port in RECENT_PORTS:
            continue
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                RECENT_PORTS.append(port)
                return port
            except OSError:
                continue


def wait_until(condition, timeout=20):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.005)
    return value


def options(settings):
    """{"io_threads": 4} becomes ["--io-threads", "4"]. None leaves a setting out."""
    return [word for name, value in settings.items() if value is not None
            for word in ("--" + name.replace("_", "-"), str(value))]


class Server:
    """`start` may be called again after `stop` or `kill`: the port and folder stay."""

    def __init__(self, program, folder, settings, config_file=None, launcher=()):
        self.program, self.folder, self.launcher = program, Path(folder), list(launcher)
        self.config_file = config_file
        self.settings = {"port": free_port(), "bind": "127.0.0.1", **settings}
        self.port = self.settings["port"]
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None
        self.expected_status = 0
        self.clients = []
        self.environment = {}

    def log(self):
        return (self.folder / "server.log").read_text(errors="replace")

    def launch(self):
        """Starts the process without waiting for it."""
        self.check_exit()
        self.expected_status = 0
        file = [self.config_file] if self.config_file else []
        with open(self.folder / "server.log", "ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, self.program, *file, *options(self.settings)], cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**os.environ, **self.environment})
        return self

    def start(self):
        marker = "Ready to accept connections"
        earlier = self.log().count(marker) if self.process else 0
        self.launch()
        wait_until(lambda: self.log().count(marker) > earlier or self.process.poll() is not None)
        if self.process.poll() is not None and "io_uring needs" in self.log():
            self.ends_with(1)
            skip("io_uring is not available here")
        assert self.process.poll() is None, self.log()
        return self

    def connect(self, protocol=2, track=True):
        client = Client(("127.0.0.1", self.port))
        if track:
            self.clients.append(client)
        if protocol == 3:
            assert not isinstance(client("HELLO", 3), Error)
        return client

    def check_exit(self):
        """Brisk may end other than cleanly only where the test has said so."""
        if self.process and self.program.name == BRISK.name:
            assert self.process.poll() in (None, self.expected_status), self.log()[-6000:]

    def ends_with(self, status):
        self.expected_status = status
        assert self.process.wait(30) == status, self.log()[-6000:]

    def refuses_to_start(self):
        """Returns the log."""
        self.launch().ends_with(1)
        return self.log()

    def kill(self):
        if self.process.poll() is None:
            self.expected_status = -signal.SIGKILL
            self.process.kill()
        self.process.wait()

    def stop(self):
        """Stops it with SIGTERM, and expects a clean exit."""
        if self.process.poll() is None:
            self.process.terminate()
        try:
            assert self.process.wait(30) == 0, self.log()[-6000:]
        finally:
            self.kill()

    def finish(self):
        """After a test: it must not have crashed, nor a sanitizer have complained."""
        try:
            if self.process and self.program.name != BRISK.name:
                self.kill()
            elif self.process and self.process.poll() is None:
                self.stop()
        finally:
            for client in self.clients:
                client.close()
        if self.process:
            log = self.log()
            self.check_exit()
            assert not any(report in log for report in SANITIZER_REPORTS), log[-9000:]
