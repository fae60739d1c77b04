"""A node whose connections use up its file descriptors."""
import resource
import socket
from contextlib import ExitStack

from tests.support.cluster import start_node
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
