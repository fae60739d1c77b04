"""How long a slot takes no writes when its primary is killed, among three with a replica each."""
import contextlib
import random
import time
from statistics import median
from typing import Iterator

from bench.servers import PEERS, Server, free_port
from bench.throughput import Plan, progress
from tools import cluster

HEADER = ["row", "measure", "Brisk", "Valkey", "Redis", "to Valkey"]
ROW = "failover/kill"
NODE_TIMEOUT_MS = 1000
MOST_ROUNDS = 7
WRITE = "SET b 1"  # in slot 3300, which the first shard has


class Node(Server):
    def __init__(self, name: str) -> None:
        bus_port = free_port()
        super().__init__(name, {"cluster-enabled": "yes", "cluster-port": str(bus_port),
                                "cluster-node-timeout": str(NODE_TIMEOUT_MS),
                                "repl-diskless-sync-delay": "0"})
        self.ports = cluster.Ports(self.port, bus_port)

    def __enter__(self) -> "Node":
        return self

    def take_every_slot(self) -> None:
        """Its slots come when the cluster is formed."""

    def takes_writes(self) -> bool:
        return cluster.ask(self.port, WRITE) == "OK"


def seconds_to_fail_over(nodes: list[Node]) -> float:
    cluster.wait_for("a whole cluster", lambda: cluster.is_whole([node.ports for node in nodes]))
    primary, replica = nodes[0], nodes[cluster.SHARDS]
    if not primary.takes_writes():
        primary, replica = replica, primary
    primary.run(WRITE)
    time.sleep(random.uniform(0.1, 0.1 + NODE_TIMEOUT_MS / 2000))  # at any point between two pings
    primary.process.kill()
    killed_at = time.monotonic()
    cluster.wait_for("a failover", replica.takes_writes, interval=0.002)
    seconds = time.monotonic() - killed_at
    primary.process.wait()
    primary.start()
    return seconds


def measure(plan: Plan) -> Iterator[list[str]]:
    if not plan.wanted(ROW):
        return
    progress(ROW)
    with contextlib.ExitStack() as stack:
        clusters = [[stack.enter_context(Node(name)) for _ in range(2 * cluster.SHARDS)]
                    for name in ("brisk", *PEERS)]
        for nodes in clusters:
            cluster.form([node.ports for node in nodes])
        rounds = [[seconds_to_fail_over(nodes) for nodes in clusters]
                  for _ in range(min(plan.rounds, MOST_ROUNDS))]
    times = list(zip(*rounds))
    yield [ROW, f"from the kill to the next write, at a node timeout of {NODE_TIMEOUT_MS} ms",
           *(f"{median(each):.2f} s ({min(each):.2f} to {max(each):.2f})" for each in times),
           f"{median(times[0]) / median(times[1]):.2f}x"]
