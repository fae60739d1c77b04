"""What comparing replies can't show of hashes: expiry over time, chance, size and memory."""
import time

import pytest

from tests.support.resp import Error
from tests.support.servers import wait_until

PACKED_AND_TABLE = pytest.mark.parametrize("size", [6, 3000])


def fill(client, size, key="h"):
    names = [b"field:%d" % i for i in range(size)]
    assert client("HSET", key, *(word for name in names for word in (name, name[6:]))) == size
    return names


def expire_soon(client, names, key="h"):
    assert client("HPEXPIRE", key, 1, "FIELDS", len(names), *names) == [1] * len(names)


def hide(client, names):
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    expire_soon(client, names)
    wait_until(lambda: client("HGET", "h", names[0]) is None)


def scan(client):
    cursor, found = client("HSCAN", "h", 0, "NOVALUES")
    while cursor != b"0":
        cursor, more = client("HSCAN", "h", cursor, "NOVALUES", "COUNT", 50)
        found += more
    return set(found)


@PACKED_AND_TABLE
def test_expired_fields_are_hidden_before_they_are_removed(client, size):
    names = fill(client, size)
    live, gone = names[:2], names[2]
    hide(client, names[2:])
    assert client("HLEN", "h") == size
    assert sorted(client("HKEYS", "h")) == live
    assert scan(client) == set(live)
    assert sorted(client("HRANDFIELD", "h", 5)) == live
    assert set(client("HRANDFIELD", "h", -50)) <= set(live)
    assert client("HRANDFIELD", "h") in live
    assert client("HEXISTS", "h", gone) == client("HDEL", "h", gone) == 0
    assert client("HTTL", "h", "FIELDS", 1, gone) == [-2]
    assert client("HPERSIST", "h", "FIELDS", 1, gone) == [-2]


@pytest.mark.parametrize("size", [1, 100])
def test_writing_an_expired_field_starts_afresh(client, size):
    name = b"field:0"
    writes = [["HSET", "h", name, 1], ["HSETNX", "h", name, 1], ["HINCRBY", "h", name, 1],
              ["HSETEX", "h", "FNX", "KEEPTTL", "FIELDS", 1, name, 1]]
    fill(client, size)
    client("HSET", "h", name, 7)
    for write in writes:
        hide(client, [name])
        assert client(*write) == 1
        assert client("HGET", "h", name) == b"1"
        assert client("HTTL", "h", "FIELDS", 1, name) == [-1]
    assert client.info("stats")["expired_fields"] == len(writes)


@PACKED_AND_TABLE
def test_expired_fields_are_reclaimed_untouched(start_brisk, size):
    server = start_brisk(notify_keyspace_events="Exg")
    client, listener = server.connect(), server.connect()
    listener("PSUBSCRIBE", "__keyevent@*")
    names = fill(client, size)
    client("HPEXPIRE", "h", 10**8, "FIELDS", 1, names[0])
    expire_soon(client, names[2:])
    wait_until(lambda: client.info("stats")["expired_fields"] == size - 2)
    assert client("HLEN", "h") == 2
    expire_soon(client, names[:2])
    wait_until(lambda: client("DBSIZE") == 0)
    events = iter(lambda: listener.read()[2], b"__keyevent@0__:del")
    assert set(events) == {b"__keyevent@0__:hexpired"}


def test_deadlines_of_fields_follow_a_renamed_or_copied_key(client):
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    expire_soon(client, fill(client, 3))
    assert client("COPY", "h", "copy", "DB", 1) == 1
    assert client("RENAME", "h", "renamed") == "OK"
    client("DEBUG", "SET-ACTIVE-EXPIRE", 1)
    wait_until(lambda: client.info("stats")["expired_fields"] == 6)
    assert not client.info("keyspace")


def test_a_postponed_deadline_is_honoured(client):
    names = fill(client, 2)
    client.pipeline([["MULTI"], ["HPEXPIRE", "h", 1, "FIELDS", 2, *names],
                     ["HEXPIRE", "h", 1000, "FIELDS", 1, names[0]], ["EXEC"]])
    wait_until(lambda: client("HLEN", "h") == 1)
    assert client("HEXPIRETIME", "h", "FIELDS", 1, names[0])[0] > time.time()


@PACKED_AND_TABLE
def test_random_fields_are_distinct_and_varied(client, size):
    names = set(fill(client, size))
    for count in (1, size // 3, size - 1, size + 1):
        chosen = client("HRANDFIELD", "h", count, "WITHVALUES")
        assert len(chosen) == 2 * len(set(chosen[::2]) & names) == 2 * min(count, size)
        assert chosen[1::2] == [name[6:] for name in chosen[::2]]
    for count in (2, -2):
        samples = client.pipeline([["HRANDFIELD", "h", count]] * 200)
        assert len({name for sample in samples for name in sample}) >= min(size, 200)
    assert client("HRANDFIELD", "h", -2**40) == Error("ERR value is out of range")


def test_a_hash_stays_whole_beyond_the_largest_pack(start_brisk):
    client = start_brisk(hash_max_listpack_value="64mb").connect()
    value = b"v" * 6_000_000
    for name in "abc":
        assert client("HSET", "h", name, value) == 1
    assert client("HMGET", "h", "a", "c") == [value, value]


def test_memory_returns_after_deletion(client):
    def used():
        return client.info("memory")["used_memory"]

    before = used()
    for key in range(10):
        names = fill(client, 3000, key)
        client("HEXPIRE", key, 1000, "FIELDS", 1000, *names[:1000])
    grown = used() - before
    assert grown > 500_000
    for key in range(10):
        assert client("HDEL", key, *names) if key % 2 else client("DEL", key)
    wait_until(lambda: used() - before < grown / 4)
