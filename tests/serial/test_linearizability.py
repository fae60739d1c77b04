"""Histories of many clients, against a server whose threads stumble, fit one serial server.

SERIAL_SEED and SERIAL_ROUNDS choose other and longer runs.
"""
import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serial.model import COPY_SCRIPT, Operation, is_linearizable
from tests.support.servers import BRISK, ROOT

SEED = int(os.environ.get("SERIAL_SEED", 1))
ROUNDS = int(os.environ.get("SERIAL_ROUNDS", 60))
CLIENTS, OPERATIONS = 6, 8
STRINGS, LISTS = ["a", "b", "c"], ["p", "q"]
# A release has no chaos in it, so `make test` builds the check flavour too.
STUMBLING = ROOT / "build/check/brisk-server" if BRISK.parent.name == "build" else BRISK


def one_command(rng):
    first, second = rng.sample(STRINGS, 2)
    source, target = rng.sample(LISTS, 2)
    value = rng.randrange(1000, 9000)
    choices = {
        ("get", first): 3, ("set", first, value): 2, ("incr", first): 3, ("mget", *STRINGS): 4,
        ("mset", first, value, second, value): 3, ("unlink", first, second): 1,
        ("psetex", first, 1, value): 1, ("eval", COPY_SCRIPT, 0, first, second): 1,
        ("rpush", source, value): 4, ("lrange", source, 0, -1): 1, ("blpop", source, 0.002): 1,
        ("blpop", source, target, 0.002): 1, ("blmove", source, target, "left", "right", 0.002): 2,
        ("flushall",): 0.3, ("swapdb", 0, 1): 0.5,
    }
    return rng.choices(list(choices), list(choices.values()))[0]


def mixed(rng):
    if rng.random() < 0.08:
        return [("watch", rng.choice(STRINGS + LISTS))]
    if rng.random() < 0.2:
        return [("multi",), one_command(rng), one_command(rng), ("exec",)]
    return [one_command(rng)]


def same_size_writes(rng):
    """These only overwrite in place, so they tear without locks but can't crash."""
    value = rng.randrange(1000, 9000)
    return [
        rng.choice([("mget", *STRINGS), ("mset", *(w for key in STRINGS for w in (key, value)))])
    ]


def record(client, operations, clock):
    for operation in operations:
        operation.sent = next(clock)
        operation.reply = client.pipeline(operation.commands)[-1]
        operation.answered = next(clock)


def verdicts(server, make, rounds):
    """Yields each round's history, and whether it fits the model."""
    rng, clock = random.Random(SEED), itertools.count()
    clients = [server.connect() for _ in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(rounds):
            clients[0]("FLUSHALL")
            for client in clients:
                client("UNWATCH")
            opening = Operation(0, [("mset", *(word for key in STRINGS for word in (key, 1000)))])
            record(clients[0], [opening], clock)
            histories = [[Operation(n, make(rng)) for _ in range(OPERATIONS)]
                         for n in range(CLIENTS)]
            list(pool.map(record, clients, histories, [clock] * CLIENTS))
            histories[0].insert(0, opening)
            yield histories, is_linearizable(histories)


@pytest.fixture
def start_stumbling(new_server):
    def start(environment=(), **settings):
        server = new_server(STUMBLING, **settings)
        server.environment = {"BRISK_CHAOS": str(SEED), **dict(environment)}
        return server.start()
    return start


@pytest.mark.parametrize("backend", ["io_uring", "epoll"])
@pytest.mark.parametrize("workers", [4, 16])
def test_histories_are_linearizable(start_stumbling, workers, backend):
    server = start_stumbling(io_threads=workers, io_backend=backend)
    for histories, fits in verdicts(server, mixed, ROUNDS):
        assert fits, "\n".join(map(str, sorted(sum(histories, []), key=lambda each: each.sent)))


def test_the_checker_catches_a_server_without_locks(start_stumbling):
    server = start_stumbling({"BRISK_CHAOS_UNLOCKED": "1", "TSAN_OPTIONS": "report_bugs=0"},
                             io_threads=4)
    assert not all(fits for _, fits in verdicts(server, same_size_writes, 500))
