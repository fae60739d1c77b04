"""A snapshot that is taken while the server goes on: who waits for it, and who never does."""
import select
import socket
import threading
import time

import pytest

from tests.support.faults import fault
from tests.support.replication import AT_ONCE, caught_up, info
from tests.support.resp import encode
from tests.support.servers import wait_until

MIB = 2**20
KEYS, VALUE_BYTES = 3000, 10_000
LARGE = {
    "set": ["SADD", "large", "one more"],
    "list": ["RPUSH", "large", "one more"],
    "hash": ["HSET", "large", "one", "more"],
    "zset": ["ZADD", "large", 1, "one more"],
    "stream": ["XADD", "large", "*", "one", "more"],
    "string": ["APPEND", "large", "one more"],
}


@pytest.fixture
def start_plain(start_faulty):
    return lambda **settings: start_faulty(appendonly="no", rdbcompression="no", **settings)


def populate(client):
    assert client("DEBUG", "POPULATE", KEYS, "key", VALUE_BYTES) == "OK"


def make_large(client, kind):
    """About a megabyte, in one command."""
    command = LARGE[kind]
    members = [b"%01000d" % i for i in range(1000)]
    if kind == "string":
        client(*command[:-1], b"".join(members))
    elif kind in ("set", "list"):
        client(*command[:-1], *members)
    else:
        client(*command[:-2], *(word for pair in enumerate(members) for word in pair))


def persistence(client):
    return client.info("persistence")


def is_silent(client):
    return not select.select([client.socket], [], [], 0.02)[0]


def outcome(client):
    wait_until(lambda: not persistence(client)["rdb_bgsave_in_progress"])
    return persistence(client)["rdb_last_bgsave_status"]


def restarted(server, client):
    assert outcome(client) == "ok"
    server.kill()
    return server.start().connect()


def overwrite_all(client):
    client.socket.sendall(b"".join(encode("SET", f"key:{i}", "new") for i in range(KEYS)))


def test_writers_to_unsaved_keys_keep_to_the_pace_of_the_disk(start_plain):
    server = start_plain()
    client, writer = server.connect(), server.connect()
    populate(client)
    before = client("DEBUG", "DIGEST")
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        overwrite_all(writer)
        wait_until(lambda: persistence(client)["current_cow_size"] >= 8 * MIB)
        assert client("SET", "fresh", 1) == "OK"
        assert client("STRLEN", f"key:{KEYS - 1}") == VALUE_BYTES
        assert persistence(client)["current_cow_peak"] < 9 * MIB
    assert [writer.read() for _ in range(KEYS)] == ["OK"] * KEYS
    assert outcome(client) == "ok" and persistence(client)["rdb_last_cow_size"] < 9 * MIB
    assert restarted(server, client)("DEBUG", "DIGEST") == before


def test_a_writer_to_a_large_value_waits_alone(start_plain):
    server = start_plain()
    client = server.connect()
    for db, kind in enumerate(LARGE):
        client("SELECT", db)
        make_large(client, kind)
    before = client("DEBUG", "DIGEST")
    asks = [[["SELECT", db], change] for db, change in enumerate(LARGE.values())]
    asks.append([["MULTI"], *asks[1], ["EXEC"]])
    asks.append([["EVAL", "return redis.call('SADD', KEYS[1], 'scripted')", 1, "large"]])
    writers = [server.connect() for _ in asks]
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        for writer, (*preamble, change) in zip(writers, asks):
            writer.pipeline(preamble)
            writer.send(*change)
        assert all(is_silent(writer) for writer in writers)
        assert client.pipeline([["STRLEN", "large"], ["SET", "other", 1]]) == [1_000_000, "OK"]
        assert persistence(client)["current_cow_size"] < 2 * MIB
    assert all(writer.read() is not None for writer in writers)
    assert client("STRLEN", "large") == 1_000_008
    assert restarted(server, client)("DEBUG", "DIGEST") == before


def test_a_write_that_waits_outlives_its_connection(start_plain):
    server = start_plain()
    client, listener, leaver = server.connect(), server.connect(), server.connect()
    make_large(client, "list")
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        for writer in (listener, leaver):
            writer.socket.sendall(encode(*LARGE["list"]) + encode("INCR", "after"))
            writer.socket.shutdown(socket.SHUT_WR)
        leaver.close()
        assert is_silent(listener) and is_silent(listener)
    assert listener.read() > 1000
    wait_until(lambda: client("GET", "after") == b"2")
    assert client("LLEN", "large") == 1002


def test_what_follows_a_write_that_waits_stays_in_the_socket(start_plain):
    server = start_plain(client_query_buffer_limit="2mb")
    client, writer = server.connect(), server.connect()
    make_large(client, "list")
    requests = encode(*LARGE["list"]) + encode("SET", "k", b"v" * VALUE_BYTES) * KEYS
    sender = threading.Thread(target=writer.socket.sendall, args=[requests])
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        sender.start()
        sender.join(0.2)
        assert client.info("stats")["client_query_buffer_limit_disconnections"] == 0
        assert client.info("stats")["total_net_input_bytes"] < 8 * MIB
    assert [writer.read() for _ in range(1 + KEYS)] == [1001] + ["OK"] * KEYS
    sender.join()


def test_a_replica_keeps_the_writes_that_wait_when_its_primary_dies(start_plain, new_server):
    primary = new_server(**AT_ONCE).start()
    source = primary.connect()
    make_large(source, "list")
    replica = start_plain(replicaof=f"127.0.0.1 {primary.port}")
    client = replica.connect()
    caught_up(primary, replica)
    with fault(replica, "hold-snapshot-write"):
        client("BGSAVE")
        source(*LARGE["list"])
        wait_until(lambda: client.info("clients")["blocked_clients"])
        client("CONFIG", "SET", "repl-timeout", 1)
        primary.kill()
        time.sleep(1.2)
    wait_until(lambda: client("LLEN", "large") == 1001)


def test_a_large_value_is_dropped_without_waiting(start_plain):
    server = start_plain()
    client = server.connect()
    drops = [["DEL", "large"], ["UNLINK", "large"], ["FLUSHDB"], ["FLUSHDB", "ASYNC"]]
    for db, kind in zip(range(len(drops)), LARGE):
        client("SELECT", db)
        make_large(client, kind)
    before = client("DEBUG", "DIGEST")
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        for db, drop in enumerate(drops):
            assert client.pipeline([["SELECT", db], drop, ["DBSIZE"]])[-1] == 0
    assert restarted(server, client)("DEBUG", "DIGEST") == before


def test_a_shard_that_was_emptied_and_flushed_owes_nothing(start_plain):
    server = start_plain()
    client = server.connect()
    populate(client)
    client.pipeline([["SELECT", 1], ["SET", "k", "old"]])
    before = client("DEBUG", "DIGEST")
    with fault(server, "hold-snapshot-write"):
        client.pipeline([["BGSAVE"], ["DEL", "k"]])
        assert is_silent(client) and is_silent(client)  # in which the sweep finds it empty
        client.pipeline([["FLUSHDB"], ["SET", "k", "new"]])
    assert restarted(server, client)("DEBUG", "DIGEST") == before


def test_compaction_goes_on_during_a_save(start_plain, slabs):
    server = start_plain()
    client = server.connect()
    client("DEBUG", "POPULATE", 8000, "key", 4000)
    client("DEL", *(f"key:{i}" for i in range(8000) if i % 3))
    before = client("DEBUG", "DIGEST")
    with fault(server, "hold-snapshot-write"):
        client.pipeline([["BGSAVE"], ["CONFIG", "SET", "activedefrag", "yes"]])
        client.pipeline(["APPEND", f"key:{i}", "new"] for i in range(0, 8000, 30))
        wait_until(lambda: client.info("stats")["active_defrag_hits"] > 500)
        assert persistence(client)["current_save_keys_processed"] < 2000
    assert restarted(server, client)("DEBUG", "DIGEST") == before


@pytest.mark.parametrize("ending", ["full disk", "cancel", "shutdown"])
def test_a_save_that_ends_early_releases_its_writers_and_leaves_no_trace(start_plain, ending):
    server = start_plain()
    client, writer = server.connect(), server.connect()
    client("SAVE")
    dump = server.folder / "dump.rdb"
    last_good = dump.read_bytes()
    populate(client)
    with fault(server, "fail-snapshot-write"):
        with fault(server, "hold-snapshot-write"):
            client("BGSAVE")
            overwrite_all(writer)
            wait_until(lambda: persistence(client)["current_cow_size"] >= 8 * MIB)
            if ending == "shutdown":
                server.stop()
            elif ending == "cancel":
                client("BGSAVE", "CANCEL")
        if ending != "shutdown":
            assert [writer.read() for _ in range(KEYS)] == ["OK"] * KEYS
            assert outcome(client) == ("ok" if ending == "cancel" else "err")
    assert dump.read_bytes() == last_good and not any(server.folder.glob("temp-*"))
    if ending != "shutdown":
        now = client("DEBUG", "DIGEST")
        client("BGSAVE")
        assert restarted(server, client)("DEBUG", "DIGEST") == now


def stalled_replica(primary):
    link = primary.connect()
    link.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 * 1024)
    link("REPLCONF", "capa", "eof")
    link.send("PSYNC", "?", -1)
    return link


@pytest.mark.parametrize("limit", ["0", "4mb"])
def test_a_stalled_replica_delays_no_client(start_brisk, limit):
    primary = start_brisk(rdbcompression="no", repl_backlog_size="1mb", hz=100,
                          shutdown_timeout=0, **AT_ONCE)
    client = primary.connect()
    client("CONFIG", "SET", "client-output-buffer-limit", f"replica {limit} 0 0")
    populate(client)
    make_large(client, "set")
    stalled_replica(primary)
    wait_until(lambda: persistence(client)["current_save_keys_processed"])
    room = client.info("memory")["used_memory"] + 4 * MIB
    client("CONFIG", "SET", "maxmemory", room)
    assert client(*LARGE["set"]) == 1
    lengths = client.pipeline(["SETRANGE", f"key:{i}", 0, "new"] for i in range(KEYS))
    assert lengths == [VALUE_BYTES] * KEYS
    if limit == "0":
        assert info(primary, "replication")["connected_slaves"] == 1
        assert client("SET", "fits", 1) == "OK"
    else:
        wait_until(lambda: not info(primary, "replication")["connected_slaves"])
        assert client.info("stats")["client_output_buffer_limit_disconnections"] == 1


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_one_scan_feeds_the_replicas_that_stay(start, diskless):
    primary = start(rdbcompression="no", repl_diskless_sync=diskless, repl_diskless_sync_delay=100,
                    repl_diskless_sync_max_replicas=3)
    client = primary.connect()
    populate(client)
    make_large(client, "zset")
    leaver = stalled_replica(primary)
    replicas = [start(replicaof=f"127.0.0.1 {primary.port}") for _ in range(2)]
    wait_until(lambda: client.info("stats")["total_forks"])
    client.pipeline([LARGE["zset"], *(["DEL", f"key:{i}"] for i in range(100))])
    leaver.close()
    caught_up(primary, *replicas)
    assert {each.connect()("DEBUG", "DIGEST") for each in replicas} == {client("DEBUG", "DIGEST")}
    assert diskless == "no" or client.info("stats")["total_forks"] == 1
