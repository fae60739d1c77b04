"""MEMORY TOP and MEMORY PREFIXES, against MEMORY USAGE of every key."""
import collections
import random
import threading

import pytest

from tests.support.resp import Error
from tests.support.servers import wait_until


@pytest.fixture
def server(new_server):
    return new_server(io_threads=2).start()


@pytest.fixture
def client(server):
    return server.connect(3)


def top(client, count=100):
    return [(entry[b"db"], entry[b"key"]) for entry in client("MEMORY", "TOP", "COUNT", count)]


def usages(client):
    names = client("KEYS", "*")
    return dict(zip(names, client.pipeline([["MEMORY", "USAGE", name] for name in names])))


def is_exact(client):
    truth, entries = usages(client), client("MEMORY", "TOP", "COUNT", 100)
    return (all(truth.get(entry[b"key"]) == entry[b"bytes"] for entry in entries) and
            [entry[b"bytes"] for entry in entries] == sorted(truth.values(), reverse=True)[:100])


def fill(client, prefix, count, size):
    client.pipeline([["SET", f"{prefix}{i}", "x" * size] for i in range(count)])


def test_each_type_is_listed_with_its_elements_and_bytes(client):
    assert top(client) == []
    fill(client, "small:", 500, 10)
    members = [f"member:{i:05}" for i in range(3000)]
    pairs = [word for member in members for word in (1, member)]
    client.pipeline([["SET", "string", "x" * 50_000], ["RPUSH", "list", *members],
                     ["SADD", "set", *members], ["ZADD", "zset", *pairs],
                     ["HSET", "hash", *reversed(pairs)],
                     *[["XADD", "stream", "*", "field", "x" * 20_000]] * 3])
    elements = {b"string": 50_000, b"stream": 3}
    expected = [{b"key": name, b"db": 0, b"type": name, b"elements": elements.get(name, 3000),
                 b"bytes": client("MEMORY", "USAGE", name)}
                for name in (b"string", b"list", b"set", b"zset", b"hash", b"stream")]
    entries = client("MEMORY", "TOP")
    assert len(entries) == 10
    assert [entry[b"bytes"] for entry in entries[:6]] == sorted(
        (entry[b"bytes"] for entry in expected), reverse=True)
    assert all(entry in entries for entry in expected)


def test_the_list_follows_a_key_at_once(new_server):
    """The patrol comes once a second here, so it is not what finds them."""
    server = new_server(hz=1).start()
    client = server.connect(3)
    fill(client, "small:", 500, 10)
    huge_name = b"\xff\r\n" * 10_000
    for steps, expected in [
        ([["SET", "small:400", "x" * 3000]], (0, b"small:400")),
        ([["SET", "a", "x" * 5000]], (0, b"a")),
        ([["SETBIT", "b", 800_000, 1]], (0, b"b")),
        ([["APPEND", "a", "x" * 200_000]], (0, b"a")),
        ([["SET", "a", "x"]], (0, b"b")),
        ([["RENAME", "b", "c"]], (0, b"c")),
        ([["MOVE", "c", 3]], (3, b"c")),
        ([["SWAPDB", 3, 7]], (7, b"c")),
        ([["DEBUG", "RELOAD"]], (7, b"c")),
        ([["SELECT", 7], ["COPY", "c", "d", "DB", 0], ["FLUSHDB"], ["SELECT", 0]], (0, b"d")),
        ([["SET", huge_name, 1], ["DEL", "d"]], (0, huge_name)),
        ([["UNLINK", huge_name]], (0, b"small:400")),
    ]:
        *replies, entries = client.pipeline([*steps, ["MEMORY", "TOP", "COUNT", 1]])
        assert not any(isinstance(reply, Error) for reply in replies)
        assert [(entry[b"db"], entry[b"key"]) for entry in entries] == [expected], steps[0][0]
    client("FLUSHALL")
    assert top(client) == []


def test_a_key_that_grows_by_small_steps_is_found_without_the_patrol(new_server):
    client = new_server(hz=1).start().connect(3)
    fill(client, "small:", 500, 100)
    replies = client.pipeline([*(["SADD", "set", f"m{i}"] for i in range(3000)), ["MEMORY", "TOP"]])
    assert replies[-1][0][b"key"] == b"set"


def test_smaller_keys_come_back_when_the_biggest_expire_are_deleted_or_are_evicted(client):
    generator = random.Random(1)
    client.pipeline([["SET", f"key:{i}", "x" * generator.randrange(1, 3000)] for i in range(500)])
    assert is_exact(client)

    def crowd_out(*options):
        client.pipeline([["SET", f"big:{i}", "x" * 5000, *options] for i in range(200)])
        assert all(name.startswith(b"big:") for _, name in top(client))

    crowd_out()
    client("DEL", *(f"big:{i}" for i in range(200)))
    wait_until(lambda: is_exact(client))
    crowd_out()
    client.pipeline([["PEXPIRE", f"big:{i}", 1] for i in range(200)])
    wait_until(lambda: client("DBSIZE") == 500 and is_exact(client))
    crowd_out("EX", 1000)
    client("CONFIG", "SET", "maxmemory-policy", "volatile-random", "maxmemory", 1)
    wait_until(lambda: client("DBSIZE") == 500 and is_exact(client))


def test_an_expired_key_is_not_listed_while_it_lingers(client):
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    client.pipeline([["SET", "stays", 1], ["SET", "goes", "x" * 1000, "PX", 1]])
    wait_until(lambda: top(client) == [(0, b"stays")])
    assert client("DBSIZE") == 2


def test_it_is_exact_once_random_writes_from_several_workers_stop(server, client):
    def write(seed, writer):
        generator = random.Random(seed)
        for _ in range(30):
            names = [f"{generator.randrange(200)}" for _ in range(20)]
            writer.pipeline([step for name in names for step in generator.sample([
                ["APPEND", "s" + name, "x" * generator.randrange(900)], ["DEL", "s" + name],
                ["RPUSH", "l" + name, *["x" * 50] * generator.randrange(1, 99)],
                ["LTRIM", "l" + name, 0, 5], ["RENAME", "l" + name, "l" + names[0]],
                ["HSET", "h" + name, generator.random(), "x" * 200]], 3)] +
                [["MEMORY", "TOP"], ["HOTKEYS", "GET"], ["LATENCY", "STALLS"]])
        writer("MEMORY", "PREFIXES", "SAMPLES", 100)

    threads = [threading.Thread(target=write, args=(seed, server.connect())) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client("DBSIZE") > 300
    wait_until(lambda: is_exact(client))


def prefixes(client, *options):
    return {entry[b"prefix"]: entry for entry in client("MEMORY", "PREFIXES", *options)}


def test_prefixes_of_a_few_keys_are_exact(client):
    assert prefixes(client) == {}
    names = ["a:b:1", "a:b:2", "a:c:1", "a:", "plain", "", "x--y", "n" * 200 + ":"]
    client.pipeline([["SET", name, "x" * 10] for name in names])
    truth = usages(client)
    assert client("MEMORY", "PREFIXES", "COUNT", 2)[1] == {
        b"prefix": b"a:", b"db": 0, b"keys": 4, b"keys-error": 0, b"bytes-error": 0,
        b"bytes": sum(size for name, size in truth.items() if name.startswith(b"a:"))}

    def keys(*options):
        return {prefix: entry[b"keys"] for prefix, entry in prefixes(client, *options).items()}

    assert keys("depth", 2) == {b"a:b:": 2, b"a:c:": 1, b"a:": 1, b"": 4}
    assert keys("DELIMITER", "--") == {b"x--": 1, b"": 7}
    client.pipeline([["SELECT", 2], ["SET", "a:1", "x" * 1000]])
    assert [(entry[b"db"], entry[b"keys"]) for entry in client("MEMORY", "PREFIXES")
            if entry[b"prefix"] == b"a:"] == [(2, 1), (0, 4)]


def test_estimates_of_prefixes_are_as_good_as_they_claim(client):
    for prefix, count, size in ("early:", 12_000, 10), ("late:", 6000, 300), ("rare:", 1, 900_000):
        fill(client, prefix, count, size)
    truth = collections.Counter()
    for name, size in usages(client).items():
        prefix = name.split(b":")[0] + b":"
        truth.update({(prefix, b"keys"): 1, (prefix, b"bytes"): size})
    for _ in range(10):
        found = prefixes(client, "SAMPLES", 3000)
        for (prefix, figure), exact in truth.items():
            error = found[prefix][figure + b"-error"]
            assert abs(found[prefix][figure] - exact) <= 3 * error <= 0.75 * exact
            assert (error == 0) == (prefix == b"rare:")


def test_bad_options_are_refused(client):
    for options, reason in [("TOP 5", "syntax"), ("TOP COUNT", "syntax"), ("TOP COUNT 0", "range"),
                            ("TOP COUNT 101", "1 and 100"), ("PREFIXES DEPTH", "syntax"),
                            ("PREFIXES FOO 1", "syntax"), ("PREFIXES SAMPLES x", "integer"),
                            ("PREFIXES SAMPLES 100001", "range"), ("PREFIXES DELIMITER ", "empty")]:
        assert reason in client("MEMORY", *options.split(" "))
