"""Primaries and replicas: syncing, following, changing places, and what goes wrong."""
import subprocess
import threading

import pytest

from tests.support.certificates import Certificates
from tests.support.data import contents
from tests.support.replication import (AT_ONCE, SOME_ID, FakePrimary, Frozen, address, caught_up,
                                       dump_of, follow, full_sync, info, syncs)
from tests.support.resp import Error, encode
from tests.support.servers import free_port, peer_program, wait_until

PAIRS = [("brisk", "brisk"), ("brisk", "valkey"), ("brisk", "redis"), ("valkey", "brisk"),
         ("redis", "brisk")]


@pytest.fixture
def pair(start_brisk):
    primary, replica = start_brisk(**AT_ONCE), start_brisk(**AT_ONCE)
    follow(replica, primary)
    return primary, replica


def write_some(server, tag):
    client = server.connect()
    replies = client.pipeline([
        ["SET", f"string:{tag}", "x" * 70000], ["SETEX", f"expiring:{tag}", 1000, 1],
        ["INCR", "count"], ["SELECT", 3], ["RPUSH", "list", tag], ["HSET", "hash", tag, 1],
        ["MULTI"], ["SADD", "set", tag], ["INCR", "count"], ["EXEC"]])
    assert not any(isinstance(reply, Error) for reply in replies), replies


def assert_same(primary, *replicas):
    caught_up(primary, *replicas)
    for replica in replicas:
        assert contents(replica, slack=0) == contents(primary, slack=0)


@pytest.mark.parametrize("diskless", [True, False])
@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_full_and_then_partial_sync(kinds, diskless, start):
    primary = start(kinds[0], repl_diskless_sync="yes" if diskless else "no")
    replica = start(kinds[1], repl_diskless_load="swapdb" if diskless else "disabled")
    replica.connect()("SET", "to be replaced", 1)
    write_some(primary, 1)
    follow(replica, primary)
    write_some(primary, 2)
    assert_same(primary, replica)
    assert (replica.folder / "dump.rdb").exists() != diskless
    assert not list(replica.folder.glob("temp-*")) and not list(primary.folder.glob("temp-*"))

    # The stream has database 3 selected, and does not say so again.
    client = primary.connect()
    client.pipeline([["SELECT", 3], ["CLIENT", "KILL", "TYPE", "replica"], ["INCR", "count"]])
    assert_same(primary, replica)
    assert syncs(primary) == (1, 1)


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_promotion_needs_no_full_sync(kinds, start):
    old, new, other = start(kinds[0]), start(kinds[1]), start()
    follow(new, old)
    follow(other, old)
    write_some(old, 1)
    old.connect()("CONFIG", "SET", "repl-ping-replica-period", 3600)
    caught_up(old, new, other)
    assert new.connect()("REPLICAOF", "NO", "ONE") == "OK"
    write_some(new, 2)
    follow(old, new)
    follow(other, new)
    write_some(new, 3)
    assert_same(new, old, other)
    assert syncs(new) == (0, 2)


def test_a_primary_that_went_on_alone_syncs_in_full(start):
    old, new = start(), start()
    follow(new, old)
    new.connect()("REPLICAOF", "NO", "ONE")
    write_some(new, 1)
    old.connect()("SET", "lost", 1)
    follow(old, new)
    assert_same(new, old)
    assert syncs(new) == (1, 0)


@pytest.mark.parametrize("kinds", PAIRS[:2] + PAIRS[3:4], ids="-".join)
def test_clean_restarts_need_no_full_sync(kinds, start):
    primary = start(kinds[0], save="3600 1")
    replica = start(kinds[1], save="3600 1", replicaof=address(primary))
    caught_up(primary, replica)
    write_some(primary, 1)
    caught_up(primary, replica)
    replica.stop()
    primary.connect().pipeline([["SELECT", 3], ["INCR", "count"]])
    assert_same(primary, replica.start())
    assert syncs(primary) == (1, 1)
    primary.stop()
    write_some(primary.start(), 2)
    assert_same(primary, replica)
    assert syncs(primary) == (0, 1)


def test_a_short_backlog_means_a_full_sync(start):
    primary = start(repl_backlog_size="16kb")
    replica = start(replicaof=address(primary))
    caught_up(primary, replica)
    with Frozen(replica):
        primary.connect()("CLIENT", "KILL", "TYPE", "replica")
        for tag in range(5):
            write_some(primary, tag)
    assert_same(primary, replica)
    assert syncs(primary) == (2, 0)
    assert 16384 <= info(primary)["repl_backlog_histlen"] <= 16384 + 65536


@pytest.mark.parametrize("kinds", [("valkey", "brisk", "valkey"), ("brisk", "brisk", "brisk")],
                         ids="-".join)
def test_a_chain_carries_only_the_primarys_bytes(kinds, start):
    top, middle, bottom = (start(kind) for kind in kinds)
    follow(middle, top)
    write_some(top, 1)
    top.connect().pipeline([["SELECT", 3], ["PFADD", "visitors", "a"]])
    caught_up(top, middle)
    follow(bottom, middle)
    listener = bottom.connect()
    listener("SUBSCRIBE", "news")
    local = middle.connect()
    assert local.pipeline([["PUBLISH", "news", "local"], ["SELECT", 3],
                           ["PFCOUNT", "visitors"]]) == [0, "OK", 1]
    top.connect().pipeline([["SELECT", 3], ["DEL", "visitors"], ["PUBLISH", "news", "relayed"]])
    assert listener.read()[2] == b"relayed"
    assert_same(top, middle, bottom)

    stranger = start()
    write_some(stranger, 2)
    follow(middle, stranger)
    assert_same(stranger, middle, bottom)


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_concurrent_writes_during_and_after_a_sync(diskless, start_brisk):
    primary = start_brisk(**AT_ONCE, repl_diskless_sync=diskless)
    primary.connect()("DEBUG", "POPULATE", 30000, "key", 200)
    stop = threading.Event()

    def write(number):
        client = primary.connect()
        client("SELECT", number % 2)
        while not stop.wait(0.005):
            client.pipeline([["APPEND", "log", number], ["MULTI"], ["INCR", "a"],
                             ["RPUSH", "order", number], ["EXEC"], ["SADD", "set", number],
                             ["SPOP", "set"]] * 5)
    writers = [threading.Thread(target=write, args=[number]) for number in range(4)]
    for writer in writers:
        writer.start()
    try:
        replicas = [start_brisk(replicaof=address(primary)) for _ in range(2)]
        wait_until(lambda: all(info(each)["master_link_status"] == "up" for each in replicas))
    finally:
        stop.set()
        for writer in writers:
            writer.join()
    caught_up(primary, *replicas)
    reads = [command for db in (0, 1) for command in (
        ["SELECT", db], ["DBSIZE"], ["MGET", "log", "a", "key:29999"], ["LRANGE", "order", 0, -1])]
    for replica in replicas:
        assert replica.connect().pipeline(reads) == primary.connect().pipeline(reads)


def test_what_the_server_does_by_itself_replicates(start_brisk, start):
    primary = start_brisk(**AT_ONCE)
    replicas = [start(kind, replicaof=address(primary)) for kind in ("brisk", "valkey")]
    caught_up(primary, *replicas)
    client = primary.connect()
    client("XGROUP", "CREATE", "stream", "group", "$", "MKSTREAM")
    waits = [["BLPOP", "list", 0], ["BLMOVE", "list", "moved", "LEFT", "LEFT", 0],
             ["BLMPOP", 0, 1, "moved", "LEFT"], ["BZPOPMIN", "ranks", 0],
             ["XREADGROUP", "GROUP", "group", "ann", "BLOCK", 0, "STREAMS", "stream", ">"]]
    for command in waits:
        primary.connect().send(*command)
    reader = replicas[0].connect()
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "stream", 0)
    wait_until(lambda: client.info()["blocked_clients"] == len(waits))
    library = "#!lua name=l\nredis.register_function('f', function() return 7 end)"
    client.pipeline([["RPUSH", "list", 1, 2, 3], ["ZADD", "ranks", 1, "a", 2, "b"],
                     ["XADD", "stream", "*", "f", "v"], ["SET", "brief", 1, "PX", 1],
                     ["HSETEX", "fields", "PX", 1, "FIELDS", 1, "f", "v"],
                     ["FUNCTION", "LOAD", library]])
    client.socket.sendall(b"SET inline 1\r\n")
    assert client.read() == "OK" and reader.read()[0][0] == b"stream"
    wait_until(lambda: client("DBSIZE") == 4)
    assert_same(primary, *replicas)

    client("SELECT", 1)
    client.pipeline(["SET", number, "x" * 100000] for number in range(30))
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-random",
           "maxmemory", client.info()["used_memory"] - 1000000)
    wait_until(lambda: client.info()["evicted_keys"])
    client("CONFIG", "SET", "maxmemory", 0)
    assert_same(primary, *replicas)
    for replica in replicas:
        assert replica.connect()("FUNCTION", "LIST") == client("FUNCTION", "LIST")
        assert info(replica)["db1"].split(",")[0] == client.info()["db1"].split(",")[0]


@pytest.mark.parametrize("kinds", PAIRS[:2] + PAIRS[3:4], ids="-".join)
def test_over_tls(kinds, start, tmp_path):
    settings = {"tls_replication": "yes", **Certificates(tmp_path).settings()}
    primary = start(kinds[0], tls_port=free_port(), **settings)
    write_some(primary, 1)
    replica = start(kinds[1], replicaof=f"127.0.0.1 {primary.settings['tls_port']}", **settings)
    caught_up(primary, replica)
    primary.connect()("CLIENT", "KILL", "TYPE", "replica")
    write_some(primary, 2)
    assert_same(primary, replica)
    assert syncs(primary) == (1, 1)


def test_a_replica_is_read_only_and_hides_what_has_expired(pair):
    primary, replica = pair
    client = replica.connect()
    assert client("SET", "k", 1).startswith("READONLY")
    assert "READONLY" in client("EVAL", "return redis.call('SET', 'k', 1)", 0)
    assert client("WAIT", 0, 0).startswith("ERR WAIT cannot")
    assert client("ROLE")[:4] == [b"slave", b"127.0.0.1", primary.port, b"connected"]
    assert primary.connect()("ROLE")[2][0][:2] == [b"127.0.0.1", b"%d" % replica.port]

    primary.connect().pipeline([["SET", "k", 1, "PX", 100], ["CLIENT", "PAUSE", 60000, "WRITE"]])
    caught_up(primary, replica)
    wait_until(lambda: client("GET", "k") is None)
    assert client("DBSIZE") == 1
    primary.connect()("CLIENT", "UNPAUSE")
    wait_until(lambda: client("DBSIZE") == 0)

    client("CLIENT", "CAPA", "REDIRECT")
    assert client("GET", "k") == f"REDIRECT 127.0.0.1:{primary.port}"
    client = replica.connect()
    client("CONFIG", "SET", "replica-read-only", "no", "replica-serve-stale-data", "no")
    assert client("SET", "local", 1) == "OK"
    primary.kill()
    wait_until(lambda: str(client("GET", "local")).startswith("MASTERDOWN"))


def test_a_server_cannot_follow_itself(server):
    client = server.connect()
    client("REPLICAOF", "127.0.0.1", server.port)
    wait_until(lambda: "NOMASTERLINK" in client.info().get("master_link_error", ""))


def test_a_replica_logs_in(start):
    primary = start()
    admin = primary.connect()
    admin("ACL", "SETUSER", "copier", "on", ">secret", "+psync", "+replconf")
    admin.pipeline([["SET", "k", 1], ["CONFIG", "SET", "requirepass", "other"]])
    replica = start(replicaof=address(primary), masteruser="copier", masterauth="wrong")
    client = replica.connect()
    wait_until(lambda: "WRONGPASS" in client.info().get("master_link_error", ""))
    client("CONFIG", "SET", "masterauth", "secret", "requirepass", "third")
    admin("SET", "large", "x" * 100000)
    wait_until(lambda: client("EXISTS", "k", "large") == 2)
    admin("SET", "larger", "x" * 200000)
    wait_until(lambda: client("EXISTS", "larger"))


def test_wait_counts_replicas_that_have_the_clients_writes(pair):
    primary, replica = pair
    client = primary.connect()
    assert client.pipeline([["SET", "k", 1], ["WAIT", 1, 0], ["WAIT", 2, 20]]) == ["OK", 1, 1]
    with Frozen(replica):
        assert client.pipeline([["SET", "k", 2], ["WAIT", 1, 20]]) == ["OK", 0]
        assert primary.connect()("WAIT", 1, 0) == 1
        assert client.pipeline([["MULTI"], ["WAIT", 1, 0], ["EXEC"]])[2] == [0]
        client.send("WAIT", 1, 0)
    assert client.read() == 1
    assert replica.connect()("GET", "k") == b"2"


@pytest.mark.parametrize("kinds", PAIRS[:2] + PAIRS[3:4], ids="-".join)
def test_waitaof_counts_synced_files(kinds, start):
    primary, replica = start(kinds[0]), start(kinds[1], appendfsync="always")
    follow(replica, primary)
    client = primary.connect()
    assert client("WAITAOF", 1, 0, 0).startswith("ERR WAITAOF cannot")
    assert client.pipeline([["SET", "k", 1], ["WAITAOF", 0, 1, 50]])[1] == [0, 0]
    for server in primary, replica:
        server.connect()("CONFIG", "SET", "appendonly", "yes")
    assert client.pipeline([["SET", "k", 2], ["WAITAOF", 1, 1, 0]])[1] == [1, 1]


def test_a_replicas_append_only_file_follows_a_full_sync(start):
    primary, replica = start(), start(appendonly="yes")
    replica.connect()("SET", "to be replaced", 1)
    write_some(primary, 1)
    follow(replica, primary)
    write_some(primary, 2)
    assert primary.connect().pipeline([["SET", "k", 1], ["WAITAOF", 0, 1, 0]])[1] == [0, 1]
    replica.kill()
    assert contents(replica.start(), slack=0) == contents(primary, slack=0)


def test_too_few_replicas_stop_writes(start):
    primary = start(min_replicas_to_write=1, min_replicas_max_lag=1)
    client = primary.connect()
    assert client("SET", "k", 1).startswith("NOREPLICAS") and client("GET", "k") is None
    replica = start(replicaof=address(primary))
    wait_until(lambda: client("SET", "k", 1) == "OK")
    with Frozen(replica):
        wait_until(lambda: client("SET", "k", 1) != "OK")
    wait_until(lambda: client("SET", "k", 1) == "OK")


def test_a_lagging_replica_is_dropped_and_its_memory_freed(pair):
    primary, replica = pair
    client = primary.connect()
    client("CONFIG", "SET", "client-output-buffer-limit", "replica 1mb 0 0",
           "repl-backlog-size", "16kb")
    before = client.info()["used_memory"]
    with Frozen(replica):
        for _ in range(300):
            client("SET", "k", "x" * 100000)
        wait_until(lambda: client.info()["connected_slaves"] == 0)
        assert client.info()["client_output_buffer_limit_disconnections"] == 1
        wait_until(lambda: client.info()["used_memory"] < before + 1000000)
    assert_same(primary, replica)


def test_a_lagging_replica_causes_no_eviction(start):
    primary, replica = start(repl_backlog_size="16kb"), start()
    follow(replica, primary)
    client = primary.connect()
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru",
           "maxmemory", client.info()["used_memory"] + 5000000)
    with Frozen(replica):
        for number in range(300):
            assert client("SET", number % 3, "x" * 100000) == "OK"
        stats = client.info()
        assert stats["used_memory"] > stats["maxmemory"] and stats["evicted_keys"] == 0
    assert_same(primary, replica)


@pytest.mark.parametrize("silent", [0, 1], ids=["primary", "replica"])
def test_a_silent_link_is_given_up(silent, start):
    servers = [start(repl_ping_replica_period=1), start()]
    follow(servers[1], servers[0])
    watcher = servers[1 - silent].connect()
    watcher("CONFIG", "SET", "repl-timeout", 1)
    with Frozen(servers[silent]):
        wait_until(lambda: "repl-timeout" in servers[1 - silent].log())
        watcher("CONFIG", "SET", "repl-timeout", 60)
    write_some(servers[0], 1)
    assert_same(*servers)


@pytest.fixture
def fake():
    primary = FakePrimary()
    yield primary
    primary.listener.close()


@pytest.mark.parametrize("damage", ["cut", "garbled"])
def test_a_failed_sync_keeps_the_data(damage, fake, start):
    replica = start()
    write_some(replica, 1)
    dump = dump_of(replica)
    write_some(replica, 2)
    before = contents(replica, slack=0)
    replica.connect()("REPLICAOF", "127.0.0.1", fake.port)
    link, _ = fake.answer(full_sync(dump[:-20], len(dump)) if damage == "cut"
                          else full_sync(dump[:-1] + bytes([dump[-1] ^ 1])))
    link.close()
    wait_until(lambda: "snapshot" in info(replica).get("master_link_error", ""))
    assert contents(replica, slack=0) == before
    assert (replica.folder / "dump.rdb").read_bytes() == dump
    wait_until(lambda: not list(replica.folder.glob("temp-*")))


def test_half_a_transaction_is_neither_applied_nor_counted(fake, start):
    replica = start()
    client = replica.connect()
    dump, whole = dump_of(replica), encode("SET", "a", 1)
    client("REPLICAOF", "127.0.0.1", fake.port)
    link, _ = fake.answer(full_sync(dump) + whole + encode("MULTI") + encode("SET", "b", 1))
    wait_until(lambda: client("GET", "a"))
    link.close()
    link, request = fake.answer(b"+CONTINUE\r\n" + encode("INCR", "a"))
    assert request == [b"PSYNC", SOME_ID, b"%d" % (101 + len(whole))]
    wait_until(lambda: client("MGET", "a", "b") == [b"2", None])
    assert client.info()["slave_repl_offset"] == 100 + len(whole + encode("INCR", "a"))
    link.close()


@pytest.mark.parametrize("commands", [[["VADD", "k"]], [["MULTI"], ["LPUSH", "a", 1], ["EXEC"]]],
                         ids=["unknown", "failing"])
def test_a_command_that_cannot_be_applied_stops_the_link(commands, fake, server):
    client = server.connect()
    dump = dump_of(server)
    client("REPLICAOF", "127.0.0.1", fake.port)
    stream = [["SET", "a", 1], *commands, ["SET", "b", 1]]
    link, _ = fake.answer(full_sync(dump) + b"".join(encode(*each) for each in stream))
    error = wait_until(lambda: client.info().get("master_link_error"))
    assert f"unable to apply {commands[len(commands) // 2][0]}" in error and error in server.log()
    assert client("MGET", "a", "b") == [b"1", None]
    assert client("ROLE")[3] == b"connect"
    link.close()

    assert client("REPLICAOF", "127.0.0.1", fake.port) == "OK"
    link, request = fake.answer(b"")
    assert request == [b"PSYNC", b"?", b"-1"]
    link.close()


def test_redis_is_told_when_it_could_not_load_the_snapshot(start):
    primary = start()
    primary.connect()("HSETEX", "h", "EX", 1000, "FIELDS", 1, "f", 1)
    replica = start("redis", replicaof=address(primary))
    wait_until(lambda: "fields have deadlines" in replica.log())


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_failover_changes_places(kinds, start):
    old, new = start(kinds[0]), start(kinds[1])
    follow(new, old)
    write_some(old, 1)
    client, writer = old.connect(), old.connect()
    wait_until(lambda: client("WAIT", 1, 10))
    with Frozen(new):
        client("SET", "last", 1)
        assert client("FAILOVER", "TO", "127.0.0.1", new.port) == "OK"
        writer.send("SET", "too late", 1)
        assert client.info()["master_failover_state"] == "waiting-for-sync"
    assert writer.read().startswith("READONLY")
    write_some(new, 2)
    assert_same(new, old)
    assert syncs(new) == (0, 1) and new.connect()("GET", "last") == b"1"


def test_a_failover_that_cannot_finish_leaves_the_primary_as_it_was(pair):
    primary, replica = pair
    client = primary.connect()
    wait_until(lambda: client("WAIT", 1, 10))
    with Frozen(replica):
        assert client.pipeline([["INCR", "k"], ["FAILOVER", "TIMEOUT", 10],
                                ["INCR", "k"]]) == [1, "OK", 2]
        assert client("FAILOVER", "TO", "127.0.0.1", replica.port, "FORCE", "TIMEOUT", 1) == "OK"
        wait_until(lambda: client.info()["master_failover_state"] == "failover-in-progress")
        assert client("REPLICAOF", "NO", "ONE").startswith("ERR REPLICAOF not allowed")
        assert client.pipeline([["FAILOVER", "ABORT"], ["INCR", "k"]]) == ["OK", 3]
        replica.kill()


def test_shutdown_waits_for_a_lagging_replica(pair):
    primary, replica = pair
    client, stopper = primary.connect(), primary.connect()
    client("CONFIG", "SET", "shutdown-timeout", 100)
    with Frozen(replica):
        client.pipeline([["SET", f"k{number}", "x" * 100000] for number in range(100)])
        stopper.send("SHUTDOWN")
        wait_until(lambda: client("SHUTDOWN", "ABORT") == "OK")
        assert stopper.read().startswith("ERR Errors trying")
        client("SET", "last", 1)
        primary.process.terminate()
        wait_until(lambda: primary.log().count("Waiting for replicas") == 2)
    assert primary.process.wait(30) == 0
    assert replica.connect()("DBSIZE") == 101


@pytest.mark.parametrize("command, timeout", [(["SHUTDOWN", "NOW"], 100), (["SHUTDOWN"], 1)])
def test_shutdown_can_leave_a_replica_behind(command, timeout, start):
    primary, replica = start(shutdown_timeout=timeout), start()
    follow(replica, primary)
    with Frozen(replica):
        client = primary.connect()
        client("SET", "k", 1)
        client.send(*command)
        assert primary.process.wait(30) == 0


def test_the_cli_fetches_a_dump(start, tmp_path):
    primary = start()
    write_some(primary, 1)
    (tmp_path / "copy").mkdir()
    subprocess.run([peer_program("valkey", "cli"), "-p", str(primary.port), "--rdb",
                    tmp_path / "copy/dump.rdb"], check=True, capture_output=True, timeout=30)
    assert contents(start(folder=tmp_path / "copy"), slack=0) == contents(primary, slack=0)
    assert info(primary)["repl_backlog_active"] == 0


def test_replies_and_info_match_valkeys(start):
    mistakes = """WAIT x 0, WAIT 1 -1, WAIT 1 x, WAIT -1 0, WAITAOF 2 0 0, WAITAOF 0 -1 0,
        REPLICAOF a b, REPLICAOF a 70000, REPLICAOF no one, REPLCONF, REPLCONF a,
        REPLCONF a b, REPLCONF listening-port x, REPLCONF version x, REPLCONF rdb-only 2,
        REPLCONF capa x, PSYNC a b, PSYNC a 1 failover, FAILOVER abort, FAILOVER x, FAILOVER force,
        FAILOVER timeout 0, FAILOVER timeout x, FAILOVER to a 1, FAILOVER to a x, FAILOVER abort x,
        CONFIG SET repl-backlog-size 1, CONFIG GET repl-backlog-size"""
    seen = []
    for kind in "brisk", "valkey":
        primary, replica = start(kind), start(kind)
        follow(replica, primary)
        wait_until(lambda: primary.connect()("WAIT", 1, 10))
        seen.append([primary.connect()(*line.split()) for line in mistakes.split(",")]
                    + [list(info(server, "replication")) for server in (primary, replica)])
    assert seen[0] == seen[1]
