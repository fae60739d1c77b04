"""Seeded sequences of commands. Each file of families/ describes some commands, as `family`."""
import importlib
import pkgutil
import random
from dataclasses import dataclass, field
from typing import Callable

from tests.support.data import About
from tests.support.resp import as_bytes

INT_MAX, INT_MIN = 2**63 - 1, -2**63
ODD_INTEGERS = [INT_MAX, INT_MIN, INT_MAX + 1, INT_MIN - 1, INT_MAX - 1, 2**31, -2**31 - 1,
                "", "x", "1.5", "+1", "01", "-0", " 1", "1 "]
ODD_FLOATS = ["inf", "-inf", "+inf", "nan", "1e308", "-1e308", "1e-320", "1e5000", "-0", ".5", "5.",
              "0x10", "1e", "", " 1", "1 ", "x", "9007199254740993", "0.1", "1e17", "1e-7", "+3"]
JUNK = ["", "x", "-1", "1.5", INT_MAX, INT_MIN, b"\xff\r\n"]
FAR_FUTURE_SECONDS = 4_000_000_000


# How replies are compared. Each of these takes a reply's tree, (marker, content).

def exact(tree):
    return tree


def is_aggregate(tree):
    return isinstance(tree[1], list)


def unordered(tree, width=1):
    """In any order, `width` elements at a time."""
    if not is_aggregate(tree):
        return tree
    marker, items = tree
    return marker, sorted((items[i:i + width] for i in range(0, len(items), width)), key=repr)


def unordered_pairs(tree):
    return unordered(tree, 2)


def shape(tree):
    """Only the types and counts, for what is chosen at random. Errors are compared whole."""
    if is_aggregate(tree):
        return tree[0], [shape(item) for item in tree[1]]
    return tree if tree[0] in "-:" or tree[1] is None else tree[0]


def about(slack):
    """Integers, at any depth, within the slack."""
    def compare(tree):
        if is_aggregate(tree):
            return tree[0], [compare(item) for item in tree[1]]
        return About(int(tree[1]), slack) if tree[0] == ":" else tree
    return compare


@dataclass
class Step:
    argv: list
    compare: Callable = exact


@dataclass
class Recipe:
    name: str
    make: Callable
    weight: float
    compare: Callable
    blocks: bool
    garble: bool


@dataclass
class Family:
    """`settings` go to both servers; lower the layout limits, so that sequences cross them.

    Replies are compared with those of `peer`: Redis, for commands that Valkey lacks.
    """
    settings: dict = field(default_factory=dict)
    peer: str = "valkey"
    recipes: list = field(default_factory=list)

    def add(self, names, make, weight=1, compare=exact, blocks=False, garble=True):
        """`make(g)` returns the arguments of any of the names ("get", "object|encoding").

        A command that `blocks` must be given a tiny timeout; garbled, it is sent inside MULTI.
        """
        for name in names.split():
            self.recipes.append(Recipe(name, make, weight, compare, blocks, garble))


class Generator(random.Random):
    """The `g` of a recipe."""

    # A few keys of every type exist, for wrong-type errors and for the generic commands.
    SEEDS = {"string": ["SET", "v"], "list": ["RPUSH", "a", "b"], "set": ["SADD", "a", "b"],
             "zset": ["ZADD", 1, "a"], "hash": ["HSET", "a", "b"],
             "stream": ["XADD", "1-1", "a", "b"]}

    def __init__(self, seed, kinds):
        super().__init__(seed)
        self.kinds = kinds
        self.followers = []

    def chance(self, probability):
        return self.random() < probability

    def key(self, kind=None):
        """Usually one of a few keys meant for that type; sometimes another's, or a missing one."""
        if self.chance(0.03):
            return self.choice(["missing", "", b"\x00\xff key"])
        if kind is None or self.chance(0.04):
            kind = self.choice(self.kinds)
        return f"{kind}:{self.randrange(4)}"

    def integer(self, low=-5, high=20):
        return self.choice(ODD_INTEGERS) if self.chance(0.08) else self.randint(low, high)

    def real(self):
        if self.chance(0.12):
            return self.choice(ODD_FLOATS)
        return self.choice([self.randint(-9, 9), round(self.uniform(-99, 99), self.randrange(5))])

    def word(self, variety=12):
        """A short string from a small pool, so that they meet; some are numbers, empty or long."""
        if self.chance(0.08):
            return self.choice(["", b"\x00", b"a\r\nb", b"\xff\xfe", "x" * 64, "x" * 65, INT_MIN])
        return self.choice(["w{}", "w{}", "{}"]).format(self.randrange(variety))

    def value(self):
        if self.chance(0.85):
            return self.word(50)
        return self.randbytes(self.choice([31, 90, 130, 253, 254, 300, 5000, 12287, 12288, 70000]))

    def some(self, make, most=3):
        """One to `most` results of `make`, lists among them flattened."""
        return flatten([make() for _ in range(self.randint(1, most))])

    def options(self, *choices, chance=0.3):
        """Each choice, a word or a list of arguments, with that chance, in any order and case."""
        chosen = [choice for choice in choices if self.chance(chance)]
        self.shuffle(chosen)
        return [word.lower() if isinstance(word, str) and word.isupper() and self.chance(0.2)
                else word for word in flatten(chosen)]

    def time(self, form):
        """A value for EX, PX, EXAT or PXAT that is far off, past or invalid: never a race."""
        if self.chance(0.12):
            return self.choice([0, -1, INT_MAX, INT_MIN, "x", "1.5", 1 if "AT" in form else -9])
        seconds = self.randrange(10**4, 10**8, 100) + (FAR_FUTURE_SECONDS if "AT" in form else 0)
        return seconds * 1000 + self.randrange(1000) if form.startswith("P") else seconds

    def expiry(self):
        form = self.choice(["EX", "PX", "EXAT", "PXAT"])
        return [form, self.time(form)]

    def then(self, *argv, compare=exact):
        """Sends another command after this one: to make the servers agree after a random one."""
        self.followers.append(Step([as_bytes(word) for word in argv], compare))

    def garbled(self, arguments):
        arguments = list(arguments)
        action = self.choice(["cut", "add", "replace"]) if arguments else "add"
        if action == "cut":
            return arguments[:self.randrange(len(arguments))]
        if action == "add":
            return arguments + [self.choice(JUNK)]
        arguments[self.randrange(len(arguments))] = self.choice(JUNK)
        return arguments

    def steps(self, recipe):
        """The steps of one command, and whether they must go inside MULTI."""
        self.followers = []
        arguments = flatten(recipe.make(self))
        garble = recipe.garble and self.chance(0.06)
        argv = recipe.name.split("|") + (self.garbled(arguments) if garble else arguments)
        step = Step([as_bytes(word) for word in argv], recipe.compare)
        return [step, *self.followers], garble and recipe.blocks

    def seeds(self):
        return [Step([as_bytes(word) for word in (command, f"{kind}:0", *arguments)])
                for kind, (command, *arguments) in self.SEEDS.items() if kind in self.kinds]


def flatten(items):
    return [leaf for item in items
            for leaf in (flatten(item) if isinstance(item, (list, tuple)) else [item])]


def groups(family, seed, count, kinds=tuple(Generator.SEEDS)):
    """Yields (steps, in_transaction)."""
    g = Generator(seed, kinds)
    weights = [recipe.weight for recipe in family.recipes]
    for number in range(count):
        if number % 200 == 0:
            yield g.seeds(), False
        in_transaction = g.chance(0.08)
        steps = []
        for recipe in g.choices(family.recipes, weights, k=3 if in_transaction else 1):
            more, must_not_block = g.steps(recipe)
            steps += more
            in_transaction |= must_not_block
        yield steps, in_transaction


def commands_of(steps, in_transaction):
    commands = [step.argv for step in steps]
    return [["MULTI"], *commands, ["EXEC"]] if in_transaction else commands


def all_families():
    package = importlib.import_module("tests.differential.families")
    return {module.name: importlib.import_module(f"{package.__name__}.{module.name}").family
            for module in pkgutil.iter_modules(package.__path__)}
