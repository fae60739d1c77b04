"""Clients that wait for several keys are served as by one serial server: first come first served,
and before any other command sees what woke them."""
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serial.model import Operation
from tests.serial.test_linearizability import ROUNDS, SEED, record
from tests.serial.test_linearizability import start_stumbling  # noqa: F401
from tests.support.servers import wait_until

LISTS, WAITERS, WRITERS, BURSTS = ["p", "q", "r", "s"], 5, 4, 2


class Queues:
    """Lists, and the commands that wait for them in the order they came."""

    def __init__(self, state):
        self.lists, self.waiting = dict(zip(LISTS, state[0])), dict(state[1])
        self.served, self.written = {}, []

    def state(self):
        return tuple(self.lists.values()), tuple(self.waiting.items())

    def rpush(self, key, *elements):
        self.lists[key] += tuple(b"%d" % int(element) for element in elements)
        if key not in self.written:
            self.written.append(key)
        return len(self.lists[key])

    def lpop(self, key):
        first, self.lists[key] = self.lists[key][:1], self.lists[key][1:]
        return first[0] if first else None

    def llen(self, key):
        return len(self.lists[key])

    def blpop(self, *keys):
        key = next(key for key in keys[:-1] if self.lists[key])
        return [key.encode(), self.lpop(key)]

    def blmove(self, source, target, *_):
        element = self.lpop(source)
        self.rpush(target, element)
        return element

    def serve(self):
        while self.written:
            key = self.written.pop(0)
            for waiter, (name, *arguments) in list(self.waiting.items()):
                awaited = arguments[:-1] if name == "blpop" else arguments[:1]
                if self.lists[key] and key in awaited:
                    del self.waiting[waiter]
                    self.served[waiter] = getattr(self, name)(*arguments)

    def apply(self, commands):
        replies = [getattr(self, name)(*arguments) for name, *arguments in commands
                   if name not in ("multi", "exec")]
        self.serve()
        return replies if len(commands) > 1 else replies[0]


def is_linearizable(waits, answers, histories):
    """As the model's, but each waiter must get its answer from the very write that wakes it."""
    start = (0,) * len(histories), (((),) * len(LISTS), tuple(enumerate(waits)))
    stack, seen = [start], {start}
    while stack:
        positions, state = stack.pop()
        heads = [history[at] for history, at in zip(histories, positions) if at < len(history)]
        if not heads and all(answers[waiter] is None for waiter, _ in state[1]):
            return True
        for operation in heads:
            model = Queues(state)
            if (operation.sent > min(head.answered for head in heads)
                    or model.apply(operation.commands) != operation.reply
                    or any(answers[waiter] != reply for waiter, reply in model.served.items())):
                continue
            moved = tuple(at + (client == operation.client) for client, at in enumerate(positions))
            following = {(moved, model.state())} - seen
            seen |= following
            stack += following
    return False


def a_wait(rng):
    keys = rng.sample(LISTS, rng.randint(2, len(LISTS)))
    return rng.choice([("blpop", *keys, 0), ("blmove", *keys[:2], "left", "right", 0)])


def a_burst(rng, values):
    key, other = rng.sample(LISTS, 2)
    push = ("rpush", key, *itertools.islice(values, rng.randint(1, 2)))
    return rng.choice([[[push], [("llen", key)]], [[push], [("lpop", key)], [("llen", other)]],
                       [[("multi",), push, ("rpush", other, next(values)), ("exec",)]],
                       [[("lpop", key)], [("lpop", other)]]])


def verdicts(server, rounds):
    rng, clock, values = random.Random(SEED), itertools.count(), itertools.count()
    waiters, writers = ([server.connect() for _ in range(count)] for count in (WAITERS, WRITERS))
    admin, identities = server.connect(), [waiter("CLIENT", "ID") for waiter in waiters]
    with ThreadPoolExecutor(WRITERS) as pool:
        for _ in range(rounds):
            admin("DEL", *LISTS)
            waits = [a_wait(rng) for _ in waiters]
            for count, (waiter, wait) in enumerate(zip(waiters, waits), 1):
                waiter.send(*wait)
                while admin.info("clients")["blocked_clients"] < count:
                    continue
            bursts = [[[Operation(n, commands) for commands in a_burst(rng, values)]
                       for _ in range(BURSTS)] for n in range(WRITERS)]
            list(pool.map(record, writers, bursts, [clock] * WRITERS))
            admin.pipeline(("CLIENT", "UNBLOCK", identity) for identity in identities)
            history = waits, [waiter.read() for waiter in waiters], [sum(own, []) for own in bursts]
            yield history, is_linearizable(*history)


@pytest.mark.parametrize("workers, backend", [(1, "epoll"), (4, "epoll"), (16, "io_uring")])
def test_waiters_for_many_keys_are_served_serially(start_stumbling, workers, backend):  # noqa: F811
    server = start_stumbling(io_threads=workers, io_backend=backend)
    for history, fits in verdicts(server, ROUNDS):
        assert fits, history
    assert server.connect().info("clients")["total_blocking_keys"] == 0


def test_the_checker_catches_writers_that_do_not_lock_for_waiters(start_stumbling):  # noqa: F811
    server = start_stumbling({"BRISK_CHAOS_WITHOUT": "waiter-locks"}, io_threads=4)
    assert not all(fits for _, fits in verdicts(server, 3000))


def test_a_subscriber_gets_just_what_publishers_were_told_it_would(start_stumbling):  # noqa: F811
    """Each message lies between the confirmations, and a transaction's two come both or neither."""
    server = start_stumbling(io_threads=4)
    subscriber, *publishers = [server.connect() for _ in range(4)]
    heard, counted = [], []

    def publish(client, name):
        for turn in itertools.count():
            message = b"%s %d" % (name, turn)
            *_, counts = client.pipeline([("MULTI",), ("PUBLISH", "news", message),
                                          ("PUBLISH", "news", message), ("EXEC",)])
            assert counts[0] == counts[1]
            counted.extend([message] * (2 * counts[0] + client("PUBLISH", "news", message)))
            if finished:
                return

    finished = False
    with ThreadPoolExecutor(len(publishers)) as pool:
        results = pool.map(publish, publishers, [b"a", b"b", b"c"])
        try:
            for turn in range(2 * ROUNDS):
                assert subscriber("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
                if turn % 2:
                    heard.append(subscriber.read()[2])
                subscriber.send("UNSUBSCRIBE")
                heard += (push[2] for push in iter(subscriber.read, [b"unsubscribe", b"news", 0]))
                assert subscriber("PING") == "PONG"
        finally:
            finished = True
        list(results)
    assert sorted(heard) == sorted(counted)


def test_a_reader_of_several_streams_hears_that_one_has_expired(start_stumbling):  # noqa: F811
    server = start_stumbling(io_threads=4)
    admin, reader = server.connect(), server.connect()
    streams = [f"stream:{number}" for number in range(8)]
    admin.pipeline(("XGROUP", "CREATE", name, "all", "$", "MKSTREAM") for name in streams)
    reader.send("XREADGROUP", "GROUP", "all", "one", "BLOCK", 0, "STREAMS", *streams, *">" * 8)
    wait_until(lambda: admin.info("clients")["blocked_clients"])
    assert admin("PEXPIRE", streams[5], 1) == 1
    assert reader.read().startswith("NOGROUP No such key 'stream:5'")
