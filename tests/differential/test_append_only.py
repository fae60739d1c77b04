"""After a family's sequence, an append-only file holds the data, whoever wrote or reads it."""
import itertools
import shutil

import pytest

from tests.differential.generator import all_families, commands_of, groups
from tests.support.append_only import FOLDER, wait_for_rewrite
from tests.support.samples import stored
from tests.support.servers import BRISK, peer_program

FAMILIES = all_families()
GROUPS_A_PIPELINE = 40


def run_sequence(server, name, seed, count=600):
    """A third of it ends up in the base."""
    client = server.connect()
    sequence = groups(FAMILIES[name], seed, count)
    for start in range(0, count, GROUPS_A_PIPELINE):
        if start == count // 3:
            assert client("BGREWRITEAOF").endswith("started")
        batch = itertools.islice(sequence, GROUPS_A_PIPELINE)
        client.pipeline(itertools.chain(*(commands_of(*group) for group in batch)))
    wait_for_rewrite(client)


def load_copy(new_server, program, source, **settings):
    reader = new_server(program, appendonly="yes", **settings)
    shutil.copytree(source.folder / FOLDER, reader.folder / FOLDER)
    return reader.start()


def durable_contents(server):
    """Reading a stream's history counts as a delivery, but no server logs that."""
    found = stored(server)
    for kind, value, _ in found.values():
        for group in value[b"groups"] if kind == "stream" else []:
            group[b"pending"] = [entry[:2] for entry in group[b"pending"]]
    return found


@pytest.mark.parametrize("name", FAMILIES)
def test_our_file_replays_to_the_same_data(name, variant, start_brisk, new_server):
    settings = FAMILIES[name].settings
    server = start_brisk(appendonly="yes", hz=100, **settings)
    run_sequence(server, name, str(variant))
    expected = durable_contents(server)
    server.kill()
    valkey = load_copy(new_server, peer_program("valkey"), server, **settings)
    assert durable_contents(server.start()) == expected
    assert durable_contents(valkey) == expected


@pytest.mark.parametrize("peer, preamble", [("valkey", "yes"), ("valkey", "no"), ("redis", "yes"),
                                            ("redis", "no")])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_peers_file_loads_as_it_does_there(name, peer, preamble, start_peer, new_server):
    server = start_peer(peer, appendonly="yes", aof_use_rdb_preamble=preamble, hz=100,
                        aof_timestamp_enabled="yes")
    run_sequence(server, name, peer + preamble)
    server.stop()
    brisk = load_copy(new_server, BRISK, server)
    assert stored(brisk) == stored(server.start())
