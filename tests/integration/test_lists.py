"""What comparing short random sequences can't show: long lists, layouts by size, and memory."""
from tests.support.resp import Error
from tests.support.servers import wait_until


def fill(client, key, count):
    client.pipeline(["RPUSH", key, *(f"item{n:06}" for n in range(first, first + 1000))]
                    for first in range(0, count, 1000))


def test_a_long_list_is_compact_and_gives_its_memory_back(client):
    before = client.info("memory")["used_memory"]
    fill(client, "long", 100_000)
    wait_until(lambda: 1_000_000 < client.info("memory")["used_memory"] - before < 1_500_000)
    assert client("LRANGE", "long", 54_321, 54_322) == [b"item054321", b"item054322"]
    assert client("LPOS", "long", "item000007", "RANK", -1) == 7
    assert client("LTRIM", "long", 20_000, -20_001) == "OK"
    assert client("RPOP", "long", 2) == [b"item079999", b"item079998"]
    assert client("UNLINK", "long") == 1
    wait_until(lambda: client.info("memory")["used_memory"] < before + 300_000)


def test_a_list_is_packed_as_long_as_valkeys_and_again_when_it_has_shrunk(client, valkey):
    commands = [["RPUSH", "list", "x" * 30], ["OBJECT", "ENCODING", "list"]] * 300
    replies = client.pipeline(commands)
    assert replies == valkey.connect().pipeline(commands)
    assert replies[-1] == b"quicklist"
    client("RPOP", "list", 200)
    assert client("OBJECT", "ENCODING", "list") == b"listpack"


def test_the_block_size_may_change_under_a_list(client):
    expected = []
    for size in (-5, 2, -1, 100_000, 0):
        assert client("CONFIG", "SET", "list-max-listpack-size", size) == "OK"
        added = [b"%d:%d" % (size, n) for n in range(1000)]
        client("RPUSH", "list", *added)
        client("LINSERT", "list", "BEFORE", "-5:500", size)
        expected += added
        expected.insert(expected.index(b"-5:500"), b"%d" % size)
    assert client("LRANGE", "list", 0, -1) == expected


def test_huge_indexes_and_counts(client):
    client("RPUSH", "list", "a", "b")
    for index in (2**32, 2**63 - 1, -2**63):
        assert client("LSET", "list", index, "x") == Error("ERR index out of range")
    assert client("LPOP", "list", 2**63 - 1) == [b"a", b"b"]
