"""Proxies on loopback, by which a test can cut one node of a cluster off from the others."""
import contextlib
import socket
import threading

from tests.support.servers import free_port

SENDER = slice(40, 80)  # of a message on the bus


class Network:
    """While `isolated` is a node's id, whatever passes to or from that node vanishes."""

    def __init__(self):
        self.isolated = None
        self.sockets = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.sockets:
            hang_up(each)
            each.close()

    def attach(self, node):
        """Has a node that is not yet started announce proxies in place of its two ports."""
        node.bus_port = self.proxy(node, node.bus_port)
        node.server.settings.update(cluster_announce_bus_port=node.bus_port,
                                    cluster_announce_port=self.proxy(node, node.port))
        return node

    def proxy(self, node, port):
        listener = socket.create_server(("127.0.0.1", free_port()))
        self.sockets.append(listener)
        in_background(self.accept, listener, node, port)
        return listener.getsockname()[1]

    def accept(self, listener, node, port):
        while True:
            near = listener.accept()[0]
            far = socket.create_connection(("127.0.0.1", port))
            self.sockets += [near, far]
            ends = {node.id}
            in_background(self.carry, near, far, ends)
            in_background(self.carry, far, near, ends)

    def carry(self, source, target, ends):
        """A connection that has lost bytes breaks once the network has healed."""
        has_lost = False
        try:
            while data := source.recv(65536):
                if data.startswith(b"RCmb"):
                    ends.add(data[SENDER].decode())
                if self.isolated in ends:
                    has_lost = True
                elif has_lost:
                    break
                else:
                    target.sendall(data)
        finally:
            hang_up(source)
            hang_up(target)


def hang_up(link):
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


def in_background(work, *arguments):
    """Until one of its sockets fails."""
    def run():
        with contextlib.suppress(OSError):
            work(*arguments)
    threading.Thread(target=run, daemon=True).start()
