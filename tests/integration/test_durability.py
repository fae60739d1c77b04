"""No acknowledged write is lost from the append-only file, by a kill or by a failing disk."""
import contextlib
import itertools
import random
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.append_only import (crash_and_restart, has_only_listed_files, parts,
                                       wait_for_rewrite)
from tests.support.faults import fault
from tests.support.servers import wait_until

WRITERS = 4


def syncs(server):
    """The size of the last part at each."""
    record = server.folder / "syncs"
    return [int(line) for line in record.read_text().split()] if record.exists() else []


def are_silent(*clients):
    return not select.select([client.socket for client in clients], [], [], 0.1)[0]


def ask_until_answered(server, *command):
    def ask():
        with contextlib.suppress(EOFError, ConnectionError):
            return server.connect()(*command)
    return wait_until(ask)


@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_kills_lose_no_acknowledged_write(start_brisk, policy):
    server = start_brisk(appendonly="yes", appendfsync=policy, hz=500)
    server.connect()("DEBUG", "POPULATE", 2000)
    acknowledged = [0] * WRITERS

    def write(number, client):
        with contextlib.suppress(EOFError, ConnectionError):
            for turn in itertools.count():
                if number == 0 and turn % 4 == 0:
                    client("BGREWRITEAOF")
                replies = client.pipeline([["MULTI"], ["INCR", f"count{number}"],
                                           ["RPUSH", f"list{number}", "x" * 99], ["EXEC"]])
                acknowledged[number] = replies[-1][0]

    for _ in range(4):
        goal = sum(acknowledged) + random.randrange(1, 300)
        with ThreadPoolExecutor(WRITERS) as pool:
            writers = [pool.submit(write, number, server.connect()) for number in range(WRITERS)]
            try:
                wait_until(lambda: sum(acknowledged) >= goal)
            finally:
                server.kill()
        for writer in writers:
            writer.result()
        client = server.start().connect()
        for number in range(WRITERS):
            count = int(client("GET", f"count{number}") or 0)
            assert count == client("LLEN", f"list{number}")
            assert count - acknowledged[number] in (0, 1)
            acknowledged[number] = count
        assert client("GET", "key:1999") == b"value:1999"


def test_a_kill_during_a_rewrite_leaves_no_litter(start_faulty):
    server = start_faulty()
    client = server.connect()
    with fault(server, "hold-snapshot"):
        client.pipeline([["INCR", "n"], ["BGREWRITEAOF"], ["INCR", "n"]])
        assert "already in progress" in client("BGREWRITEAOF")
        wait_until(lambda: not has_only_listed_files(server))
        client = crash_and_restart(server)
    assert client("GET", "n") == b"2"
    assert has_only_listed_files(server)


def test_a_rewrite_waits_for_a_save(start_faulty):
    server = start_faulty()
    client = server.connect()
    with fault(server, "hold-snapshot"):
        client("BGSAVE")
        assert client("BGREWRITEAOF").endswith("scheduled")
    wait_for_rewrite(client)
    assert client.info("persistence")["aof_rewrites"] == 1


def test_stopping_completes_a_file_that_has_no_base_yet(start_faulty):
    server = start_faulty(appendonly="no")
    with fault(server, "hold-snapshot"):
        server.connect().pipeline([["INCR", "n"], ["CONFIG", "SET", "appendonly", "yes"],
                                   ["INCR", "n"]])
        server.stop()
    server.settings["appendonly"] = "yes"
    assert server.start().connect()("GET", "n") == b"2"
    assert has_only_listed_files(server)


def test_under_always_nobody_hears_of_a_write_before_its_sync(start_faulty):
    server = start_faulty(appendfsync="always", notify_keyspace_events="EA")
    writer, reader, waiter, subscriber = (server.connect() for _ in range(4))
    tracker = server.connect(3)
    tracker("CLIENT", "TRACKING", "ON", "BCAST")
    subscriber("SUBSCRIBE", "__keyevent@0__:rpush")
    waiter.send("BLPOP", "list", 0)
    wait_until(lambda: writer.info("clients")["blocked_clients"])
    with fault(server, "hold-sync"):
        writer.send("RPUSH", "list", "a", "b")
        wait_until(lambda: parts(server)[-1].stat().st_size)
        reader.send("LLEN", "list")
        assert are_silent(writer, reader, waiter, subscriber, tracker)
    assert [writer.read(), reader.read(), waiter.read()] == [2, 1, [b"list", b"a"]]
    assert subscriber.read()[-1] == b"list" and tracker.read()[-1] == [b"list"]


def test_under_always_writers_share_syncs(start_faulty):
    server = start_faulty(appendfsync="always")
    clients = [server.connect() for _ in range(40)]
    assert all(client("PING") == "PONG" for client in clients)
    with fault(server, "hold-sync"):
        for number, client in enumerate(clients):
            client.send("SET", f"<{number}>", 1)
        assert are_silent(*clients)
    for number, client in enumerate(clients):
        assert client.read() == "OK"
        durable = syncs(server)[-1]
        assert b"<%d>" % number in parts(server)[-1].read_bytes()[:durable]
    assert len(syncs(server)) <= len(clients) // 4


def test_under_everysec_replies_do_not_wait_for_the_sync(start_faulty):
    server = start_faulty()
    client = server.connect()
    with fault(server, "hold-sync"):
        client("SET", "a", 1)
        wait_until(lambda: client.info("persistence")["aof_pending_bio_fsync"])
        assert client("SET", "b", 1) == "OK"
    wait_until(lambda: parts(server)[-1].stat().st_size in syncs(server))


def test_syncs_can_be_left_out_during_a_rewrite(start_faulty):
    server = start_faulty(appendfsync="always", no_appendfsync_on_rewrite="yes")
    client = server.connect()
    with fault(server, "hold-snapshot"):
        client("BGREWRITEAOF")
        assert client("SET", "a", 1) == "OK" and not syncs(server)
    wait_for_rewrite(client)
    assert syncs(server)


@pytest.mark.parametrize("name, policy, reason", [
    ("fail-write", "always", "No space left on device"),
    ("fail-write", "everysec", "No space left on device"),
    ("fail-sync", "always", "Input/output error"),
])
def test_a_failing_disk_refuses_writes_until_it_clears(start_faulty, name, policy, reason):
    server = start_faulty(appendfsync=policy)
    client = server.connect()
    assert client("INCR", "n") == 1
    with fault(server, name):
        client.send("INCR", "n")
        assert client.is_closed()
        assert ask_until_answered(server, "INCR", "n") == (
            f"MISCONF Errors writing to the AOF file: {reason}")
        assert ask_until_answered(server, "GET", "n") == b"2"
        assert b"aof_last_write_status:err" in ask_until_answered(server, "INFO")
    wait_until(lambda: ask_until_answered(server, "PING") == "PONG")
    assert server.connect()("INCR", "n") == 3
    assert crash_and_restart(server)("GET", "n") == b"3"
    assert "torn" not in server.log()


def test_a_failed_sync_is_mended_by_a_new_base(start_faulty):
    server = start_faulty()
    doubtful = parts(server)[-1]
    with fault(server, "hold-snapshot"), fault(server, "fail-sync"):
        assert server.connect()("INCR", "n") == 1
        wait_until(lambda: ask_until_answered(server, "PING").startswith("MISCONF"))
    wait_until(lambda: ask_until_answered(server, "PING") == "PONG")
    assert not doubtful.exists()
    assert crash_and_restart(server)("GET", "n") == b"1"


def test_a_rewrite_that_fails_leaves_the_file_working(new_server, variant):
    server = new_server(launcher=["prlimit", "--fsize=100000"], appendonly="yes",
                        rdbcompression="no", **variant).start()
    client = server.connect()
    client.pipeline([["SETRANGE", "large", 200000, "x"], ["BGREWRITEAOF"]])
    wait_until(lambda: client.info("persistence")["aof_last_bgrewrite_status"] == "err")
    assert client("APPEND", "large", "y") == 200002
    assert has_only_listed_files(server)
    assert crash_and_restart(server)("GETRANGE", "large", -2, -1) == b"xy"
