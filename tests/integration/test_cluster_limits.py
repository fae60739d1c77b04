"""A node under strain: short of file descriptors, or behind with an import."""
import resource
import socket
from contextlib import ExitStack

from tests.support.cluster import SLOTS, start_cluster, start_node
from tests.support.moving import tag_in
from tests.support.replication import caught_up
from tests.support.resp import encode
from tests.support.servers import wait_until

DESCRIPTORS = 100


def crowd(stack, port, count):
    return [stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30))
            for _ in range(count)]


def test_connections_leave_room_to_save_the_configuration(new_server):
    node = start_node(new_server)
    pid = node.server.process.pid
    former = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, former[1]))
    with ExitStack() as stack:
        assert crowd(stack, node.port, DESCRIPTORS)[-1].recv(100).startswith(b"-ERR max number")
        assert node("CLUSTER", "ADDSLOTS", 1) == "OK"
        assert crowd(stack, node.bus_port, DESCRIPTORS // 2)[-1].recv(100) == b""
        assert b"cluster_connections:0" not in node("INFO", "clients")
        assert node("CLUSTER", "ADDSLOTS", 2) == "OK"
    resource.prlimit(pid, resource.RLIMIT_NOFILE, former)
    assert "connected 1-2" in (node.server.folder / "nodes.conf").read_text()


def test_links_do_not_take_the_places_of_clients(new_server):
    node = start_node(new_server, maxclients=DESCRIPTORS,
                      launcher=["prlimit", f"--nofile={DESCRIPTORS}:{8 * DESCRIPTORS}"])
    with ExitStack() as stack:
        crowd(stack, node.bus_port, DESCRIPTORS)
        wait_until(lambda: b"cluster_connections:%d" % DESCRIPTORS in node("INFO", "clients"))
        last = crowd(stack, node.port, DESCRIPTORS - 1)[-1]
        last.sendall(b"PING\r\n")
        assert last.recv(100) == b"+PONG\r\n"


def test_an_import_that_backs_up_reaches_the_replicas(new_server):
    """A primary's stream would be applied in lanes, which pass nothing on by themselves."""
    target, source, replica = start_cluster(new_server, ("brisk",) * 2, ("brisk",))
    tags = [tag_in(slot) for slot in range(SLOTS - 8, SLOTS)]
    link = target.server.connect()
    assert link("CLUSTER", "SYNCSLOTS", "ESTABLISH", "SOURCE", source.id, "NAME", "a" * 40,
                "SLOTSRANGE", SLOTS - 8, SLOTS - 1) == "OK"
    writes = [("SADD", f"{tag}{n}", *range(20)) for n in range(1000) for tag in tags]
    link.socket.sendall(b"".join(encode(*write) for write in writes))

    def stored(node):
        return sum(node("CLUSTER", "COUNTKEYSINSLOT", slot) for slot in range(SLOTS - 8, SLOTS))
    wait_until(lambda: stored(target) == len(writes))
    caught_up(target.server, replica.server)
    assert stored(replica) == len(writes)
