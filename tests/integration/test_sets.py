"""What the comparison with Valkey can't show: random choices, large sets, and memory."""
import pytest

from tests.support.servers import wait_until

LAYOUTS = {
    "intset": [b"%d" % (number * 10**9) for number in range(-50, 50)],
    "listpack": [b"m%d" % number for number in range(100)],
    "hashtable": [b"m%d" % number for number in range(3000)],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_choices_are_members_and_repeat_only_when_asked_to(client, layout):
    members = set(LAYOUTS[layout])
    client("SADD", "s", *members)
    assert client("OBJECT", "ENCODING", "s") == layout.encode()
    for count in (1, 5, 60, len(members), 2**63 - 1):
        drawn = client("SRANDMEMBER", "s", count)
        assert len(drawn) == len(set(drawn) & members) == min(count, len(members))
    repeated = client("SRANDMEMBER", "s", -5000)
    assert len(repeated) == 5000 and set(repeated) <= members
    assert len(set(repeated)) > len(members) // 2

    popped = [client("SPOP", "s"), *client("SPOP", "s", 5), *client("SPOP", "s", len(members) // 2)]
    assert sorted(popped + client("SMEMBERS", "s")) == sorted(members)


def test_a_draw_too_large_to_answer_is_refused(client):
    client("SADD", "small", "a")
    client("SADD", "wide", "x" * 2**20)
    for key, count in [("small", -10**8 - 1), ("small", -2**63 + 1), ("wide", -10**6)]:
        assert client("SRANDMEMBER", key, count) == "ERR value is out of range"
    assert client("SRANDMEMBER", "missing", -2**62) == []


def test_a_scan_finds_the_members_that_stay_while_the_set_grows(client):
    members = set(LAYOUTS["hashtable"])
    client("SADD", "s", *members)
    cursor, found = b"0", set()
    while True:
        cursor, some = client("SSCAN", "s", cursor, "MATCH", "m*", "COUNT", 200)
        found.update(some)
        if cursor == b"0":
            break
        client("SADD", "s", *(b"new%s-%d" % (cursor, number) for number in range(100)))
    assert found == members


def test_a_difference_with_many_small_sets(client):
    members = LAYOUTS["hashtable"]
    client("SADD", "s", *members)
    client.pipeline(["SADD", member, member, "other"] for member in members[:50])
    assert set(client("SDIFF", "s", *members[:50])) == set(members[50:])
    assert client("SDIFFSTORE", "s", "s", *members[:50]) == len(members) - 50


def test_a_packed_set_outgrows_its_payload_whatever_the_settings(start_brisk):
    client = start_brisk(set_max_listpack_value=2**30).connect()
    members = [bytes([number]) * 6 * 2**20 for number in range(3)]
    assert client("SADD", "s", *members) == 3
    assert client("OBJECT", "ENCODING", "s") == b"hashtable"
    assert client("SMISMEMBER", "s", *members) == [1, 1, 1]


def test_memory_returns_after_deletion(client):
    def used():
        return client.info("memory")["used_memory"]

    before = used()
    for first in range(0, 50000, 1000):
        client("SADD", "s", *(f"member:{number:06}" for number in range(first, first + 1000)))
    client("SUNIONSTORE", "union", "s", "s")
    client("COPY", "s", "copy")
    assert used() > before + 3 * 10**6
    assert client("SINTERSTORE", "copy", "s", "missing") == 0
    assert client("DEL", "s", "union") == 2
    wait_until(lambda: used() < before + 500_000)
