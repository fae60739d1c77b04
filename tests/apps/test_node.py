import pytest

from tests.support.cluster import start_cluster

BULLMQ_OUTCOME = {
    "bulk": {"values": [n * n for n in range(500)], "completed": 500},
    "priorities": ["1/2", "3/4", "5/0", "5/3", "2097151/1"],
    "delays": [True, True],
    "retries": {"values": ["attempt 3", "failure 3"], "failed": 1},
    "flows": [54321]}


@pytest.mark.parametrize("variant, names", [
    ({"io_threads": 4}, "plain"), ({"io_threads": 4, "parallel_scripts": "yes"}, "tagged")])
def test_bullmq(run_node, names):
    assert run_node("bullmq.js", names) == BULLMQ_OUTCOME


def test_bullmq_on_a_cluster(run_node_at, new_server):
    nodes = start_cluster(new_server)
    assert run_node_at(nodes[0].port, "bullmq.js", "cluster") == BULLMQ_OUTCOME
    assert sum(node("DBSIZE") > 0 for node in nodes) > 1


def test_ioredis(run_node):
    assert run_node("ioredis.js") == {
        "pipelineErrors": 0, "scanned": 300, "user": {"id": "7"},
        "transaction": [[None, 1], [None, 42]], "brokenWatch": None, "admitted": [1, 1, 0],
        "popped": ["jobs", "first"], "message": ["news.*", "news.today", "hello"]}


def test_node_redis_caches_until_it_is_told(run_node, client):
    assert run_node("node_redis.js") == [None, "1", "1", "3", "3", "4", "4", None, None]
    assert client.info("commandstats")["cmdstat_get"].startswith("calls=5,")
