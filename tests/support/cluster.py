"""Starts nodes of Brisk, Valkey or Redis, and makes a cluster of them."""
from dataclasses import dataclass

from tests.support.replication import AT_ONCE, caught_up
from tests.support.servers import BRISK, free_port, peer_program, wait_until

SLOTS = 16384
# No stall of the machine passes for a failure. Brisk and Valkey still spread news quickly.
PATIENT = {"cluster_node_timeout": 60000}
TALKATIVE = {"cluster_ping_interval": 100}


@dataclass
class Line:
    """Of CLUSTER NODES."""
    address: str
    flags: set
    primary: str
    epoch: int
    connected: bool
    slots: list


def view(client):
    """The lines by id."""
    rows = (line.split() for line in client("CLUSTER", "NODES").decode().splitlines())
    return {id_: Line(address, set(flags.split(",")), primary, int(epoch), link == "connected", own)
            for id_, address, flags, primary, _, _, epoch, link, *own in rows}


def cluster_info(client):
    fields = (line.split(":") for line in client("CLUSTER", "INFO").decode().splitlines())
    return {name: int(value) if value.isdigit() else value for name, value in fields}


class Node:
    """Calling it sends a command. `start` may be called again after the server has ended."""

    def __init__(self, server):
        self.server, self.port = server, server.port
        self.bus_port = server.settings["cluster_port"]

    def start(self):
        self.client = self.server.start().connect()
        self.id = self("CLUSTER", "MYID").decode()
        return self

    def __call__(self, *arguments):
        return self.client(*arguments)

    def role(self):
        return self("ROLE")[0].decode()

    def meet(self, other, ip="127.0.0.1"):
        assert self("CLUSTER", "MEET", ip, other.port, other.bus_port) == "OK"

    def follow(self, primary):
        wait_until(lambda: "master" in getattr(view(self).get(primary.id), "flags", ()))
        assert self("CLUSTER", "REPLICATE", primary.id) == "OK"


def new_node(new_server, kind="brisk", **settings):
    """`new_server` is the fixture. The node is not yet started."""
    port = free_port()
    bus_port = wait_until(lambda: (other := free_port()) != port and other)
    own = {"io_threads": 2} if kind == "brisk" else {}
    return Node(new_server(BRISK if kind == "brisk" else peer_program(kind), **{
        "cluster_enabled": "yes", "port": port, "cluster_port": bus_port, "hz": 100,
        **AT_ONCE, **PATIENT, **TALKATIVE, **own, **settings}))


def start_node(new_server, kind="brisk", **settings):
    return new_node(new_server, kind, **settings).start()


def layout(node):
    """What all nodes should come to agree on."""
    return {id_: (line.flags - {"myself"}, line.primary, line.epoch,
                  [slots for slots in line.slots if not slots.startswith("[")])
            for id_, line in view(node).items()}


def agree(nodes, timeout=30):
    """Waits until they all serve, know each other and tell one story, which it returns."""
    def story():
        first, *rest = map(layout, nodes)
        epochs = [epoch for flags, _, epoch, _ in map(first.get, first.keys() & ids)
                  if "master" in flags]
        return (ids <= first.keys() and all(other == first for other in rest)
                and len(set(epochs)) == len(epochs)
                and not any(first[id_][0] & {"fail", "fail?"} for id_ in ids)
                and all(view(node)[id_].connected for node in nodes for id_ in ids)
                and all(cluster_info(node)["cluster_state"] == "ok" for node in nodes) and first)
    ids = {node.id for node in nodes}
    return wait_until(story, timeout)


def form(primaries, replicas=(), ip="127.0.0.1"):
    """The primaries get equal ranges of slots, in order. Replica i follows primary i, in turn."""
    nodes = [*primaries, *replicas]
    for i, node in enumerate(primaries):
        first, end = (SLOTS * n // len(primaries) for n in (i, i + 1))
        assert node("CLUSTER", "ADDSLOTSRANGE", first, end - 1) == "OK"
    for i, node in enumerate(nodes):
        assert node("CLUSTER", "SET-CONFIG-EPOCH", i + 1) == "OK"
    for node in nodes[1:]:
        node.meet(nodes[0], ip)
    pairs = [(primaries[i % len(primaries)], replica) for i, replica in enumerate(replicas)]
    for primary, replica in pairs:
        replica.follow(primary)
    for primary, replica in pairs:
        caught_up(primary.server, replica.server)
    agree(nodes)
    return nodes


def start_cluster(new_server, primaries=("brisk",) * 3, replicas=(), **settings):
    """Takes the kinds of the nodes, and returns the nodes, primaries first."""
    return form(*([start_node(new_server, kind, **settings) for kind in kinds]
                  for kinds in (primaries, replicas)))


def key_in(node, first, last=None):
    """A key of a slot in that range."""
    return next(key for key in map("key{}".format, range(10**6))
                if first <= node("CLUSTER", "KEYSLOT", key) <= (first if last is None else last))


def configure(node, **settings):
    """Now, and for its next start."""
    node.server.settings.update(settings)
    for name, value in settings.items():
        assert node("CONFIG", "SET", name.replace("_", "-"), value) == "OK"


def hurry(nodes):
    """Failures are found quickly. A stall may pass for one, so no replica acts until it is let."""
    for node in nodes:
        configure(node, cluster_replica_no_failover="yes", cluster_replica_validity_factor=0)
    for node in nodes:
        configure(node, cluster_node_timeout=1000)


def is_following(replica, primary):
    state = replica.client.info("replication")
    port = primary.server.settings.get("cluster_announce_port", primary.port)
    return (state.get("master_link_status"), state.get("master_port")) == ("up", port)
