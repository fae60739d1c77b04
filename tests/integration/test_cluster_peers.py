"""Brisk takes the place of Valkey and Redis in their own clusters, and gives it back."""
import pytest

from tests.integration.test_cluster_nodes import UNHURRIED, Counter, fails_over
from tests.support.cluster import (agree, configure, form, hurry, is_following, key_in,
                                   start_cluster, start_node)
from tests.support.servers import BRISK, peer_program, wait_until

PEERS = ["valkey", "redis"]


@pytest.mark.parametrize("kind", PEERS)
def test_a_live_cluster_is_taken_over_and_handed_back_and_loses_no_write(new_server, kind):
    theirs = start_cluster(new_server, [kind] * 2, **({} if kind == "redis" else UNHURRIED))
    ours = [start_node(new_server, **UNHURRIED) for _ in theirs]
    counters = [Counter(pair, key_in(pair[0], 8192 * i, 8192 * i + 8191))
                for i, pair in enumerate(zip(theirs, ours))]
    for counter in counters:
        counter.start()
    try:
        for old, new, counter in zip(theirs, ours, counters):
            counter.advance()
            new.meet(old)
            new.follow(old)
        for leaving, coming in ((theirs, ours), (ours, theirs)):
            for old, new, counter in zip(leaving, coming, counters):
                wait_until(lambda: is_following(new, old))
                agree(theirs + ours)
                assert any(fails_over(new) for _ in range(5))
                wait_until(lambda: is_following(old, new))
                counter.advance()
    finally:
        for counter in counters:
            counter.done = True
            counter.join()
    for node, counter in zip(theirs, counters):
        assert counter.answers == list(range(1, int(node("GET", counter.key)) + 1))


@pytest.mark.parametrize("kind", PEERS)
def test_a_mixed_cluster_fails_over_by_itself_both_ways(new_server, kind):
    theirs, *_, ours = nodes = start_cluster(new_server, [kind, "brisk", kind], ["brisk"])
    key = key_in(theirs, 0, 5460)
    hurry(nodes)
    for count, (old, new) in enumerate(((theirs, ours), (ours, theirs)), 1):
        if old is ours:
            theirs.start()
        wait_until(lambda: is_following(new, old))
        wait_until(lambda: old("INCR", key) == count)
        assert old("WAIT", 1, 0) == 1
        old.server.kill()
        configure(new, cluster_replica_no_failover="no")
        wait_until(lambda: new("GET", key) == b"%d" % count, 40)


def test_brisk_and_valkey_start_on_each_others_folders(new_server):
    nodes = form([start_node(new_server, "valkey", save="3600 1"),
                  start_node(new_server, "valkey", appendonly="yes")])
    story = agree(nodes)
    keys = [key_in(nodes[0], 0, 8191), key_in(nodes[0], 8192, 16383)]
    for length, program in enumerate((BRISK, peer_program("valkey")), 1):
        for node, key in zip(nodes, keys):
            assert node("RPUSH", key, length) == length
            node.server.stop()
            node.server.program = program
        for node in nodes:
            node.start()
        assert agree(nodes) == story
    assert [node("LRANGE", key, 0, -1) for node, key in zip(nodes, keys)] == [[b"1", b"2"]] * 2
