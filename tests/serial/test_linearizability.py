"""Histories of many clients, against a server whose threads stumble, fit one serial server.

SERIAL_SEED and SERIAL_ROUNDS choose other and longer runs.
"""
import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serial.model import COPY_SCRIPT, Operation, is_linearizable
from tests.support.resp import encode
from tests.support.servers import BRISK, ROOT

SEED = int(os.environ.get("SERIAL_SEED", 1))
ROUNDS = int(os.environ.get("SERIAL_ROUNDS", 60))
CLIENTS, BURSTS = 6, 7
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


def one_key_command(rng):
    string, value = rng.choice(STRINGS), rng.randrange(1000, 9000)
    return rng.choice([("get", string), ("set", string, value), ("incr", string),
                       ("rpush", rng.choice(LISTS), value)])


# Each of these makes a burst: operations that are sent together, each a list of commands.

def mixed(rng):
    if rng.random() < 0.25:
        return [[one_key_command(rng)] for _ in range(rng.randint(2, 4))]
    if rng.random() < 0.08:
        return [[("watch", rng.choice(STRINGS + LISTS))]]
    if rng.random() < 0.2:
        return [[("multi",), one_command(rng), one_command(rng), ("exec",)]]
    return [[one_command(rng)]]


# The rest only overwrite in place, so they tear without locks but can't crash.

def overwrite_all(rng):
    value = rng.randrange(1000, 9000)
    return ("mset", *(word for key in STRINGS for word in (key, value)))


def whole_reads_and_writes(rng):
    return [[rng.choice([("mget", *STRINGS), overwrite_all(rng)])]]


def piecemeal_reads(rng):
    return rng.choice([[[("get", key)] for key in STRINGS], [[overwrite_all(rng)]]])


def exclusive_writes(rng):
    exclusive = [("multi",), overwrite_all(rng), ("dbsize",), ("exec",)]
    return [rng.choice([[("mget", *STRINGS)], exclusive])]


def record(client, bursts, clock):
    for burst in bursts:
        sent = next(clock)
        client.socket.sendall(b"".join(
            encode(*command) for operation in burst for command in operation.commands))
        for operation in burst:
            operation.reply = [client.read() for _ in operation.commands][-1]
            operation.sent, operation.answered = sent, next(clock)


def verdicts(server, make, rounds, greeting=None):
    """Yields each round's history, and whether it fits the model."""
    rng, clock = random.Random(SEED), itertools.count()
    clients = [server.connect() for _ in range(CLIENTS)]
    assert not greeting or all(client(*greeting) == "OK" for client in clients)
    with ThreadPoolExecutor(CLIENTS) as pool:
        for _ in range(rounds):
            assert clients[0]("FLUSHALL") == "OK"
            assert all(client("UNWATCH") == "OK" for client in clients)
            opening = Operation(0, [("mset", *(word for key in STRINGS for word in (key, 1000)))])
            record(clients[0], [[opening]], clock)
            bursts = [[[Operation(n, commands) for commands in make(rng)] for _ in range(BURSTS)]
                      for n in range(CLIENTS)]
            list(pool.map(record, clients, bursts, [clock] * CLIENTS))
            histories = [sum(own, []) for own in bursts]
            histories[0].insert(0, opening)
            yield histories, is_linearizable(histories)


def assert_linearizable(server, greeting=None):
    for histories, fits in verdicts(server, mixed, ROUNDS, greeting):
        assert fits, "\n".join(map(str, sorted(sum(histories, []), key=lambda each: each.sent)))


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
    assert_linearizable(start_stumbling(io_threads=workers, io_backend=backend))


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu"])
def test_histories_are_linearizable_with_a_limit_and_a_restricted_user(start_stumbling, policy):
    server = start_stumbling(io_threads=4, maxmemory="1gb", maxmemory_policy=policy)
    rules = "on >secret ~a* ~b* ~[cpq] +@all -@admin".split()
    assert server.connect()("ACL", "SETUSER", "app", *rules) == "OK"
    assert_linearizable(server, ("AUTH", "app", "secret"))


@pytest.mark.parametrize("safeguard, make, greeting", [
    ("plan-locks", whole_reads_and_writes, None),
    ("streak-locks", piecemeal_reads, None),
    ("key-lock", piecemeal_reads, ("CLIENT", "NO-TOUCH", "ON")),  # such a client has no streaks
    ("readers", whole_reads_and_writes, None),
    ("gate", exclusive_writes, None),
])
def test_the_checker_catches_a_server_without(start_stumbling, safeguard, make, greeting):
    server = start_stumbling({"BRISK_CHAOS_WITHOUT": safeguard, "TSAN_OPTIONS": "report_bugs=0"},
                             io_threads=4)
    assert not all(fits for _, fits in verdicts(server, make, 500, greeting))
    intact = start_stumbling(io_threads=4)
    assert all(fits for _, fits in verdicts(intact, make, ROUNDS // 6, greeting))
