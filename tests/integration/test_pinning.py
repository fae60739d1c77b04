"""A reply holds on to what it sends and little more, and its client is charged for that."""
import pytest

from tests.support.resp import encode
from tests.support.servers import wait_until

MIB = 1 << 20


def test_slices_of_a_growing_string_cost_only_their_own_bytes(start_brisk):
    client = start_brisk(maxmemory="100mb", maxmemory_policy="allkeys-lru").connect()
    client("SET", "bystander", 1)
    client("SETRANGE", "log", 20 * MIB, "x")
    replies = client.pipeline([("GETRANGE", "log", -16384, -1), ("APPEND", "log", "y")] * 60)
    assert replies[::2] == [(b"x" + b"y" * count).rjust(16384, b"\0") for count in range(60)]
    assert client.info("stats")["evicted_keys"] == 0
    assert client.info("memory")["used_memory_peak"] < 60 * MIB


@pytest.mark.parametrize("read", [["GET", "log"], ["GETRANGE", "log", 1000, -1],
                                  ["GETRANGE", "log", 0, MIB // 4]])
def test_versions_that_a_slow_reader_holds_are_charged_to_it(read, new_server):
    server = new_server().start()
    client, reader = server.connect(), server.connect()
    length = client("SETRANGE", "log", 2 * MIB, "x")
    before = client.info("memory")["used_memory"]
    reader.socket.sendall((encode(*read) + encode("APPEND", "log", "y")) * 60)
    wait_until(lambda: client("STRLEN", "log") == length + 60)

    def uncharged():
        clients = client("CLIENT", "LIST").split()
        charged = sum(int(field[5:]) for field in clients if field.startswith(b"omem="))
        return client.info("memory")["used_memory"] - before - charged * 5 // 4
    wait_until(lambda: uncharged() < 8 * MIB, timeout=5)
