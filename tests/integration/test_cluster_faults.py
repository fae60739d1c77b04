"""Real processes through a partition, absences and moves, and what the probes show of it."""
import pytest

from tests.integration.test_figures import get
from tests.integration.test_metrics import scrape
from tests.support.cluster import (agree, cluster_info, configure, form, hurry, is_following,
                                   key_in, new_node, start_cluster, start_node, view)
from tests.support.network import Network
from tests.support.replication import Frozen
from tests.support.servers import free_port, wait_until


def test_a_primary_that_is_cut_off_stops_serving_and_then_follows(new_server):
    with Network() as network:
        nodes = [network.attach(new_node(new_server)).start() for _ in range(4)]
        old, *_, new = form(nodes[:3], nodes[3:])
        key = key_in(old, 0, 5460)
        assert old("SET", key, "before") == "OK" and old("WAIT", 1, 0) == 1
        hurry(nodes)

        network.isolated = old.id
        wait_until(lambda: old("SET", key, "minority").startswith("CLUSTERDOWN"))
        configure(new, cluster_replica_no_failover="no")
        wait_until(lambda: new("APPEND", key, ", after") == len("before, after"), 40)
        assert old.role() == "master" and old("GET", key).startswith("CLUSTERDOWN")

        network.isolated = None
        wait_until(lambda: is_following(old, new))
        assert agree(nodes)[new.id][3] == ["0-5460"] and old("READONLY") == "OK"
        wait_until(lambda: old("GET", key) == b"before, after")


def test_a_spare_replica_moves_to_a_primary_that_has_lost_its_own(new_server):
    first, second, one, lost, other = nodes = start_cluster(new_server, ["brisk"] * 2,
                                                            ["brisk"] * 3)
    hurry(nodes)
    lost.server.kill()
    wait_until(lambda: any(is_following(node, second) for node in (one, other)), 40)
    wait_until(lambda: any(is_following(node, first) for node in (one, other)))


def test_a_stale_primary_is_corrected_and_finds_its_successor_on_another_port(new_server):
    old, witness, new = start_cluster(new_server, ["brisk"] * 2, ["brisk"])
    old.server.stop()
    assert new("CLUSTER", "FAILOVER", "TAKEOVER") == "OK"
    wait_until(lambda: view(witness)[new.id].slots == ["0-8191"])
    new.server.stop()

    old.start()
    wait_until(lambda: old.role() == "slave")
    assert cluster_info(old)["cluster_stats_messages_update_received"] > 0

    (new.server.folder / "server.log").rename(new.server.folder / "earlier.log")
    moved = start_node(new_server, folder=new.server.folder)
    assert moved.id == new.id
    wait_until(lambda: is_following(old, moved))
    agree([old, witness, moved])
    assert witness("GET", key_in(old, 0, 8191)).endswith(f":{moved.port}")


@pytest.mark.parametrize("primary, replica", [("brisk", "valkey"), ("valkey", "brisk")])
def test_a_late_replica_learns_of_open_slots(new_server, primary, replica):
    nodes = [start_node(new_server, kind) for kind in (primary, "brisk", replica)]
    first, second, late = nodes
    form(nodes[:2])
    late.meet(first)
    agree(nodes)
    assert first("CLUSTER", "SETSLOT", 5, "MIGRATING", second.id) == "OK"
    assert first("CLUSTER", "SETSLOT", 9000, "IMPORTING", second.id) == "OK"
    late.follow(first)
    wait_until(lambda: view(late)[late.id].slots == [f"[5->-{second.id}]",
                                                     f"[9000-<-{second.id}]"])


def test_a_link_that_is_not_read_is_closed_at_its_limit_and_dialled_again(new_server):
    first, second = nodes = start_cluster(new_server, ["brisk"] * 2)
    payload = b"x" * 2**20

    def held():
        stats = first("MEMORY", "STATS")
        return stats[stats.index(b"cluster.links") + 1]

    def overflows():
        return cluster_info(first)["total_cluster_links_buffer_limit_exceeded"]

    with Frozen(second.server):
        for _ in range(48):  # well over what the kernel holds
            assert first("PUBLISH", "news", payload) == 0
        wait_until(lambda: held() > 4 * len(payload))
        assert overflows() == 0
        configure(first, cluster_link_sendbuf_limit=len(payload))
        assert first("PUBLISH", "news", "more") == 0
        wait_until(overflows)
        wait_until(lambda: held() < 4 * len(payload))
    agree(nodes)


def test_the_probes_follow_the_state_of_the_cluster(new_server):
    node = start_node(new_server, metrics_port=free_port())

    def probes():
        status, body = get(node.server, "/readyz")
        figures = scrape(node.server.settings["metrics_port"])
        return (status, body.split(":")[0].strip(), figures["redis_cluster_state"],
                figures["redis_cluster_slots_ok"])

    assert probes() == (503, "clusterdown", 0, 0)
    assert node("CLUSTER", "ADDSLOTSRANGE", 0, 16383) == "OK"
    wait_until(lambda: probes() == (200, "ready", 1, 16384))
    assert node("CLUSTER", "DELSLOTS", 7) == "OK"
    wait_until(lambda: probes() == (503, "clusterdown", 0, 16383))
    assert get(node.server, "/healthz")[0] == 200
