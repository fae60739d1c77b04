"""A node's data in cluster mode: slots' keys, their statistics, and what losing one does."""
import threading

import pytest

from tests.support.faults import fault
from tests.support.replication import FakePrimary, caught_up, dump_of, full_sync
from tests.support.resp import Error, encode
from tests.support.servers import free_port, wait_until

B, C = 3300, 7365  # the slots of the tags b and c
HERE, THERE = "1" * 40, "2" * 40


def as_node(folder, *lines, **settings):
    """The settings of a node whose nodes.conf has these lines. No other node ever answers, or is
    suspected for that."""
    folder.mkdir(exist_ok=True)
    (folder / "nodes.conf").write_text("\n".join([*lines, "vars currentEpoch 2 lastVoteEpoch 0\n"]))
    return {"folder": folder, "cluster_enabled": "yes", "cluster_port": free_port(),
            "cluster_node_timeout": 3_600_000, "cluster_databases": 2, **settings}


def line(identity, flags, slots="", primary="-", port=None):
    return (f"{identity} 127.0.0.1:{port or free_port()}@{free_port()} {flags} {primary} 0 0 "
            f"{identity[0]} connected {slots}").strip()


def serving(server):
    client = server.connect()
    wait_until(lambda: b"state:ok" in client("CLUSTER", "INFO"))
    return client


@pytest.fixture
def node(tmp_path):
    """It has every slot, and knows of a primary that has none."""
    return as_node(tmp_path / "node", line(HERE, "myself,master", "0-16383"), line(THERE, "master"))


def fill(client, tag, count, *options):
    keys = [f"{{{tag}}}{number}".encode() for number in range(count)]
    assert set(client.pipeline(["SET", key, "value", *options] for key in keys)) == {"OK"}
    return keys


def scanned(client, command, *options):
    cursor, keys = None, []
    while cursor != b"0":
        cursor, some = client(command, cursor or 0, *options)
        keys += some
    return sorted(keys)


def usage(client, slot):
    (_, figures), = client("CLUSTER", "SLOT-STATS", "SLOTSRANGE", slot, slot)
    return dict(zip(figures[::2], figures[1::2]))


def check_listing(client):
    crowd = fill(client, "b", 5000)
    client("DEBUG", "POPULATE", 3000)
    keys = sorted(crowd + [b"key:%d" % number for number in range(3000)])
    for command in "SCAN", "CLUSTERSCAN":
        assert sorted(set(scanned(client, command, "COUNT", 100))) == keys
    assert set(scanned(client, "CLUSTERSCAN", "MATCH", "{b}*", "COUNT", 500)) == set(crowd)
    assert client("DBSIZE") == len(keys) and client("RANDOMKEY") in keys
    for slot in range(0, 16384, 97):
        cursor, _ = client("CLUSTERSCAN", 0, "SLOT", slot)
        assert client("CLUSTER", "KEYSLOT", cursor) == slot
    left = {key for key in keys if client("CLUSTER", "KEYSLOT", key) == B}
    while some := client("CLUSTER", "GETKEYSINSLOT", B, 70):
        assert len(set(some)) == len(some) == min(70, len(left)) and set(some) <= left
        assert client("DEL", *some) == len(some)
        left -= set(some)
        assert client("CLUSTER", "COUNTKEYSINSLOT", B) == len(left)
    assert not left


def check_expiry_and_eviction(client):
    client("FLUSHALL")
    fill(client, "b", 2000, "PX", 1)
    client.pipeline(["SET", f"spread{number}", 1, "PX", 1] for number in range(2000))
    wait_until(lambda: client("DBSIZE") == 0)
    client("DEBUG", "POPULATE", 5000, "{b}", 1000)
    client("DEBUG", "POPULATE", 5000, "key", 1000)
    limit = client.info("memory")["used_memory"] - 3_000_000
    client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", limit)
    wait_until(lambda: client.info("memory")["used_memory"] <= limit)
    assert 0 < client("DBSIZE") < 10000
    client("CONFIG", "SET", "maxmemory", 0)


def check_statistics(server, client):
    def cost(*commands, by=client):
        client("CONFIG", "RESETSTAT")
        by.pipeline(commands)
        figures = usage(client, C)
        return figures[b"network-bytes-in"], figures[b"network-bytes-out"]

    def size(*commands):
        return sum(len(encode(*command)) for command in commands)

    client("FLUSHALL")
    assert usage(client, C) == {b"key-count": 0}
    client("CONFIG", "SET", "cluster-slot-stats-enabled", "yes")
    store, get = ["SET", "c", "x" * 100_000], ["GET", "c"]
    assert cost(store) == (size(store), 5)
    assert cost(*[get] * 20, ["GET", "b"], ["PING"]) == (20 * size(get), 20 * 100_011)
    assert usage(client, C)[b"cpu-usec"] > 0 and usage(client, C)[b"key-count"] == 1
    for commands, replied in [([["MGET", "{c}1", "{c}2"]], 14), ([["EVAL", "return 1", 1, "c"]], 4),
                              ([["MULTI"], ["EXISTS", "c"], ["EXEC"]], 8),
                              ([["BLPOP", "{c}l", 0.001]], 5)]:
        assert cost(*commands) == (size(*commands), replied)
    assert cost(["MGET", "b", "c"]) == (0, 0)
    server.connect()("SSUBSCRIBE", "c")
    assert cost(["SPUBLISH", "c", "hi"])[1] == 4 + size(["smessage", "c", "hi"])
    (slot, _), = client("CLUSTER", "SLOT-STATS", "ORDERBY", "network-bytes-out", "LIMIT", 1)
    assert slot == C
    replica = server.connect()
    replica.send("SYNC")
    wait_until(lambda: "state=online" in client.info("replication").get("slave0", ""))
    assert cost(["INCR", "{c}n"])[1] == 4 + size(["INCR", "{c}n"])
    replica.close()


def check_losing_a_slot(server, client):
    client("FLUSHALL")
    fill(client, "b", 10)
    watcher, blocked, patient, subscriber = (server.connect() for _ in range(4))
    tracker = server.connect(3)
    watcher.pipeline([["WATCH", "{b}1"], ["MULTI"]])
    tracker.pipeline([["CLIENT", "TRACKING", "ON"], ["GET", "{b}1"]])
    assert client("CLUSTER", "FLUSHSLOT", B, "ASYNC") == "OK"
    assert watcher("EXEC") is None and tracker.read() == [b"invalidate", [b"{b}1"]]

    blocked.send("BLPOP", "b", "{b}2", 0)
    patient.send("BLPOP", "c", 0)
    subscriber.pipeline([["SSUBSCRIBE", "b"], ["SSUBSCRIBE", "f"]])
    watcher.pipeline([["MULTI"], ["GET", "b"]])
    wait_until(lambda: client.info("clients")["blocked_clients"] == 2)
    client("CONFIG", "SET", "cluster-require-full-coverage", "no")
    client("CLUSTER", "DELSLOTS", B)
    assert blocked.read() == watcher("EXEC") == "CLUSTERDOWN Hash slot not served"
    assert subscriber.read() == [b"sunsubscribe", b"b", 1]
    assert client.pipeline([["SPUBLISH", "f", 1], ["RPUSH", "c", 1]]) == [1, 1]
    assert patient.read() == [b"c", b"1"]


def test_a_node_with_every_slot(start_brisk, node):
    """One test, since a primary waits for two seconds before it serves."""
    server = start_brisk(**node, repl_diskless_sync_delay=0)
    client = serving(server)
    check_listing(client)
    check_expiry_and_eviction(client)
    check_statistics(server, client)
    check_losing_a_slot(server, client)


def test_a_key_that_leaves_a_migrating_slot_is_never_made_again(new_server, node):
    """If presence were judged without the lock, some APPEND would follow the DEL."""
    server = new_server(**node, io_threads=4).start()
    client = serving(server)
    keys = fill(client, "b", 3000)
    assert client("CLUSTER", "SETSLOT", B, "MIGRATING", THERE) == "OK"
    replies = []

    def race(command, *rest):
        racer = server.connect()
        for start in range(0, len(keys), 20):
            together.wait()
            replies.extend(racer.pipeline([command, key, *rest] for key in keys[start:start + 20]))

    together = threading.Barrier(4)
    racers = [threading.Thread(target=race, args=arguments)
              for arguments in [["DEL"], *[["APPEND", "x"]] * 3]]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    assert len(replies) == 4 * len(keys) and client("CLUSTER", "COUNTKEYSINSLOT", B) == 0
    assert {reply.split()[0] for reply in replies if isinstance(reply, Error)} <= {"ASK"}


def test_a_slot_is_flushed_under_a_snapshot(new_server, node, fault_library, tmp_path):
    server = new_server(**node, io_threads=2, rdbcompression="no")
    server.environment = {"LD_PRELOAD": str(fault_library),
                          "ASAN_OPTIONS": "verify_asan_link_order=0"}
    client = serving(server.start())

    def saved_digest():
        wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"])
        reader = new_server(dir=server.folder).start()
        return reader.connect()("DEBUG", "DIGEST")

    client("DEBUG", "POPULATE", 1000, "{b}", 10_000)  # holds up the scan before it reaches c
    fill(client, "c", 100)
    client("SET", "{c}large", "x" * 500_000)
    before = client("DEBUG", "DIGEST")
    with fault(server, "hold-snapshot-write"):
        client("BGSAVE")
        for count in 50, 20:
            assert client("CLUSTER", "FLUSHSLOT", C) == "OK"
            fill(client, "c", count)
    assert saved_digest() == before
    client("BGSAVE")
    assert saved_digest() == client("DEBUG", "DIGEST") != before


def test_any_replica_follows_a_flushed_slot(start, node):
    primary = start(**node, appendonly="yes")
    replicas = [start(kind, replicaof=f"127.0.0.1 {primary.port}") for kind in ("valkey", "redis")]
    client = serving(primary)
    caught_up(primary, *replicas)
    for db in 1, 0:
        client("SELECT", db)
        fill(client, "b", 600)
    fill(client, "c", 5)
    client.pipeline([["MULTI"], ["CLUSTER", "FLUSHSLOT", C], ["SET", "c", 1], ["EXEC"]])
    client("CLUSTER", "FLUSHSLOT", B)
    caught_up(primary, *replicas)
    primary.stop()
    for server in *replicas, primary.start():
        reader = server.connect()
        assert reader.pipeline([["KEYS", "*"], ["SELECT", 1], ["DBSIZE"]]) == [[b"c"], "OK", 0]


@pytest.mark.parametrize("peer", ["valkey", "redis"])
def test_a_replica_of_a_peer_follows_its_dump_and_its_drops(start, tmp_path, peer):
    theirs = as_node(tmp_path / "primary", line(HERE, "myself,master", "0-16383"),
                     cluster_require_full_coverage="no")
    if peer == "redis":
        del theirs["cluster_databases"]
    primary = start(peer, **theirs)
    client = primary.connect()
    client("DEBUG", "POPULATE", 2000)
    client("DEBUG", "POPULATE", 2000, "{b}")
    replica = start(**as_node(tmp_path / "replica", line(THERE, "myself,slave", primary=HERE),
                              line(HERE, "master", "0-16383", port=primary.port)))
    caught_up(primary, replica)
    reader = replica.connect()
    assert reader("DBSIZE") == 4000
    serving(primary)
    if peer == "redis":
        client("CLUSTER", "DELSLOTS", B)
    drop = ["TRIMSLOTS", "RANGES", 1, B, B] if peer == "redis" else ["CLUSTER", "FLUSHSLOT", B]
    assert client(*drop) == "OK"
    wait_until(lambda: reader("CLUSTER", "COUNTKEYSINSLOT", B) == 0)
    assert reader("TRIMSLOTS", "RANGES", 1, C, C) != "OK" and reader("DBSIZE") > 1990


def test_only_a_primary_may_leave_out_a_payloads_checksum(start):
    replica, primary = start(), FakePrimary()
    client = replica.connect()
    client("SET", "key", "value")
    unsummed = client("DUMP", "key")[:-8] + bytes(8)
    assert "checksum" in client("RESTORE", "copy", 0, unsummed)
    dump = dump_of(replica)
    client("REPLICAOF", "127.0.0.1", primary.port)
    link, _ = primary.answer(full_sync(dump) + encode("RESTORE-ASKING", "copy", 0, unsummed))
    wait_until(lambda: client("GET", "copy") == b"value")
    link.close()
    primary.listener.close()


def test_size_and_random_keys_follow_every_change(new_server, node):
    client = serving(new_server(**node).start())
    assert client("DEBUG", "SET-ACTIVE-EXPIRE", 0) == "OK"
    kept = fill(client, "b", 2)
    assert client("DBSIZE") == 2
    lost = fill(client, "c", 2)
    assert client("DBSIZE") == 4
    assert set(client.pipeline([["RANDOMKEY"]] * 300)) == {*kept, *lost}
    assert client("CLUSTER", "FLUSHSLOT", C) == "OK"
    assert client("DBSIZE") == 2
    client.pipeline(["SET", f"brief{number}", 1, "PX", 1] for number in range(2000))
    wait_until(lambda: client("GET", "brief1999") is None)
    assert set(client.pipeline([["RANDOMKEY"]] * 300)) == set(kept)
    assert client("DEL", *kept) == 2
    assert (client("RANDOMKEY"), client("DBSIZE")) == (None, 0)
