"""Whatever numbers the commands are given, what they leave must replicate, replay and load again.

Valkey is no reference here, since some of its counters wrap.
"""
import itertools
import random

import pytest

from tests.differential.generator import INT_MAX, INT_MIN, commands_of, groups
from tests.differential.test_replicas import replicated
from tests.differential.test_replies import COUNT, FAMILIES, GROUPS_A_PIPELINE, SEED
from tests.support.append_only import crash_and_restart
from tests.support.replication import AT_ONCE, address, caught_up

EXTREMES = [INT_MAX, INT_MAX, INT_MAX - 1, INT_MIN, INT_MIN + 1, INT_MAX // 1000, 2**64 - 1, 2**62,
            2**48, 2**46 - 1, 2**32]


def pushed(group, rng):
    """Now and then with one number replaced, and inside MULTI, where no timeout is waited for."""
    steps, _ = group
    numbers = [(step.argv, index) for step in steps for index, word in enumerate(step.argv)
               if word.lstrip(b"-").isdigit()]
    if numbers and rng.random() < 0.3:
        argv, index = rng.choice(numbers)
        argv[index] = b"%d" % rng.choice(EXTREMES)
    return commands_of(steps, True)


@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"scripts"}))
def test_extreme_numbers_leave_data_that_is_kept(name, new_server):
    settings = {"proto_max_bulk_len": "1mb", **FAMILIES[name].settings}
    primary = new_server(appendonly="yes", **AT_ONCE, **settings).start()
    replica = new_server(replicaof=address(primary), **settings).start()
    caught_up(primary, replica)
    client, rng = primary.connect(), random.Random(SEED)
    sequence = groups(FAMILIES[name], f"{SEED} extremes", COUNT)
    while batch := list(itertools.islice(sequence, GROUPS_A_PIPELINE)):
        client.pipeline_trees(itertools.chain(*(pushed(group, rng) for group in batch)))
    caught_up(primary, replica)
    expected = replicated(primary, "brisk")
    assert replicated(replica, "brisk") == expected
    client = crash_and_restart(primary)
    assert replicated(primary, "brisk") == expected
    assert client("DEBUG", "RELOAD") == "OK"
    assert replicated(primary, "brisk") == expected
