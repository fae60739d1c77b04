"""After each family's commands, replicas equal their primary, whoever is at the other end."""
import itertools

import pytest

from tests.differential.generator import INT_MAX, commands_of, groups
from tests.differential.test_replies import COUNT, FAMILIES, GROUPS_A_PIPELINE, SEED
from tests.support.data import contents
from tests.support.replication import AT_ONCE, address, caught_up, info
from tests.support.resp import Error
from tests.support.servers import wait_until

REDIS_ONLY_FIELDS = (b"idmp-", b"pids-", b"iids-")
# The peers don't replicate a consumer that got nothing, and Redis caps ENTRIESREAD on its own.
UNRELIABLE_GROUP_FIELDS = {"brisk": [], "valkey": [b"consumers"],
                           "redis": [b"consumers", b"entries-read", b"lag", b"nacked-count"]}


def replicated(server, source):
    """Reading a consumer's history counts as a delivery, and does not replicate."""
    found = contents(server, slack=0)
    for stream in (value for kind, value, _ in found.values() if kind == "stream"):
        for name in [name for name in stream if name.startswith(REDIS_ONLY_FIELDS)]:
            del stream[name]
        for group in stream[b"groups"]:
            group[b"pending"] = [entry[:2] for entry in group[b"pending"]]
            for name in UNRELIABLE_GROUP_FIELDS[source]:
                group.pop(name, None)
    return found


def check_family(name, source, seed, primary, replicas):
    client = primary.connect()
    wait_until(lambda: client("WAIT", len(replicas), 10) == len(replicas))
    sequence = groups(FAMILIES[name], f"{SEED} {seed}", COUNT // 2)
    while batch := list(itertools.islice(sequence, GROUPS_A_PIPELINE)):
        client.pipeline_trees(itertools.chain(*(commands_of(*group) for group in batch)))
    caught_up(primary, *replicas)
    expected = replicated(primary, source)
    for replica in replicas:
        assert info(replica)["unexpected_error_replies"] == 0, replica.log()
        assert replicated(replica, source) == expected, replica.program


@pytest.mark.parametrize("name", FAMILIES)
def test_replicas_of_brisk_equal_it(name, variant, start_brisk, start_peer):
    settings = FAMILIES[name].settings
    primary = start_brisk(**AT_ONCE, **settings)
    replicas = [start_brisk(replicaof=address(primary), **settings),
                start_peer("valkey", replicaof=address(primary), **settings)]
    check_family(name, "brisk", variant, primary, replicas)


@pytest.mark.parametrize("peer", ["valkey", "redis"])
@pytest.mark.parametrize("name", FAMILIES)
def test_brisk_equals_its_primary(name, peer, new_server, start_peer):
    settings = FAMILIES[name].settings
    primary = start_peer(peer, repl_diskless_sync="no", **settings)
    replica = new_server(replicaof=address(primary), **settings).start()
    check_family(name, peer, peer, primary, [replica])


def test_writes_that_valkeys_own_replicas_refuse_are_applied(new_server, start_peer):
    primary = start_peer("valkey", **AT_ONCE)
    replica = new_server(replicaof=address(primary)).start()
    caught_up(primary, replica)
    client, reader = primary.connect(), replica.connect()
    client.pipeline([["HSETEX", "h", "EX", 100, "EX", 200, "FIELDS", 1, "f", "v"],
                     ["XADD", "s", "1-1", "f", "v"], ["XADD", "s", "2-1", "f", "v"],
                     ["XGROUP", "CREATE", "s", "g", "1-1", "ENTRIESREAD", INT_MAX],
                     ["XREADGROUP", "GROUP", "g", "c", "NOACK", "STREAMS", "s", ">"]])
    caught_up(primary, replica)
    deadline = "HPEXPIRETIME", "h", "FIELDS", 1, "f"
    assert reader(*deadline) == client(*deadline) != [-2]
    assert reader("XINFO", "GROUPS", "s")[0][6:10] == [b"last-delivered-id", b"2-1",
                                                       b"entries-read", None]


def test_writes_that_only_redis_takes_from_a_client_are_applied(new_server, start_peer):
    primary = start_peer("redis", **AT_ONCE)
    replica = new_server(replicaof=address(primary)).start()
    caught_up(primary, replica)
    commands = [["SET", "a", 1, "IFNE", 0, "NX"], ["SET", "a", 2, "IFEQ", 1, "XX"],
                ["SET", "a", 3, "IFEQ", 0, "IFEQ", 2], ["ZADD", "z", 1, "a", 2, "b", "0x10", "c"],
                ["ZRANGESTORE", "y", "z", "( 1", "0x1p99999", "BYSCORE"],
                ["ZREMRANGEBYSCORE", "z", "\t2", b"0x10\0x"]]
    assert primary.connect().pipeline(commands) == ["OK", "OK", "OK", 3, 2, 2]
    caught_up(primary, replica)
    assert contents(replica) == contents(primary)
    client = new_server().start().connect()
    assert all(isinstance(reply, Error) for reply in client.pipeline(commands))


def test_comparisons_agree_with_redis_and_reach_replicas(new_server, start_peer):
    brisk, redis = new_server(**AT_ONCE).start(), start_peer("redis", **AT_ONCE)
    replicas = [start_peer("valkey", replicaof=address(brisk)),
                new_server(replicaof=address(redis)).start()]
    caught_up(brisk, replicas[0])
    caught_up(redis, replicas[1])
    digest = redis.connect().pipeline([["SET", "k", "v"], ["DIGEST", "k"], ["DEL", "k"]])[1]
    tests = [[], ["IFNE"], ["OTHER", "v"],
             *itertools.product(["IFEQ", "ifne"], ["v", "w"]),
             *itertools.product(["IFDEQ", "IFDNE"], [digest, digest.upper(), "0" * 16, "short"])]
    cases = itertools.product([["SET", "v"], ["RPUSH", "v"], ["DEL"]],
                              [["SET", "new"], ["SET", "new", "EXAT", 2**32], ["DELEX"]], tests)
    commands = [command for key, (prepare, change, test) in enumerate(cases) for command in (
        [prepare[0], key, *prepare[1:]], [change[0], key, *change[1:], *test])]
    for command, ours, theirs in zip(commands, *(server.connect().pipeline(commands)
                                                 for server in (brisk, redis))):
        assert ours == theirs, command
    caught_up(brisk, replicas[0])
    caught_up(redis, replicas[1])
    for server in brisk, *replicas:
        assert contents(server) == contents(redis)
