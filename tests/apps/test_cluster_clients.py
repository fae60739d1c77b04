"""Libraries' cluster clients stay open, and subscribed, while their slot changes hands."""
import contextlib
import subprocess

import pytest
from redis.cluster import RedisCluster

from tests.integration.test_cluster_nodes import UNHURRIED, fails_over
from tests.support.cluster import agree, start_cluster
from tests.support.servers import wait_until
from tools.node import APPS

KEY, SLOT = "b", 3300


@contextlib.contextmanager
def node_client(port, library):
    with subprocess.Popen(["node", APPS / "cluster_client.js", str(port), library, KEY], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        def count():
            print(file=program.stdin, flush=True)
            return int(program.stdout.readline())
        try:
            yield count
        finally:
            program.kill()


@contextlib.contextmanager
def python_client(port, _):
    """Debian's redis-py has no calls for shard channels."""
    with RedisCluster("127.0.0.1", port, socket_timeout=30) as cluster, cluster.pubsub() as plain:
        plain.subscribe(KEY)
        assert plain.get_message(timeout=30)["type"] == "subscribe"

        def count():
            value = cluster.incr(KEY)
            cluster.publish(KEY, value)
            assert plain.get_message(timeout=30)["data"] == b"%d" % value
            return value
        yield count


@pytest.mark.parametrize("library", ["redis-py", "ioredis", "node-redis"])
def test_a_client_follows_a_failover_and_a_moved_slot(new_server, node_modules, library):
    old, target, _, new = nodes = start_cluster(new_server, ["brisk"] * 3, ["brisk"], **UNHURRIED)
    with (python_client if library == "redis-py" else node_client)(old.port, library) as count:
        assert count() == 1

        assert fails_over(new)
        agree(nodes)
        assert count() == 2 and new("GET", KEY) == b"2"

        wait_until(lambda: new("WAIT", 1, 100) == 1)
        assert target("CLUSTER", "SETSLOT", SLOT, "IMPORTING", new.id, "TIMEOUT", 0) == "OK"
        assert new("CLUSTER", "SETSLOT", SLOT, "MIGRATING", target.id, "TIMEOUT", 0) == "OK"
        assert new("MIGRATE", "127.0.0.1", target.port, KEY, 0, 30000) == "OK"
        assert count() == 3  # by way of ASK

        for node in (target, new):
            assert node("CLUSTER", "SETSLOT", SLOT, "NODE", target.id, "TIMEOUT", 0) == "OK"
        agree(nodes)
        assert count() == 4 and target("GET", KEY) == b"4"
