"""A serial server, small enough to be plainly right, and a search for an order of a history that it
could have produced."""
import itertools
from dataclasses import dataclass

COPY_SCRIPT = ("local v = redis.call('GET', ARGV[1]) "  # its keys are not declared
               "if v then redis.call('SET', ARGV[2], v) end return v")
READ_SCRIPT = ("local values = {} for i, key in ipairs(ARGV) do "
               "values[i] = redis.call('GET', key) end return values")
WRITE_SCRIPT = "for i = 2, #ARGV do redis.call('SET', ARGV[i], ARGV[1]) end"
COUNT_SCRIPT = WRITE_SCRIPT + " return #redis.call('KEYS', '*')"


@dataclass
class Operation:
    client: int
    commands: list  # one, or a transaction's
    sent: int = 0
    answered: int = 0
    reply: object = None


class Model:
    """Values are ints and tuples; `fading` keys have a deadline, and may go at any moment."""

    def __init__(self, state=((), (), (), (), ())):
        values, others, fading, watches, broken = state
        self.values, self.others = dict(values), dict(others)  # of database 0, and of 1
        self.fading, self.watches, self.broken = set(fading), set(watches), set(broken)

    def state(self):
        return (frozenset(self.values.items()), frozenset(self.others.items()),
                frozenset(self.fading), frozenset(self.watches), frozenset(self.broken))

    def touch(self, key):
        self.broken |= {client for client, watched in self.watches if watched == key}

    def put(self, key, value, keep_deadline=False):
        self.touch(key)
        self.values[key] = value
        if not keep_deadline:
            self.fading.discard((0, key))
        if value in (None, ()):
            del self.values[key]

    def fade(self, db, key):
        self.fading.discard((db, key))
        if db == 0:
            self.put(key, None)
        else:
            del self.others[key]

    def get(self, key):
        return b"%d" % self.values[key] if key in self.values else None

    def mget(self, *keys):
        return [self.get(key) for key in keys]

    def mset(self, *pairs):
        for key, value in zip(pairs[::2], pairs[1::2]):
            self.put(key, value)
        return "OK"

    def psetex(self, key, milliseconds, value):
        self.put(key, value)
        self.fading.add((0, key))
        return "OK"

    def incr(self, key):
        self.put(key, self.values.get(key, 0) + 1, keep_deadline=True)
        return self.values[key]

    def unlink(self, *keys):
        present = set(keys) & set(self.values)
        for key in present:
            self.put(key, None)
        return len(present)

    def dbsize(self):
        return len(self.values)

    def eval(self, script, key_count, *words):
        arguments = words[key_count:]
        if script == READ_SCRIPT:
            return self.mget(*arguments)
        if script == COPY_SCRIPT:
            return self.copy(*arguments)
        for key in arguments[1:]:
            self.put(key, arguments[0])
        return self.dbsize() if script == COUNT_SCRIPT else None

    def copy(self, source, target):
        if source in self.values:
            self.put(target, self.values[source])
        return self.get(source)

    def rpush(self, key, element):
        self.put(key, self.values.get(key, ()) + (element,))
        return len(self.values[key])

    def lrange(self, key, start, stop):
        return [b"%d" % element for element in self.values.get(key, ())]

    def blpop(self, *keys):
        for key in keys[:-1]:
            if key in self.values:
                first, *rest = self.values[key]
                self.put(key, tuple(rest))
                return [key.encode(), b"%d" % first]
        return None

    def blmove(self, source, target, left, right, timeout):
        popped = self.blpop(source, timeout)
        if popped:
            self.rpush(target, int(popped[1]))
        return popped and popped[1]

    def flushall(self):
        self.unlink(*self.values)
        self.others, self.fading = {}, set()
        return "OK"

    def swapdb(self, first, second):
        for key in {*self.values, *self.others}:
            self.touch(key)
        self.values, self.others = self.others, self.values
        self.fading = {(1 - db, key) for db, key in self.fading}
        return "OK"

    def run(self, name, *arguments):
        return getattr(self, "mset" if name == "set" else name)(*arguments)

    def apply(self, operation):
        client, (name, *arguments) = operation.client, operation.commands[0]
        if name == "watch":
            self.watches |= {(client, key) for key in arguments}
            return "OK"
        if name != "multi":
            return self.run(name, *arguments)
        broken = client in self.broken
        self.watches = {watch for watch in self.watches if watch[0] != client}
        self.broken.discard(client)
        return None if broken else [self.run(*command) for command in operation.commands[1:-1]]


def outcomes(state, operation):
    """The states that can follow, over every choice of the keys that expire first."""
    for count in range(len(state[2]) + 1):
        for expired in itertools.combinations(state[2], count):
            model = Model(state)
            for db, key in expired:
                model.fade(db, key)
            if model.apply(operation) == operation.reply:
                yield model.state()


def is_linearizable(histories):
    """`histories` has each client's operations in order. One may go next unless another that has
    not yet gone was answered before it was sent."""
    start = (0,) * len(histories), Model().state()
    stack, seen = [start], {start}
    while stack:
        positions, state = stack.pop()
        heads = [history[at] for history, at in zip(histories, positions) if at < len(history)]
        if not heads:
            return True
        horizon = min(operation.answered for operation in heads)
        for operation in sorted(heads, key=lambda operation: -operation.answered):
            if operation.sent > horizon:
                continue
            moved = tuple(at + (client == operation.client) for client, at in enumerate(positions))
            following = {(moved, outcome) for outcome in outcomes(state, operation)} - seen
            seen |= following
            stack += following
    return False
