"""After each family's commands, replicas equal their primary, whoever is at the other end."""
import itertools

import pytest

from tests.differential.generator import Generator, commands_of, groups
from tests.differential.test_replies import COUNT, FAMILIES, GROUPS_A_PIPELINE, SEED
from tests.support.data import contents
from tests.support.replication import AT_ONCE, address, caught_up, info
from tests.support.servers import wait_until

REDIS_ONLY_FIELDS = (b"idmp-", b"pids-", b"iids-")


def replicated(server):
    """Reading a consumer's history counts as a delivery, and does not replicate."""
    found = contents(server, slack=0)
    for stream in (value for kind, value, _ in found.values() if kind == "stream"):
        for name in [name for name in stream if name.startswith(REDIS_ONLY_FIELDS)]:
            del stream[name]
        for group in stream[b"groups"]:
            group.pop(b"nacked-count", None)
            group[b"pending"] = [entry[:2] for entry in group[b"pending"]]
    return found


def run_family(name, salt, primary, replicas):
    client = primary.connect()
    wait_until(lambda: client("WAIT", len(replicas), 10) == len(replicas))
    sequence = groups(FAMILIES[name], f"{SEED} {salt}", COUNT // 2, tuple(Generator.SEEDS))
    while batch := list(itertools.islice(sequence, GROUPS_A_PIPELINE)):
        client.pipeline_trees(itertools.chain(*(commands_of(*group) for group in batch)))
    client("WAIT", len(replicas), 2000)
    for replica in replicas:
        assert "master_link_error" not in info(replica), replica.log()
        assert info(replica)["unexpected_error_replies"] == 0, replica.log()
    caught_up(primary, *replicas)
    expected = replicated(primary)
    for replica in replicas:
        assert replicated(replica) == expected, replica.program


@pytest.mark.parametrize("name", FAMILIES)
def test_replicas_of_brisk_equal_it(name, variant, start_brisk, start_peer):
    settings = FAMILIES[name].settings
    primary = start_brisk(**AT_ONCE, **settings)
    replicas = [start_brisk(replicaof=address(primary), **settings),
                start_peer("valkey", replicaof=address(primary), **settings)]
    run_family(name, variant, primary, replicas)


@pytest.mark.parametrize("peer", ["valkey", "redis"])
@pytest.mark.parametrize("name", FAMILIES)
def test_brisk_equals_its_primary(name, peer, new_server, start_peer):
    settings = FAMILIES[name].settings
    primary = start_peer(peer, repl_diskless_sync="no", **settings)
    run_family(name, peer, primary, [new_server(replicaof=address(primary), **settings).start()])
