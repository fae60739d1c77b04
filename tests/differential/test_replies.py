"""Brisk and Valkey get the same commands, and must give the same replies, events and data.

DIFFERENTIAL_SEED and DIFFERENTIAL_COUNT choose other and longer sequences.
"""
import itertools
import os

import pytest

from tests.differential.generator import Generator, all_families, commands_of, groups
from tests.support.data import contents

SEED = int(os.environ.get("DIFFERENTIAL_SEED", 1))
COUNT = int(os.environ.get("DIFFERENTIAL_COUNT", 2000))
GROUPS_A_PIPELINE = 40
FAMILIES = all_families()


class Side:
    def __init__(self, server, protocol):
        self.client = server.connect(protocol)
        self.listener = server.connect()
        assert self.client("CONFIG", "SET", "notify-keyspace-events", "EAnm") == "OK"
        self.listener("PSUBSCRIBE", "__keyevent@*")

    def run(self, batch):
        """For each group, its comparable replies and the events that it caused."""
        commands = [commands_of(*group) + [["PUBLISH", "__keyevent@", ""]] for group in batch]
        replies = iter(self.client.pipeline_trees(itertools.chain(*commands)))
        return [(comparable(*group, list(itertools.islice(replies, len(sent)))[:-1]), self.events())
                for group, sent in zip(batch, commands)]

    def events(self):
        messages = iter(lambda: tuple(self.listener.read()[2:]), (b"__keyevent@", b""))
        return list(messages)


def comparable(steps, in_transaction, replies):
    before = []
    if in_transaction:
        if not isinstance(replies[-1][1], list):
            return replies
        before, replies = replies[:-1], replies[-1][1]
    assert len(replies) == len(steps)
    return before + [step.compare(reply) for step, reply in zip(steps, replies)]


def describe(group):
    return [[word[:40] if isinstance(word, bytes) else word for word in command[:30]]
            for command in commands_of(*group)]


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_family_agrees_with_valkey(name, protocol, variant, start_brisk, start_peer):
    family = FAMILIES[name]
    servers = start_brisk(**family.settings), start_peer(family.peer, **family.settings)
    brisk, valkey = (Side(server, protocol) for server in servers)
    kinds = [kind for kind, seed in Generator.SEEDS.items()
             if "unknown command" not in brisk.client(seed[0])]
    if family.peer == "redis":
        kinds.remove("stream")  # it describes them with more fields
    sequence = groups(family, f"{SEED} {protocol} {variant}", COUNT, kinds)
    while batch := list(itertools.islice(sequence, GROUPS_A_PIPELINE)):
        for group, ours, theirs in zip(batch, brisk.run(batch), valkey.run(batch)):
            if ours != theirs:
                pytest.fail(f"{describe(group)}\n brisk: {ours!s:.1500}\nvalkey: {theirs!s:.1500}",
                            pytrace=False)
    assert contents(servers[0]) == contents(servers[1])
