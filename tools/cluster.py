"""Runs three primaries and three replicas on loopback until Ctrl-C, and then deletes their data.
Any other option, such as --maxmemory 100mb, goes to every node."""
import argparse
import contextlib
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

SLOTS = 16384
SHARDS = 3
HOST = "127.0.0.1"
PATIENCE_SECONDS = 60


class ClusterError(Exception):
    pass


class Ports(NamedTuple):
    client: int
    bus: int


def ask(port: int, *words: object) -> str:
    """For plain words, and a reply that is no array. An error comes back with its "-"."""
    with socket.create_connection((HOST, port), PATIENCE_SECONDS) as link:
        link.sendall(" ".join(map(str, words)).encode() + b"\r\n")
        with link.makefile("rb") as file:
            line = file.readline().strip()
            return (file.read(int(line[1:])) if line[:1] == b"$" else line.lstrip(b"+:")).decode()


def order(port: int, *words: object) -> None:
    if (reply := ask(port, *words)) != "OK":
        raise ClusterError(f"The node on port {port} answered {words[0]} with {reply}")


def wait_for(what: str, condition: Callable[[], bool], interval: float = 0.02) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ClusterError(f"Gave up waiting for {what}")
        time.sleep(interval)


def is_whole(nodes: Sequence[Ports]) -> bool:
    """Do all serve, and see every shard with a synced replica and nobody suspected?"""
    def is_content(port: int) -> bool:
        view = ask(port, "CLUSTER NODES")
        return (view.count(" connected") == len(nodes) and view.count("slave") == SHARDS
                and not re.search(r"\bfail\b", view)
                and "cluster_state:ok" in ask(port, "CLUSTER INFO")
                and "master_link_status:down" not in ask(port, "INFO replication"))
    return all(is_content(node.client) for node in nodes)


def form(nodes: Sequence[Ports]) -> None:
    """Takes empty nodes: the primaries, and then a replica for each."""
    for index, node in enumerate(nodes):
        order(node.client, "CLUSTER SET-CONFIG-EPOCH", index + 1)
        if index < SHARDS:
            order(node.client, "CLUSTER ADDSLOTSRANGE", SLOTS * index // SHARDS,
                  SLOTS * (index + 1) // SHARDS - 1)
    for index, node in enumerate(nodes):
        for other in nodes[:index]:
            order(node.client, "CLUSTER MEET", HOST, *other)
    for primary, replica in zip(nodes, nodes[SHARDS:]):
        name = ask(primary.client, "CLUSTER MYID")
        wait_for("the nodes to meet", lambda: name in ask(replica.client, "CLUSTER NODES"))
        order(replica.client, "CLUSTER REPLICATE", name)
    wait_for("the nodes to agree", lambda: is_whole(nodes))


@contextlib.contextmanager
def running(program: Path, ports: Ports, folder: Path, options: Sequence[str]) -> Iterator[None]:
    folder.mkdir()
    log = folder / "server.log"
    command = [str(program), "--cluster-enabled", "yes", "--bind", HOST, "--port",
               str(ports.client), "--cluster-port", str(ports.bus), "--save", "", "--io-threads",
               "1", "--repl-diskless-sync-delay", "0", *options]
    with open(log, "wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)

    def is_ready() -> bool:
        if process.poll() is not None:
            raise ClusterError(f"The node on port {ports.client} did not start:\n{log.read_text()}")
        return "Ready to accept connections" in log.read_text()

    try:
        wait_for(f"the node on port {ports.client}", is_ready)
        yield
    finally:
        process.kill()  # its data is about to be deleted
        process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(prog="make cluster ARGS=", description=__doc__,
                                     allow_abbrev=False)
    parser.add_argument("--server", type=Path, default=Path("build/brisk-server"))
    parser.add_argument("--port", type=int, default=7000, help="the first of six for clients")
    parser.add_argument("--cluster-port", type=int,
                        help="the first of six for the bus; by default 10000 higher")
    arguments, options = parser.parse_known_args()
    first_bus_port = arguments.cluster_port or arguments.port + 10000
    nodes = [Ports(arguments.port + i, first_bus_port + i) for i in range(2 * SHARDS)]
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit())
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="brisk-cluster-")))
        for node in nodes:
            stack.enter_context(
                running(arguments.server.resolve(), node, root / str(node.client), options))
        form(nodes)
        for primary, replica in zip(nodes, nodes[SHARDS:]):
            print(f"primary {HOST}:{primary.client}, replica {HOST}:{replica.client}")
        print(f"Logs and data are in {root}. Ctrl-C stops the nodes and deletes it.\n"
              f"The cluster is ready: valkey-cli -c -p {arguments.port}", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        main()
    except (ClusterError, OSError) as reason:
        sys.exit(str(reason))
