"""Expiry, scanning and memory."""
from tests.support.servers import wait_until


def scan_all(client, *options, between=lambda: None):
    cursor, calls, keys = 0, 0, []
    while calls == 0 or cursor != b"0":
        cursor, more = client("SCAN", cursor, *options)
        keys += more
        calls += 1
        between()
    return keys, calls


def test_lazy_expiry(client):
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    client("SET", "key", "v", "PX", 1)
    wait_until(lambda: client("KEYS", "*") == [])
    assert scan_all(client)[0] == []
    assert client.pipeline([["DBSIZE"], ["GET", "key"], ["DBSIZE"]]) == [1, None, 0]
    assert client.info("stats")["expired_keys"] == 1


def test_active_expiry_finds_the_few_among_the_many_in_every_database(client):
    client("DEBUG", "POPULATE", 50000)
    client.pipeline(("SET", f"later{n}", "v", "EX", 1000) for n in range(3000))
    for db in (9, 0):
        client("SELECT", db)
        client.pipeline(("SET", f"soon{n}", "v", "PX", 1 + n % 300) for n in range(2000))
    wait_until(lambda: client.info("stats")["expired_keys"] == 4000, timeout=60)
    keyspace = client.info("keyspace")
    assert list(keyspace) == ["db0"
                              ] and keyspace["db0"].startswith("keys=53000,expires=3000,avg_ttl=9")


def test_a_scan_of_a_small_keyspace_ends_in_few_calls(client):
    client("DEBUG", "POPULATE", 25)
    keys, calls = scan_all(client)
    assert len(set(keys)) == len(keys) == 25 and calls <= 3


def test_a_scan_misses_nothing_while_tables_grow(client):
    client("DEBUG", "POPULATE", 5000, "stay")
    rounds = iter(range(10**6))
    keys, _ = scan_all(
        client, "COUNT", 500, "MATCH", "stay:*", between=lambda:
        (n := next(rounds)) < 8 and client("DEBUG", "POPULATE", 9000, n))
    assert len(set(keys)) == 5000


def test_a_pathological_pattern_is_answered(client):
    client("SET", "a" * 2000, 1)
    assert client("KEYS", "a*" * 500 + "b") == []
    assert client("KEYS", "*?" * 500 + "a") == [b"a" * 2000]


def test_long_keys_keep_their_values_through_every_change(client):
    for length in (0, 254, 255, 256, 70000):
        key = "k" * length
        assert client.pipeline([("SET", key, "v"), ("EXPIRE", key, 100), ("APPEND", key, "w"),
                                ("RENAME", key, key + "x"), ("PERSIST", key + "x"),
                                ("GETDEL", key + "x")]) == ["OK", 1, 2, "OK", 1, b"vw"]


def test_memory_is_counted_and_comes_back(client):
    def used():
        return client.info("memory")["used_memory"]

    before = used()
    for mode in ("SYNC", "ASYNC"):
        client("DEBUG", "POPULATE", 50000, "key", 200)
        assert used() - before > 50000 * 200
        client("FLUSHALL", mode)
        wait_until(lambda: used() - before < 500_000)
    assert client.info("memory")["used_memory_peak"] > 50000 * 200
    assert client.info("memory")["lazyfreed_objects"] == 50000
