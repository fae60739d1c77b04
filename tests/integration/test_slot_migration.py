"""Moving keys and slots between Brisk and its peers, under writes and through failures."""
import shutil
import socket

import pytest

from tests.support.certificates import Certificates
from tests.support.cluster import agree, form, new_node, start_cluster, start_node
from tests.support.data import READERS, About
from tests.support.moving import (MOVING, STAYING, TAGS, Writer, fill, migrations,
                                  move_atomically, move_key_by_key, outcome, start_export)
from tests.support.replication import caught_up
from tests.support.resp import Client, Error, encode
from tests.support.servers import ROOT, free_port, wait_until

SYNC = ("CLUSTER", "SYNCSLOTS")
NAME = "a" * 40
KEY = TAGS[0] + "key"


def read_stream(client, key, _):
    """What all three servers describe alike."""
    return client("XRANGE", key, "-", "+"), client("XPENDING", key, "group")


def held(node, databases=(0,)):
    """What it has in the moving slots, but for the counters."""
    client, found = node.server.connect(), {}
    client("READONLY")
    for db in databases:
        assert client("SELECT", db) == "OK"
        for slot in range(MOVING[0], MOVING[1] + 1):
            for key in client("CLUSTER", "GETKEYSINSLOT", slot, 1000):
                if b"count" not in key:
                    kind = client("TYPE", key)
                    deadline = About(client("PEXPIRETIME", key), 30000)  # MIGRATE's is relative
                    found[db, key] = ({**READERS, "stream": read_stream}[kind](client, key, 0),
                                      deadline)
    return found


def stored(node):
    """Counts hidden keys too."""
    return sum(node("CLUSTER", "COUNTKEYSINSLOT", slot) for slot in range(MOVING[0], MOVING[1] + 1))


@pytest.mark.parametrize("kinds, replicas, ways", [
    (("brisk", "valkey"), ("valkey", "brisk"), (move_atomically, move_key_by_key)),
    (("brisk", "brisk"), ("brisk", "brisk"), (move_atomically,)),
    (("brisk", "redis"), (), (move_key_by_key,)),
], ids=["valkey", "brisk", "redis"])
def test_slots_go_there_and_back_under_writes(new_server, kinds, replicas, ways):
    databases = (0,) if "redis" in kinds else (0, 2)
    settings = {} if "redis" in kinds else {"cluster_databases": 3}
    nodes = start_cluster(new_server, kinds, replicas, **settings)
    fill(nodes[0], databases, field_deadlines="redis" not in kinds)
    original = held(nodes[0], databases)
    assert len(original) == 8 * len(TAGS) * len(databases)
    with Writer(nodes[:2], databases) as writer:
        for way in ways:
            for source, target in ((0, 1), (1, 0)):
                way(nodes[source], nodes[target], databases)
                agree(nodes)
                writer.see_a_round()
                for primary, own_key in zip(nodes, (STAYING, "{a}")[:len(replicas)]):
                    assert primary.client.pipeline([("SET", own_key, 1), ("WAIT", 1, 0)])[1] == 1
                for node in nodes[target::2]:
                    assert held(node, databases) == original
                for node in nodes[source::2]:
                    wait_until(lambda: stored(node) == 0)
                    assert not held(node, databases)
    for primary, replica in zip(nodes, nodes[2:]):
        caught_up(primary.server, replica.server)
        assert replica("DBSIZE") == primary("DBSIZE")
        assert primary.client.info("stats")["sync_full"] == 1


def test_an_export_logs_in_over_tls_and_the_user_keeps_its_limits(new_server, tmp_path):
    files = Certificates(tmp_path).settings()
    source, target = form([start_node(new_server, tls_port=free_port(), tls_replication="yes",
                                      **files) for _ in range(2)])
    source("SET", KEY, "value")
    target("ACL", "SETUSER", "mover", "on", ">secret", "+cluster|syncslots", "+select", "~*")
    for password, reason in (("wrong", "AUTH"), ("secret", "")):
        source("CONFIG", "SET", "primaryuser", "mover", "primaryauth", password)
        start_export(source, target)
        state, message = outcome(source)
        assert state == "failed" and reason in message
    assert "NOPERM" in outcome(target)[1]
    target("ACL", "SETUSER", "mover", "+@write")
    move_atomically(source, target)
    assert target("GET", KEY) == b"value"


def test_refusals_are_valkeys(new_server):
    def answers(kind):
        node, other = start_cluster(new_server, (kind, "brisk"))
        here, there = ("NODE", node.id), ("NODE", other.id)
        ranges = [(2, 1, *there), (1, 99999, *there), (1, *there), there, (1, 2), (1, 2, *here),
                  (1, 2, "NODE", "z"), (1, 2, "NODE", "z" * 40), (9000, 9001, *there),
                  (8000, 9001, *there), (1, 5, 3, 7, *there), (1, 2, *there, "x"),
                  (1, 2, *there, "SLOTSRANGE", 2, 3, *there)]
        sources = [(node.id, NAME, 9000), ("z" * 40, NAME, 9000), (other.id, "a", 9000),
                   (other.id, NAME, 1)]
        replies = node.client.pipeline([
            *(("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", *words) for words in ranges),
            *((*SYNC, "ESTABLISH", "SOURCE", id_, "NAME", name, "SLOTSRANGE", slot, slot)
              for id_, name, slot in sources),
            ("CLUSTER", "CANCELSLOTMIGRATIONS"), (*SYNC, "ack"), (*SYNC, "paused"), (*SYNC, "x")])
        assert all(isinstance(reply, Error) for reply in replies) and not migrations(node)
        assert "Redis's atomic slot migration" in other(*SYNC, "CONF", "NODE-ID", node.id)
        return replies
    assert answers("brisk") == answers("valkey")


# The test is the source.

def begin_import(target, source):
    link = target.server.connect()
    assert link(*SYNC, "ESTABLISH", "SOURCE", source.id, "NAME", NAME,
                "SLOTSRANGE", *MOVING) == "OK"
    for command in ((*SYNC, "ACK"), ("SELECT", 0), ("SET", KEY, "value")):
        link.send(*command)
    wait_until(lambda: stored(target) == 1)
    return link


def hear(link, step):
    """Reads up to that step, and returns the commands before it."""
    commands = []
    while (command := link.read()) != [b"CLUSTER", b"SYNCSLOTS", step]:
        commands.append(command)
    return commands


def finish_import(link):
    for step, answer in (("SNAPSHOT-EOF", b"REQUEST-PAUSE"), ("PAUSED", b"REQUEST-FAILOVER")):
        link.send(*SYNC, step)
        hear(link, answer)
    link.send(*SYNC, "FAILOVER-GRANTED")


def hides_the_key(node):
    return stored(node) == 1 and node("DBSIZE") == 0 and node("KEYS", "*") == []


def test_a_failed_import_leaves_nothing(new_server):
    source, target = start_cluster(new_server, ("brisk", "brisk"))
    replicas = [start_node(new_server, kind) for kind in ("brisk", "valkey")]
    for replica in replicas:
        replica.meet(target)
        replica.follow(target)
        caught_up(target.server, replica.server)
    agree([source, target, *replicas])

    def run_out_of_memory(link):
        target("CONFIG", "SET", "maxmemory", 1)
        link.send("SET", KEY, "more")

    for harm, reason in ((lambda link: link.close(), "Connection lost"),
                         (lambda link: link.send("LPUSH", KEY, 1), "WRONGTYPE"),
                         (lambda link: link.send(*SYNC, "FAILOVER-GRANTED"), "Unexpected"),
                         (lambda link: link.send("CLUSTER", "SETSLOT", 1, "STABLE"), "no place"),
                         (lambda link: target("FLUSHALL"), "flushed"),
                         (run_out_of_memory, "OOM"),
                         (lambda link: target("CONFIG", "SET", "repl-timeout", 1), "Timed out")):
        link = begin_import(target, source)
        assert target("CLUSTER", "SETSLOT", 1, "STABLE") == "ERR Slot import in progress."
        assert target("GET", KEY).startswith("MOVED")
        wait_until(lambda: all(map(hides_the_key, (target, *replicas))))
        harm(link)
        for node in (target, *replicas):
            state, message = outcome(node)
            assert (state, stored(node)) == ("failed", 0) and reason in message
        target("CONFIG", "SET", "maxmemory", 0)
    target("CONFIG", "SET", "cluster-slot-migration-log-max-len", 2)
    assert len(migrations(target)) == 2


@pytest.mark.parametrize("kinds", [("brisk", "valkey"), ("valkey", "brisk"), ("brisk", "brisk")])
def test_a_replica_that_syncs_midway_follows_and_cleans_up_when_promoted(new_server, kinds):
    source, target = start_cluster(new_server, ("brisk", kinds[0]))
    replica = start_node(new_server, kinds[1])
    link = begin_import(target, source)
    replica.meet(target)
    replica.follow(target)
    caught_up(target.server, replica.server)
    agree([source, target, replica])
    assert hides_the_key(replica)
    assert migrations(replica)[0]["state"] == "occurring-on-primary"
    assert replica("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"
    for node in (replica, target):
        assert outcome(node)[0] == "failed"
        wait_until(lambda: stored(node) == 0)
    link.close()


def test_a_released_dump_with_an_import_under_way_loads(new_server):
    node = new_node(new_server)
    for file in (ROOT / "tests/fixtures/importing-0.1").iterdir():
        shutil.copy(file, node.server.folder)
    assert outcome(node.start())[0] == "failed"
    assert (stored(node), node("KEYS", "*")) == (0, [b"{a}kept"])


def test_an_import_reports_what_it_has_buffered(new_server):
    source, target = start_cluster(new_server, ("brisk", "brisk"))
    link = begin_import(target, source)
    link.socket.sendall(encode("SET", KEY, "x" * 100_000)[:-10])
    wait_until(lambda: target.client.info("memory")["mem_cluster_slot_import"] > 90_000)
    link.close()
    wait_until(lambda: target.client.info("memory")["mem_cluster_slot_import"] == 0)


def test_the_writes_after_the_snapshot_start_in_database_0(new_server):
    source, target = start_cluster(new_server, ("brisk", "brisk"), cluster_databases=2)
    link = begin_import(target, source)
    for command in (("SELECT", 1), (*SYNC, "SNAPSHOT-EOF"), ("APPEND", KEY, "!"),
                    (*SYNC, "PAUSED"), (*SYNC, "FAILOVER-GRANTED")):
        link.send(*command)
    assert (outcome(target)[0], target("GET", KEY)) == ("success", b"value!")


def test_an_append_only_file_with_imports_loads(new_server):
    source, target = form([start_node(new_server), start_node(new_server, appendonly="yes")])

    def restart():
        target("SET", "{a}kept", 1)  # its reply waits for the file
        target.server.kill()
        target.start()
        agree([source, target])

    for rewrites in (False, True):
        begin_import(target, source)
        if rewrites:
            target("BGREWRITEAOF")
            wait_until(lambda: target.client.info("persistence")["aof_rewrite_in_progress"] == 0)
        restart()
        assert outcome(target)[0] == "failed" and stored(target) == 0
    finish_import(begin_import(target, source))
    assert outcome(target)[0] == "success"
    restart()
    assert (target("GET", KEY), target("DBSIZE")) == (b"value", 2)
    assert "CRITICAL" not in target.server.log()


# The test is the target.

@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        listener.settimeout(30)
        yield listener


def test_a_failed_export_loses_nothing(new_server, listener):
    announced = {"cluster_announce_port": listener.getsockname()[1]}
    source, target = start_node(new_server), start_node(new_server, **announced)
    form([source, target])
    fill(source, (0,))
    original = held(source)

    def begin():
        start_export(source, target)
        link = Client(listener.accept()[0])
        assert link.read()[2] == b"ESTABLISH"
        link.socket.sendall(b"+OK\r\n")
        return link

    def cut_in_the_pause(link):
        keys = {command[1] for command in hear(link, b"SNAPSHOT-EOF")}
        link.send(*SYNC, "REQUEST-PAUSE")
        keys |= {command[1] for command in hear(link, b"PAUSED")}
        assert keys >= {key for _, key in original}
        assert not any(key.startswith(STAYING.encode()) for key in keys)
        assert source.client.info("clients")["paused_reason"] == "slot_migration_in_progress"
        link.close()

    def stall_and_cancel(link):
        writer.see_a_round()
        assert "already migrating" in source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", *MOVING,
                                             "NODE", target.id)
        assert source("CLUSTER", "CANCELSLOTMIGRATIONS") == "OK"

    with Writer([source]) as writer:
        for harm, state in ((Client.close, "failed"), (cut_in_the_pause, "failed"),
                            (lambda link: link.send("nonsense"), "failed"),
                            (stall_and_cancel, "cancelled")):
            link = begin()
            harm(link)
            assert outcome(source)[0] == state
            writer.see_a_round()
            link.close()
    assert held(source) == original

    link = begin()
    hear(link, b"SNAPSHOT-EOF")
    source("CONFIG", "SET", "repl-backlog-size", 16384,
           "client-output-buffer-limit", "replica 1mb 0 0")
    wait_until(lambda: source("SET", KEY, "x" * 10**6) and migrations(source)[0]["message"])
    assert "client-output-buffer-limit" in outcome(source)[1]
    link.close()

    source("CONFIG", "SET", "client-output-buffer-limit", "replica 0 0 0")
    link = begin()
    hear(link, b"SNAPSHOT-EOF")
    source("FLUSHALL")
    assert outcome(source) == ("failed", "Data was flushed")
    link.close()


@pytest.mark.parametrize("failing", ["source", "target"])
def test_a_failover_or_a_kill_ends_an_export(new_server, failing):
    source, target, replica = start_cluster(new_server, ("brisk", "brisk"), ("brisk",))
    assert target("CLIENT", "PAUSE", 600000, "WRITE") == "OK"
    with Writer([source, replica]):
        start_export(source, target)
        wait_until(lambda: target.client.info("clients")["blocked_clients"] == 1)
        if failing == "source":
            assert replica("CLUSTER", "FAILOVER") == "OK"
        else:
            target.server.kill()
        assert outcome(source)[0] == "failed"


def test_exports_wait_for_a_save_and_for_each_other(new_server):
    first, second = start_cluster(new_server, ("brisk", "brisk"))
    first("SET", KEY, 1)
    second("SET", "{a}", 2)
    slot = second("CLUSTER", "KEYSLOT", "{a}")
    assert first.client.pipeline([
        ("BGSAVE",), ("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 1, 1, "NODE", second.id,
                      "SLOTSRANGE\0", *MOVING, "NODE", second.id)])[1] == "OK"
    wait_until(lambda: [each["state"] for each in migrations(first)] == ["success"] * 2)
    agree([first, second])
    start_export(second, first, (slot, slot))
    for node in (first, second):
        wait_until(lambda: [each["state"] for each in migrations(node)] == ["success"] * 3)
        stats = node.client.info("stats")
        assert stats["total_net_cluster_slot_export_bytes"] > 100
        assert stats["total_net_cluster_slot_import_bytes"] > 100
        assert stats["total_net_repl_input_bytes"] == 0
    assert (second("GET", KEY), first("GET", "{a}")) == (b"1", b"2")
    assert first.client.info("persistence")["rdb_last_bgsave_status"] == "ok"


# MIGRATE, whose target is the test.

def start_migrate(server, listener, *options):
    """Returns the client and the link, on which the RESTORE has yet to be answered."""
    client = server.connect()
    client("SET", "key", 1)
    client.send("MIGRATE", *listener.getsockname(), "key", 0, 30000, *options)
    link = Client(listener.accept()[0])
    for name in (b"AUTH", b"SELECT")[not options:]:
        assert link.read()[0] == name
    link.socket.sendall(b"+OK\r\n" * (2 if options else 1))
    assert link.read()[:2] == [b"RESTORE", b"key"]
    return client, link


def test_migrate_holds_up_only_writes_to_its_keys(server, client, listener):
    client("CONFIG", "SET", "slowlog-log-slower-than", 0)
    mover, link = start_migrate(server, listener, "AUTH", "secret")
    writers = [server.connect() for _ in range(2)]
    writers[0].send("INCR", "key")
    writers[1].send("EVAL", "return redis.call('INCR', KEYS[1])", 1, "key")
    for count in range(1, 50):
        assert client.pipeline([("INCR", "other"), ("GET", "key"), ("DBSIZE",)]) == [count, b"1", 2]
    link.socket.sendall(b"+OK\r\n")
    assert mover.read() == "OK"
    assert sorted(writer.read() for writer in writers) == [1, 2]
    logged = [entry[3] for entry in client("SLOWLOG", "GET", -1) if entry[3][0] == b"MIGRATE"]
    assert [words[-1] for words in logged] == [b"(redacted)"]

    mover.send("MIGRATE", *listener.getsockname(), "key", 0, 30000)
    assert link.read()[0] == b"SELECT"  # on the same connection
    mover.close()
    link.socket.sendall(b"+OK\r\n+OK\r\n")
    wait_until(lambda: client("EXISTS", "key") == 0)
    link.close()


@pytest.mark.parametrize("command, correction", [("INCR", b"RESTORE"), ("DEL", b"DEL")])
def test_migrate_passes_on_what_a_script_did_to_an_unnamed_key(server, client, listener, command,
                                                               correction):
    mover, link = start_migrate(server, listener)
    assert client("EVAL", f"redis.call('{command}', 'key') return redis.call('GET', 'key')",
                  0) in (b"2", None)
    payload = client("DUMP", "key")
    link.socket.sendall(b"+OK\r\n")
    assert link.read()[0] == b"SELECT"
    link.socket.sendall(b"+OK\r\n")
    assert link.read() == [correction, b"key", *([b"0", payload, b"REPLACE"] if payload else [])]
    link.socket.sendall(b"+OK\r\n")
    assert (mover.read(), client("EXISTS", "key")) == ("OK", 0)
    link.close()
