"""Joins servers into primaries and replicas."""
import signal
import socket

from tests.support.resp import Client
from tests.support.servers import free_port, wait_until

AT_ONCE = {"repl_diskless_sync_delay": 0}
SOME_ID = b"a" * 40


def info(server, *sections):
    client = server.connect()
    try:
        return client.info(*sections)
    finally:
        client.close()


def address(server):
    return f"127.0.0.1 {server.port}"


def caught_up(primary, *replicas):
    """Waits until each replica follows the primary's history, and has all of it."""
    watchers = [server.connect() for server in (primary, *replicas)]

    def agree():
        first, *rest = (watcher.info("replication") for watcher in watchers)
        assert not any("unable to" in other.get("master_link_error", "") for other in rest), rest
        return all(other.get("master_link_status") == "up"
                   and other["master_replid"] == first["master_replid"]
                   and other["slave_repl_offset"] == first["master_repl_offset"] for other in rest)
    wait_until(agree)


def follow(replica, primary):
    assert replica.connect()("REPLICAOF", "127.0.0.1", primary.port) == "OK"
    caught_up(primary, replica)


def syncs(server):
    """How many (full, partial) syncs it has served."""
    stats = info(server, "stats")
    return stats["sync_full"], stats["sync_partial_ok"]


class Frozen:
    """Stops a server's process for the length of a `with` block."""

    def __init__(self, server):
        self.process = server.process

    def __enter__(self):
        self.process.send_signal(signal.SIGSTOP)

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)


class FakePrimary:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.listener.settimeout(20)
        self.port = self.listener.getsockname()[1]

    def answer(self, words):
        """Takes a replica through the handshake, and returns the link and its PSYNC."""
        link = Client(self.listener.accept()[0])
        while (request := link.read())[0] != b"PSYNC":
            link.socket.sendall(b"+OK\r\n")
        link.socket.sendall(words)
        return link, request


def dump_of(server):
    server.connect()("SAVE")
    return (server.folder / "dump.rdb").read_bytes()


def full_sync(dump, length=None):
    return b"\n+FULLRESYNC %s 100\r\n\n$%d\r\n%s" % (SOME_ID, length or len(dump), dump)
