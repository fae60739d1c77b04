"""Replication links that lag, share a worker with busy clients, or meet a full disk."""
import contextlib
import socket
import threading

import pytest

from tests.support.certificates import Certificates
from tests.support.faults import fault
from tests.support.replication import (AT_ONCE, FakePrimary, Frozen, caught_up, dump_of, follow,
                                       full_sync, info, syncs)
from tests.support.resp import Client, encode
from tests.support.servers import free_port, wait_until

MB = 1 << 20
VALUE = "x" * (MB // 8)
SLOW_CLIENTS = 2


def overwrite(client, megabytes):
    for _ in range(megabytes):
        assert client.pipeline([["SET", "k", VALUE]] * 8) == ["OK"] * 8


def start_pair(start, tls, folder, **settings):
    secure = {"tls_replication": "yes", **Certificates(folder).settings()} if tls else {}
    primary = start(**AT_ONCE, **secure, **settings, tls_port=free_port() if tls else None)
    replica = start(**secure, replicaof=f"127.0.0.1 {primary.settings['tls_port'] or primary.port}")
    caught_up(primary, replica)
    wait_until(lambda: primary.connect()("WAIT", 1, 10))
    return primary, replica


def limit_memory(client, room):
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru",
           "maxmemory", client.info()["used_memory"] + room)


@pytest.mark.parametrize("cause, tls", [("limit", False), ("promotion", True)])
def test_dropping_a_replica_evicts_nothing(cause, tls, start_brisk, tmp_path):
    primary, replica = start_pair(start_brisk, tls, tmp_path, repl_backlog_size="16kb")
    client = primary.connect()
    client("DEBUG", "POPULATE", 1000)
    limit_memory(client, 3 * MB)
    with Frozen(replica):
        overwrite(client, 24)
        if cause == "limit":
            client("CONFIG", "SET", "client-output-buffer-limit", "replica 24mb 0 0")
            wait_until(lambda: overwrite(client, 1) or not client.info()["connected_slaves"])
        else:
            # The write comes while the connection still holds all that it had yet to send.
            assert client.pipeline([["REPLICAOF", "127.0.0.1", primary.port],
                                    ["REPLICAOF", "NO", "ONE"], ["INCR", "a"]]) == ["OK", "OK", 1]
        wait_until(lambda: client.info()["mem_not_counted_for_evict"] < MB // 2)
        assert client.info()["evicted_keys"] == 0


def test_the_output_limit_is_at_least_the_backlog(start, tmp_path):
    primary, replica = start_pair(start, False, tmp_path)
    client = primary.connect()
    client("CONFIG", "SET", "client-output-buffer-limit", "replica 1mb 0 0",
           "repl-backlog-size", "30mb")
    with Frozen(replica):
        overwrite(client, 20)
        assert client("CLIENT", "KILL", "TYPE", "replica") == 1
    caught_up(primary, replica)
    assert syncs(primary) == (1, 1)


def test_what_a_replica_has_yet_to_apply_evicts_nothing(new_server):
    primary = new_server(**AT_ONCE).start()
    replica = new_server(replica_ignore_maxmemory="no").start()
    primary.connect()("DEBUG", "POPULATE", 1000)
    follow(replica, primary)
    client = replica.connect()
    client("CONFIG", "SET", "repl-backlog-size", "16kb")
    limit_memory(client, 3 * MB)
    primary.connect().pipeline([["MULTI"], *[["SET", "k", VALUE]] * 80, ["EXEC"]])
    caught_up(primary, replica)
    assert client.info()["evicted_keys"] == 0


def test_a_full_disk_pauses_the_link(start_faulty, new_server):
    primary, replica = new_server(**AT_ONCE).start(), start_faulty()
    follow(replica, primary)
    client = primary.connect()
    assert client.pipeline([["SET", "a", 1], ["WAITAOF", 0, 1, 0]])[1] == [0, 1]
    with fault(replica, "fail-write"):
        client("SET", "a", 2)
        wait_until(lambda: "Pausing the link" in replica.log())
        overwrite(client, 20)
        assert client("WAIT", 1, 50) == 0
        state = wait_until(lambda: info_unless_dropped(replica))
        assert state["slave_read_repl_offset"] < MB and "paused" in state["master_link_error"]
    caught_up(primary, replica)
    assert syncs(primary) == (1, 0) and "master_link_error" not in info(replica)


def info_unless_dropped(server):
    """A client that asks just as the file fails gets no answer."""
    with contextlib.suppress(EOFError, ConnectionResetError):
        return info(server)


def turns(client):
    """The slow ones: any other is a turn in which the link had the worker to itself."""
    calls = client.info("commandstats").get("cmdstat_debug", "calls=0").split(",")[0]
    return int(calls.removeprefix("calls=")) / SLOW_CLIENTS


@contextlib.contextmanager
def slow_turns(server):
    """Every turn has a slow command, since the next is there before the last is answered."""
    done = threading.Event()

    def ask(client):
        while not done.is_set():
            client("DEBUG", "SLEEP", 0.015)
    askers = [threading.Thread(target=ask, args=[server.connect()]) for _ in range(SLOW_CLIENTS)]
    for asker in askers:
        asker.start()
    try:
        yield
    finally:
        done.set()
        for asker in askers:
            asker.join()


def test_a_busy_replica_takes_more_than_a_buffer_a_turn(start_brisk):
    replica, primary = start_brisk(io_threads=1), FakePrimary()
    client = replica.connect()
    dump = dump_of(replica)
    client("REPLICAOF", "127.0.0.1", primary.port)
    link, _ = primary.answer(full_sync(dump))
    stream = encode("SET", "k", "x" * 16000) * 1000
    with slow_turns(replica), primary.listener, contextlib.closing(link):
        before = turns(client)
        link.socket.sendall(stream)
        wait_until(lambda: client.info()["slave_repl_offset"] == 100 + len(stream))
        assert turns(client) - before < len(stream) / (MB / 4)


def test_a_busy_primary_sends_a_tls_replica_more_than_a_buffer_a_turn(start_brisk, tmp_path):
    certificates = Certificates(tmp_path)
    primary = start_brisk(io_threads=1, tls_port=free_port(), **certificates.settings())
    client = primary.connect()
    link = Client(certificates.context().wrap_socket(
        socket.create_connection(("127.0.0.1", primary.settings["tls_port"]))))
    link.send("SYNC")
    link.file.read(int(wait_until(lambda: link.file.readline().strip())[1:]))
    with slow_turns(primary), contextlib.closing(link):
        before = turns(client)
        client("DEBUG", "POPULATE", 160, "key", len(VALUE))
        assert len(link.file.read(20 * MB)) == 20 * MB
        assert turns(client) - before < 20 * MB / (MB / 4)
