"""Nodes of a cluster as real processes: joining, failing over, the bus, and nodes.conf."""
import re
import socket
import ssl
import struct
import threading

import pytest

from tests.support.certificates import Certificates
from tests.support.cluster import (agree, cluster_info, form, key_in, new_node, start_cluster,
                                   start_node, view)
from tests.support.replication import Frozen, caught_up, syncs
from tests.support.resp import Client, Error
from tests.support.servers import ROOT, free_port, skip, wait_until

SAMPLE = (ROOT / "tests/fixtures/nodes-0.1/nodes.conf").read_text()
UNHURRIED = {"cluster_manual_failover_timeout": 30000}
IMPATIENT = {"cluster_node_timeout": 1000, "cluster_replica_validity_factor": 0}


def test_a_lone_node_answers_as_valkey_does(new_server):
    calls = """SLOTS; SHARDS; NODES; INFO; LINKS; BUMPEPOCH; BUMPEPOCH; SET-CONFIG-EPOCH -1;
        SET-CONFIG-EPOCH x; SET-CONFIG-EPOCH 4; ADDSLOTS x; ADDSLOTS 16384; ADDSLOTS 1 1;
        ADDSLOTS 1; ADDSLOTS 1; ADDSLOTS 1 x; DELSLOTS 2; DELSLOTS 1 1; ADDSLOTSRANGE 1 2 3;
        ADDSLOTSRANGE 5 2;
        ADDSLOTSRANGE 2 5 4 6; ADDSLOTSRANGE 2 x; ADDSLOTSRANGE 2 8000; DELSLOTSRANGE 7 9;
        DELSLOTS 11; SLOTS; SHARDS; NODES; MEET a 1; MEET 1.2 x; MEET ::1 1 x; MEET ::1 70000;
        MEET ::1 60000; MEET ::1 1 70000; MEET ::1 0; MEET ::1 1 2 3; FORGET x; FORGET ME;
        REPLICATE x; REPLICATE ME; REPLICATE NO ONE; REPLICATE a b; REPLICAS x; SLAVES ME;
        COUNT-FAILURE-REPORTS x; COUNT-FAILURE-REPORTS ME; FAILOVER; FAILOVER x;
        FAILOVER FORCE TAKEOVER; FAILOVER FORCE REPLICAID ME; RESET x; RESET SOFT x; SAVECONFIG;
        SETSLOT x STABLE; SETSLOT 1 x; SETSLOT 1 STABLE x; SETSLOT 1 STABLE TIMEOUT;
        SETSLOT 1 STABLE TIMEOUT x; SETSLOT 1 STABLE TIMEOUT -1; SETSLOT 1 NODE; SETSLOT 1 NODE x;
        SETSLOT 1 MIGRATING x; SETSLOT 0 MIGRATING x; SETSLOT 1 IMPORTING x; SETSLOT 0 IMPORTING x;
        SETSLOT 1 MIGRATING ME; SETSLOT 0 IMPORTING ME; SETSLOT 0 NODE ME TIMEOUT 5; NODES;
        FLUSHSLOTS; NODES; ADDSLOTS 3; RESET; NODES"""

    def answers(kind):
        node = start_node(new_server, kind, cluster_announce_port=7, cluster_announce_bus_port=8,
                          cluster_announce_hostname="a.example", availability_zone="north")
        client = node.server.connect(protocol=3)
        return [(call, re.sub("[0-9a-f]{40}", "ID",
                              repr(client("CLUSTER", *re.sub(r"\bME\b", node.id, call).split()))))
                for call in calls.split(";")]
    for ours, theirs in zip(answers("brisk"), answers("valkey")):
        assert ours == theirs


def test_nodes_join_move_a_slot_and_leave(new_server, variant):
    first, second, replica = start_cluster(new_server, ["brisk"] * 2, ["brisk"], **variant)
    assert first.client.info()["redis_mode"] == "cluster" and b"cluster" in first("HELLO")
    key = key_in(first, 0, 8191)
    assert second("GET", key).endswith(f" 127.0.0.1:{first.port}")

    assert first("CLUSTER", "SETSLOT", 5, "MIGRATING", second.id, "TIMEOUT", 0) == "OK"
    assert view(replica)[replica.id].slots == [f"[5->-{second.id}]"]
    with Frozen(replica.server):
        answer = first("CLUSTER", "SETSLOT", 6, "NODE", first.id, "TIMEOUT", 9)
    assert answer.startswith("NOREPLICAS")
    assert second("CLUSTER", "SETSLOT", 5, "IMPORTING", first.id) == "OK"
    assert second("CLUSTER", "SETSLOT", 5, "NODE", second.id) == "OK"
    wait_until(lambda: view(first)[first.id].slots == ["0-4", "6-8191"])

    assert first("SET", key, 1) == "OK" and first("WAIT", 1, 0) == 1
    assert first("CLUSTER", "FORGET", replica.id) == "OK"
    wait_until(lambda: replica.id not in view(second))
    assert replica("CLUSTER", "RESET") == "OK"
    assert (replica.role(), replica("DBSIZE"), list(view(replica))) == ("master", 0, [replica.id])


class Counter(threading.Thread):
    """Increments a key at whichever node has it, and keeps the answers."""

    def __init__(self, nodes, key):
        super().__init__()
        self.clients, self.key = [node.server.connect() for node in nodes], key
        self.answers, self.done = [], False

    def run(self):
        while not self.done:
            answer = self.clients[0]("INCR", self.key)
            if isinstance(answer, Error) and answer.startswith("MOVED"):
                self.clients.reverse()
            else:
                self.answers.append(answer)

    def advance(self):
        goal = len(self.answers) + 20
        wait_until(lambda: len(self.answers) > goal)


def fails_over(node):
    def timeouts():
        return len(re.findall("failover (has )?timed out", node.server.log()))
    before = timeouts()
    assert node("CLUSTER", "FAILOVER") == "OK"
    wait_until(lambda: node.role() == "master" or timeouts() > before, 40)
    return node.role() == "master"


@pytest.mark.parametrize("kind", ["brisk", "valkey", "redis"])
def test_manual_failover_there_and_back_loses_no_write(new_server, kind):
    patience = {} if kind == "redis" else UNHURRIED
    old, other, new = nodes = start_cluster(new_server, [kind, "brisk"], ["brisk"], **patience)
    counter = Counter([old, new], key_in(old, 0, 8191))
    counter.start()
    try:
        for leaving, coming in ((old, new), (new, old)):
            counter.advance()
            # Redis gives up after five seconds, which a stall of the machine can outlast.
            assert any(fails_over(coming) for _ in range(5))
            wait_until(lambda: leaving.role() == "slave")
            wait_until(lambda: leaving.client.info("replication")["master_link_status"] == "up")
            assert agree(nodes)[coming.id][3] == ["0-8191"]
        counter.advance()
    finally:
        counter.done = True
        counter.join()
    assert counter.answers == list(range(1, len(counter.answers) + 1))
    assert syncs(new.server)[0] == 0


def test_a_killed_a_frozen_and_a_wedged_primary_are_replaced(new_server):
    nodes = start_cluster(new_server, ["brisk"] * 3, ["brisk"])
    pair, key = [nodes[0], nodes[3]], key_in(nodes[0], 0, 5460)
    assert pair[0]("SET", key, "kept") == "OK" and pair[0]("WAIT", 1, 0) == 1
    assert pair[0]("SAVE") == "OK"
    for node in nodes:
        node.server.settings.update(IMPATIENT)
        for name, value in IMPATIENT.items():
            assert node("CONFIG", "SET", name.replace("_", "-"), value) == "OK"

    def roles():
        """A stall of the machine may have swapped them."""
        agree(nodes)
        replica = wait_until(lambda: next(
            (node for node in pair if node.client.info().get("master_link_status") == "up"), None))
        primary = pair[replica is pair[0]]
        return primary, lambda: wait_until(lambda: replica("GET", key) == b"kept", 40)

    primary, is_replaced = roles()
    primary.server.kill()
    is_replaced()
    primary.start()

    primary, is_replaced = roles()
    with Frozen(primary.server):
        is_replaced()

    primary, is_replaced = roles()
    primary.server.connect().send("DEBUG", "SLEEP", 100)
    try:
        wait_until(lambda: "leaving the bus" in primary.server.log())
        is_replaced()
    finally:
        primary.server.kill()


def test_takeover_and_force_hand_the_slots_on(new_server):
    first, second, third = nodes = start_cluster(new_server, ["brisk"], ["brisk"] * 2, **UNHURRIED)
    for node, manner in ((second, "TAKEOVER"), (third, "FORCE")):
        assert node("CLUSTER", "FAILOVER", manner) == "OK"
        wait_until(lambda: node.role() == "master")
        wait_until(lambda: all(view(other)[node.id].slots for other in nodes))
        assert agree(nodes)[node.id][3] == ["0-16383"]
    assert third("SHUTDOWN", "SAFE").startswith("ERR Errors trying")
    assert first("CLUSTER", "REPLICATE", "NO", "ONE") == "OK"
    assert first("CLUSTER", "MYSHARDID") != third("CLUSTER", "MYSHARDID")


def test_a_primary_that_stops_names_its_successor(new_server):
    nodes = start_cluster(new_server, ["brisk"] * 3, ["brisk"], shutdown_on_sigterm="failover",
                          **UNHURRIED)
    nodes[0].server.stop()
    wait_until(lambda: nodes[3].role() == "master")


def test_the_bus_over_tls_needs_a_certificate(new_server, tmp_path):
    certificates = Certificates(tmp_path)
    first, second = form([start_node(new_server, tls_cluster="yes", tls_port=free_port(),
                                     tls_auth_clients="no", **certificates.settings())
                          for _ in range(2)])
    tls_port = second.server.settings["tls_port"]
    plain = socket.create_connection(("127.0.0.1", first.server.settings["tls_port"]))
    with certificates.context().wrap_socket(plain) as secure:
        assert f":{tls_port}@" in view(Client(secure))[second.id].address
    assert f":{second.port}@" in view(first)[second.id].address

    def is_answered(name):
        plain = socket.create_connection(("127.0.0.1", first.bus_port), 20)
        try:
            with certificates.context(name).wrap_socket(plain) as link:
                link.sendall(message(PING))
                return link.recv(4) == b"RCmb"
        except (ssl.SSLError, ConnectionError):
            return False
    assert is_answered("server") and not is_answered(None)


def test_nodes_meet_over_ipv6(new_server):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        skip("this machine has no IPv6")
    first, second = form([start_node(new_server, bind="127.0.0.1 ::1") for _ in range(2)], ip="::1")
    assert view(first)[second.id].address == f"::1:{second.port}@{second.bus_port}"


PING, FAIL, PUBLISH = 0, 3, 4


def message(type_, body=b"", length=None, gossip=0, sender=b"f" * 40):
    header = struct.pack(">4sIHHHH24x40s", b"RCmb", length or 2256 + len(body), 1, 1, type_, gossip,
                         sender)
    return header.ljust(2256, b"\0") + body


def test_a_bad_message_closes_its_link_and_no_other(new_server):
    node = start_node(new_server)
    good = Client(("127.0.0.1", node.bus_port))
    for bad in (b"GET / HTTP/1.1\r\n\r\n", message(PING, length=20), message(PING, length=2**31),
                message(PUBLISH, length=2**29), message(PING, gossip=1), message(PING, b"x" * 8),
                message(FAIL, b"short"), message(PING, sender=b"no id"),
                message(PUBLISH, struct.pack(">II", 2**32 - 1, 1))):
        link = Client(("127.0.0.1", node.bus_port))
        link.socket.sendall(bad)
        assert link.is_closed()
        link.close()
    good.socket.sendall(message(99) + message(PING))
    assert good.file.read(80)[40:] == node.id.encode()
    good.close()
    assert cluster_info(node)["cluster_known_nodes"] == 1


def with_file(new_server, text, kind="brisk"):
    node = new_node(new_server, kind)
    (node.server.folder / "nodes.conf").write_bytes(text.encode())
    return node


def test_the_sample_file_loads_and_valkey_reads_what_is_saved(new_server):
    node = with_file(new_server, "\ufeff\r\n" + SAMPLE.replace("\n", "\r\n\r\n")).start()
    saved = (node.server.folder / "nodes.conf").read_text()

    def timeless(text):
        return re.sub(r" \d+ 0 (\d) disc", r" 0 0 \1 disc", text)
    assert timeless(saved) == SAMPLE.replace(":1@2", f":{node.port}@{node.bus_port}")
    theirs, ours = view(with_file(new_server, saved, "valkey").start()), view(node)
    assert {id_: (line.primary, line.slots) for id_, line in theirs.items()} == {
        id_: (line.primary, line.slots) for id_, line in ours.items()}
    second = new_node(new_server, folder=node.server.folder)
    assert "another server is using it" in second.server.refuses_to_start()


@pytest.mark.parametrize("damage, line", [
    (("8003-16383", "8002-16383"), 2), (("8001 ", "16384 "), 2), (("slave,", "slav,"), 3),
    (("myself,", ""), 5), (("vars currentEpoch 7 lastVoteEpoch 6\n", ""), 4)])
def test_a_damaged_file_stops_the_start_and_stays(new_server, damage, line):
    text = SAMPLE.replace(*damage)
    node = with_file(new_server, text)
    assert f"Can't use nodes.conf: line {line}: " in node.server.refuses_to_start()
    assert (node.server.folder / "nodes.conf").read_text() == text


def test_a_rewritten_replica_starts_again_as_one(new_server, tmp_path):
    config = tmp_path / "brisk.conf"
    config.write_text("")
    primary, replica = form([start_node(new_server)], [start_node(new_server, config_file=config)])
    assert replica("CONFIG", "REWRITE") == "OK"
    replica.server.stop()
    caught_up(primary.server, replica.start().server)
    assert "not allowed in cluster mode" in new_node(
        new_server, replicaof=f"127.0.0.1 {primary.port}").server.refuses_to_start()


@pytest.mark.parametrize("kind", ["brisk", "valkey", "redis"])
def test_what_is_published_crosses_the_bus(new_server, kind):
    first, second, _ = nodes = start_cluster(new_server, ["brisk", kind], ["brisk"])
    key = key_in(first, 0, 8191)
    listeners = [node.server.connect() for node in nodes]
    for listener in listeners:
        listener("SUBSCRIBE", "news")
    listeners[2]("SSUBSCRIBE", key)
    for node, payload in ((first, b"small"), (second, b"back"), (first, b"x" * 5_000_000)):
        assert node("PUBLISH", "news", payload) == 1
        assert all(listener.read() == [b"message", b"news", payload] for listener in listeners)
    assert first("SPUBLISH", key, "here") == 0
    assert listeners[2].read() == [b"smessage", key.encode(), b"here"]
