"""A cluster in an operator's hands: stock `valkey-cli --cluster`, and `make cluster`."""
import os
import signal
import socket
import subprocess
import sys

from tests.support.cluster import agree, key_in, start_node, view
from tests.support.resp import Client
from tests.support.servers import BRISK, ROOT, free_port, peer_program, wait_until


def address(node):
    return f"127.0.0.1:{node.port}"


def manage(action, *arguments, status=0):
    done = subprocess.run(
        [peer_program("valkey", "cli"), "--cluster", action, *map(str, arguments), "--cluster-yes"],
        input="yes\n", capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr
    return done.stdout


def slot_count(node):
    ranges = [list(map(int, slots.split("-"))) for slots in view(node)[node.id].slots]
    return sum(ends[-1] - ends[0] + 1 for ends in ranges)


def test_valkey_cli_builds_reshapes_mends_and_shrinks_a_cluster(new_server):
    first, second, third, extra, replica = nodes = [
        start_node(new_server, cluster_allow_replica_migration="no") for _ in range(5)]
    entry, key = address(first), key_in(first, 6000, 7000)
    keys = [key, key_in(first, 0, 11), *map("other{}".format, range(200))]

    def check(members):
        agree(members)
        assert "All 16384 slots covered" in manage("check", entry)
        reads = [node.client.pipeline([["GET", each] for each in keys]) for node in members]
        assert [[value for value in values if isinstance(value, bytes)]
                for values in zip(*reads)] == [[each.encode()] for each in keys]

    manage("create", *map(address, nodes[:3]))
    agree(nodes[:3])
    for node in nodes[:3]:
        node.client.pipeline([["SET", each, each] for each in keys])
        node("FUNCTION", "LOAD", "#!lua name=one\nredis.register_function('one', function() end)")

    manage("add-node", address(extra), entry)
    agree(nodes[:4])
    assert extra("FUNCTION", "LIST") == first("FUNCTION", "LIST") != []

    manage("reshard", entry, "--cluster-from", first.id, "--cluster-to", extra.id,
           "--cluster-slots", 12)
    check(nodes[:4])
    assert slot_count(extra) == 12

    slot = second("CLUSTER", "KEYSLOT", key)
    assert third("CLUSTER", "SETSLOT", slot, "IMPORTING", second.id) == "OK"
    assert second("CLUSTER", "SETSLOT", slot, "MIGRATING", third.id) == "OK"
    assert f"slots are open: {slot}" in manage("check", entry, status=1)
    manage("fix", entry)
    check(nodes[:4])
    assert third("EXISTS", key) == 1

    for node in (third, first, second, extra):
        node("CLUSTER", "DELSLOTS", 16383)
    assert "Not all 16384 slots" in manage("check", entry, status=1)
    manage("fix", entry)
    check(nodes[:4])

    # No slot moves while it is there: SETSLOT would wait only two seconds for it.
    manage("add-node", address(replica), entry, "--cluster-replica", "--cluster-primary-id",
           extra.id)
    assert agree(nodes)[replica.id][1] == extra.id
    wait_until(lambda: replica("DBSIZE") == extra("DBSIZE") > 0)
    manage("del-node", entry, replica.id)
    agree(nodes[:4])
    manage("rebalance", entry, "--cluster-weight", f"{extra.id}=0", "--cluster-threshold", 0.01)
    check(nodes[:4])
    assert sorted(map(slot_count, nodes[:3])) == [5461, 5461, 5462]
    manage("del-node", entry, extra.id)
    check(nodes[:3])
    assert len(view(first)) == 3 and list(view(replica)) == [replica.id]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_run_of_ports(length):
    def is_free(port):
        with socket.socket() as probe:
            try:
                return probe.bind(("127.0.0.1", port)) is None
            except OSError:
                return False

    def attempt():
        # Between two that are this process's to use.
        first, bound = sorted((free_port(), free_port()))
        ports = range(first, first + length)
        return ports[-1] <= bound and all(map(is_free, ports)) and ports
    return wait_until(attempt)


def test_the_local_cluster_serves_until_ctrl_c_and_leaves_nothing(tmp_path):
    ports = free_run_of_ports(12)
    command = [sys.executable, "-m", "tools.cluster", "--server", BRISK, "--port", str(ports[0]),
               "--cluster-port", str(ports[6]), "--cluster-node-timeout", "60000",
               "--cluster-ping-interval", "100"]
    place = {"cwd": ROOT, "env": {**os.environ, "TMPDIR": str(tmp_path)}, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **place) as tool:
        try:
            assert any("is ready" in line for line in tool.stdout)
            clients = [Client(("127.0.0.1", port)) for port in ports[:6]]
            assert [client("ROLE")[0] for client in clients] == [b"master"] * 3 + [b"slave"] * 3
            assert clients[0]("SET", "b", 1) == "OK" and clients[0]("WAIT", 1, 0) == 1

            second = subprocess.run(command, capture_output=True, timeout=60, **place)
            assert second.returncode == 1 and f"port {ports[0]} did not start" in second.stderr
            for client in clients:
                client.close()
        finally:
            tool.send_signal(signal.SIGINT)
    assert tool.returncode == 0
    assert not any(map(is_listening, ports)) and not list(tmp_path.iterdir())
