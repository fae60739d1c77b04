"""What the comparison with Valkey can't show: waiting, random choices, large sets, and memory."""
import random

import pytest

from tests.support.servers import wait_until


def fill(client, key, scores):
    pairs = [(score, member) for member, score in scores.items()]
    client.pipeline(["ZADD", key, *(word for pair in pairs[first:first + 100] for word in pair)]
                    for first in range(0, len(pairs), 100))


def numbered(count):
    return {b"member:%06d" % number: number for number in range(count)}


def test_waiters_are_served_in_turn(server, client):
    commands = [["BZPOPMIN", "other", "z", 0], ["BZMPOP", 0, 1, "z", "MAX", "COUNT", 2],
                ["BZPOPMAX", "z", 0]]
    waiters = [server.connect() for _ in commands]
    for count, (waiter, command) in enumerate(zip(waiters, commands), 1):
        waiter.send(*command)
        wait_until(lambda: client.info("clients")["blocked_clients"] == count)
    assert client("ZADD", "z", 1, "a", 2, "b", 3, "c") == 3
    assert waiters[0].read() == [b"z", b"a", b"1"]
    assert waiters[1].read() == [b"z", [[b"c", b"3"], [b"b", b"2"]]]
    assert client("EXISTS", "z") == 0
    client("SADD", "plain", "d")
    assert client("ZUNIONSTORE", "z", 1, "plain") == 1
    assert waiters[2].read() == [b"z", b"d", b"1"]


@pytest.mark.parametrize("count", [100, 3000])
def test_random_choices_are_members_and_repeat_only_when_asked_to(client, count):
    scores = numbered(count)
    fill(client, "z", scores)
    for wanted in (1, 60, count, 2**61):
        drawn = client("ZRANDMEMBER", "z", wanted, "WITHSCORES")
        assert len(drawn) == 2 * len(set(drawn[::2])) == 2 * min(wanted, count)
        assert [scores[member] for member in drawn[::2]] == [int(score) for score in drawn[1::2]]
    repeated = client("ZRANDMEMBER", "z", -5000)
    assert len(repeated) == 5000 and count // 2 < len(set(repeated) & set(scores))
    assert client("ZRANDMEMBER", "z", -2**61) == "ERR value is out of range"


@pytest.mark.parametrize("count", [120, 6000])
def test_ranks_and_ranges_follow_changes(client, count):
    g = random.Random(1)
    scores = {member: g.randrange(50) for member in numbered(count)}
    fill(client, "z", scores)
    for spread in (2**15, 2**31, 2**40):
        changed = {member: g.randrange(-spread, spread) for member in g.sample(list(scores), 30)}
        fill(client, "z", changed)
        scores.update(changed)
        order = sorted(scores, key=lambda member: (scores[member], member))
        assert client("ZRANGE", "z", 0, -1, "REV") == order[::-1]
        ranks = g.sample(range(len(order)), 20)
        assert client.pipeline(["ZRANK", "z", order[rank]] for rank in ranks) == ranks
        inside = [member for member in order if 10 < scores[member] <= 30]
        assert client("ZRANGEBYSCORE", "z", "(10", 30, "LIMIT", 3, 2**62) == inside[3:]
        assert client("ZRANGEBYSCORE", "z", "(10", 30, "LIMIT", -1, 5) == []
        assert client("ZREMRANGEBYRANK", "z", count // 4, count // 3) > 0
        for member in order[count // 4:count // 3 + 1]:
            del scores[member]
    cursor, found = None, []
    while cursor != b"0":
        cursor, some = client("ZSCAN", "z", cursor or 0, "COUNT", 500)
        found += some
    assert dict(zip(found[::2], map(int, found[1::2]))) == scores


def test_aggregate_count_adds_up_the_weights_of_the_sets_that_have_a_member(client):
    client("ZADD", "a", 5, "x", 6, "y")
    client("SADD", "b", "x")
    assert client("ZUNION", 2, "a", "b", "AGGREGATE", "COUNT", "WITHSCORES") == [
        b"y", b"1", b"x", b"2"]
    assert client("ZINTERSTORE", "a", 2, "a", "b", "WEIGHTS", 2, 3, "AGGREGATE", "count") == 1
    assert client("ZSCORE", "a", "x") == b"5"


def test_a_packed_set_outgrows_its_offsets_whatever_the_settings(start_brisk):
    client = start_brisk(zset_max_listpack_value=2**30).connect()
    members = [bytes([number]) * 30000 for number in range(3)]
    for member, encoding in zip(members, [b"listpack", b"listpack", b"skiplist"]):
        assert client("ZADD", "z", 0, member) == 1
        assert client("OBJECT", "ENCODING", "z") == encoding
    assert client("ZRANGE", "z", 0, -1) == members


def test_a_search_for_any_few_places_and_at_the_edges_of_the_map(client):
    client("GEOADD", "map", 180, 0, "east", -180, 0, "west", 179.99, 0, "near", 0, 85.05112878, "n")
    search = ["GEOSEARCH", "map", "FROMMEMBER", "west", "BYRADIUS", 5, "km"]
    assert client(*search, "ASC") == [b"west", b"east", b"near"]
    some = client(*search, "COUNT", 2, "ANY")
    assert len(set(some) & {b"west", b"east", b"near"}) == len(some) == 2
    assert len(client("GEORADIUS", "map", 0, 0, "inf", "m")) == 4


def test_memory_returns_after_deletion(client):
    def used():
        return client.info("memory")["used_memory"]

    before = used()
    fill(client, "z", numbered(30000))
    client("ZUNIONSTORE", "union", 2, "z", "z")
    client("COPY", "z", "copy")
    assert used() > before + 3 * 10**6
    assert client("ZREMRANGEBYRANK", "union", 0, -2) == 29999
    assert client("ZREMRANGEBYSCORE", "copy", "-inf", "+inf") == 30000
    assert client("DEL", "z") == 1
    wait_until(lambda: used() < before + 500_000)
