"""First inputs for the `commands` target, in the form that conversation.h describes."""
import random

from tests.differential import test_access, test_sessions
from tests.differential.generator import (ODD_FLOATS, ODD_INTEGERS, all_families, commands_of,
                                          groups)
from tests.support.resp import as_bytes

IDS = {letter: ord(letter) % 5 + 1 for letter in "ABXY"}
LONGEST_ENTRY = 64  # libFuzzer's limit
DICTIONARY_LINES = 4000
VALUES = ["a", "b", "default", "*", 0, 1, 2, 3, -1]


def quoted(word):
    word = as_bytes(word)
    if word and all(32 < byte < 127 and byte not in b"\"'\\" for byte in word):
        return word
    return escaped(word)


def escaped(word):
    """As both an inline command and a libFuzzer dictionary take it."""
    return b'"%s"' % b"".join(b"\\x%02x" % byte for byte in as_bytes(word))


def conversation(commands, rng, letters="AAAaaaaB"):
    lines = (b" ".join([rng.choice(letters).encode(), *map(quoted, argv)]) for argv in commands)
    return b"\n".join(line for line in lines if len(line) < 400)


def generated():
    for family in all_families().values():
        for seed, count in enumerate([20] * 6 + [150] * 12):
            commands = [argv for each in groups(family, seed, count) for argv in commands_of(*each)]
            hello = [["HELLO", 3]] if seed % 2 else []
            yield conversation(hello + commands, random.Random(seed), "Aa" if seed % 3 else "ABb")


def scripted():
    for session in (*test_sessions.SESSIONS.values(), test_access.SESSION):
        turns = (turn.strip() for turn in session.format(**IDS).replace("\n", ";").split(";"))
        lines = [f"{turn[0].upper()} {command}" for turn in turns if turn
                 for command in turn[2:].split("|")]
        yield "\n".join(["X hello 3", "Y hello 3", *lines]).encode()


def spelled(arguments, rng):
    """Words that fit the arguments as COMMAND DOCS gives them."""
    for argument in arguments:
        flags, parts = argument.get(b"flags", []), argument.get(b"arguments", [])
        if "optional" in flags and rng.random() < 0.6:
            continue
        if b"token" in argument:
            yield argument[b"token"]
        if argument[b"type"] == b"oneof":
            yield from spelled([rng.choice(parts)], rng)
        elif parts:
            yield from spelled(parts, rng)
        elif argument[b"type"] != b"pure-token":
            yield rng.choice(VALUES)


def rows(docs):
    for name, entry in docs.items():
        yield name, entry.get(b"arguments", [])
        yield from rows(entry.get(b"subcommands", {}))


def documented(docs):
    """Every command of the table, so that none depends on the fuzzer guessing its name."""
    rng = random.Random(1)
    for name, arguments in sorted(rows(docs)):
        yield conversation(([*name.split(b"|"), *spelled(arguments, rng)] for _ in range(6)), rng)


def conversations(docs):
    return [*generated(), *scripted(), *documented(docs)]


def dictionary(docs):
    """The literal words of all commands, the numbers at which things overflow, and whole lines."""
    def tokens(arguments):
        for argument in arguments:
            yield argument.get(b"token", b"")
            yield from tokens(argument.get(b"arguments", []))
    words = {word for name, arguments in rows(docs)
             for word in (name.replace(b"|", b" "), *tokens(arguments))}
    words |= set(map(as_bytes, ODD_INTEGERS + ODD_FLOATS + [2**32, 2**62, 2**64 - 1]))
    lines = {b"\n%s\n" % line for each in conversations(docs) for line in each.split(b"\n")}
    lines = sorted(line for line in lines if len(line) <= LONGEST_ENTRY)
    entries = [b" %s " % word for word in sorted(words) if word]
    return b"\n".join(map(escaped, entries + random.Random(1).sample(lines, DICTIONARY_LINES)))
