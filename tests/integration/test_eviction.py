"""maxmemory and its policies, and maxmemory-clients."""
import contextlib
import signal
import threading

import pytest

from tests.support.memory import warmed_up
from tests.support.replication import AT_ONCE, caught_up, follow
from tests.support.servers import wait_until

OOM = "OOM command not allowed when used memory > 'maxmemory'."
VALUE = "x" * 1000
ALLKEYS = ["allkeys-lru", "allkeys-lfu", "allkeys-random"]
VOLATILE = ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"]
SLACK = 256 * 1024  # clients' buffers, and what other workers have yet to report


@pytest.fixture
def client(server):
    return warmed_up(server)


def used(client):
    return client.info("memory")["used_memory"]


def evicted(client):
    return client.info("stats")["evicted_keys"]


def fill(client, prefix, count, *options):
    return [reply for first in range(0, count, 100) for reply in client.pipeline(
        ("SET", f"{prefix}{n}", VALUE, *options) for n in range(first, min(first + 100, count)))]


def surviving(client, prefix):
    return len(client("KEYS", prefix + "*"))


def limit_to(client, limit, policy):
    assert client("CONFIG", "SET", "maxmemory", limit, "maxmemory-policy", policy) == "OK"
    return limit


def evict_about(client, keys, policy):
    limit = limit_to(client, used(client) - keys * len(VALUE), policy)
    wait_until(lambda: used(client) < limit + SLACK and evicted(client) > keys * 0.8)


def test_noeviction_refuses_writes_and_loses_nothing(client):
    limit_to(client, used(client) + 1_000_000, "noeviction")
    replies = fill(client, "k", 2000)
    assert set(replies) == {"OK", OOM}
    assert client("DBSIZE") == replies.count("OK") > 500
    assert client("GET", "k0") == VALUE.encode()
    assert evicted(client) == 0
    wait_until(lambda: client.info("stats")["total_eviction_exceeded_time"] > 0)
    client("FLUSHALL", "SYNC")
    assert client("SET", "k", 1) == "OK"
    wait_until(lambda: client.info("stats")["current_eviction_exceeded_time"] == 0)


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_a_full_server_answers_as_valkey_does(server, valkey, policy):
    write = "return redis.call('set', 'a', 'b')"
    session = [
        ("SET", "a", 1), ("SET", "b", 1), ("SET", "c", 1),
        *(("CONFIG", "SET", *pair) for pair in [
            ("maxmemory-policy", "x"), ("maxmemory-samples", 0), ("maxmemory", "10%"),
            ("maxmemory-eviction-tenacity", 101), ("maxmemory-clients", "101%"),
            ("maxmemory-clients", "x%"), ("maxmemory-clients", -1), ("maxmemory-clients", "0%"),
            ("maxmemory-policy", policy), ("maxmemory", 1)]),
        ("CONFIG", "GET", "maxmemory-clients"), ("CONFIG", "GET", "slave-ignore-maxmemory"),
        ("SET", "a", 2), ("GET", "a"), ("LPUSH", "l", 1), ("DEL", "b"),
        ("MULTI",), ("GET", "a"), ("DEL", "c"), ("EXEC",),
        ("MULTI",), ("SET", "a", 2), ("EXEC",),
        ("EVAL", "return redis.pcall('set', 'a', 'b')", 0), ("EVAL", "return 1", 0),
        ("EVAL", "#!lua\nreturn 1", 0), ("EVAL", "#!lua flags=no-writes\nreturn 1", 0),
        ("EVAL", "#!lua flags=allow-oom\n" + write, 0),
        ("EVAL", "redis.call('del', 'a') " + write, 0),
        ("MULTI",), ("EVAL", "return redis.pcall('set', 'a', 'b')", 0), ("EXEC",),
        ("CONFIG", "SET", "maxmemory", 0), ("SET", "a", 3),
    ]
    ours, theirs = server.connect(), valkey.connect()
    for command in session:
        assert ours(*command) == theirs(*command), command


def test_exec_is_refused_if_memory_filled_after_its_writes_were_queued(server, client):
    client.pipeline([("MULTI",), ("SET", "a", 1)])
    limit_to(server.connect(), 1, "noeviction")
    assert client("EXEC") == "EXECABORT Transaction discarded because of: " + OOM


def test_every_policy_keeps_within_the_limit(client):
    for policy in ALLKEYS + VOLATILE:
        client.pipeline([("FLUSHALL", "SYNC"), ("CONFIG", "RESETSTAT")])
        limit = limit_to(client, used(client) + 1_000_000, policy)
        fill(client, "lasting", 200)
        assert set(fill(client, "k", 1500, "EX", 1000)) == {"OK"}
        assert limit - SLACK < used(client) < limit + SLACK
        assert client.info("memory")["maxmemory_policy"] == policy
        wait_until(lambda: client("DBSIZE") + evicted(client) == 1700)
        assert (surviving(client, "lasting") == 200) == (policy in VOLATILE)
        if policy in VOLATILE:
            assert OOM in fill(client, "more", 1500)
            assert surviving(client, "k") == 0


@pytest.mark.parametrize("policy, poor, rich", [
    ("allkeys-lru", (0, "IDLETIME", 1000), (0, "IDLETIME", 10)),
    ("volatile-lru", (10**7, "IDLETIME", 1000), (10**7, "IDLETIME", 10)),
    ("allkeys-lfu", (0, "FREQ", 10), (0, "FREQ", 100)),
    ("volatile-lfu", (10**7, "FREQ", 10), (10**7, "FREQ", 100)),
    ("volatile-ttl", (10**7,), (10**7 + 10**5,)),
])
def test_the_least_valued_keys_go_first_whatever_their_database(client, policy, poor, rich):
    client("CONFIG", "SET", "maxmemory-policy", policy)
    client("SET", "model", VALUE)
    payload = client("DUMP", "model")
    for db, (ttl, *options) in [(3, poor), (0, rich)]:
        client("SELECT", db)
        client.pipeline(("RESTORE", f"k{n}", ttl, payload, *options) for n in range(1000))
    evict_about(client, 400, policy)
    assert surviving(client, "k") > 950


def test_eviction_is_announced_and_breaks_watches_and_caches(server, client):
    client("CONFIG", "SET", "notify-keyspace-events", "Ee")
    client("SET", "doomed", 1)
    listener, watcher, cache = server.connect(), server.connect(), server.connect(3)
    listener("SUBSCRIBE", "__keyevent@0__:evicted")
    watcher("WATCH", "doomed")
    cache.pipeline([("CLIENT", "TRACKING", "ON", "NOLOOP"), ("GET", "doomed")])
    limit_to(cache, 1, "allkeys-lru")
    cache.send("PING")
    assert [b"invalidate", [b"doomed"]] in [cache.read(), cache.read()]
    assert listener.read() == [b"message", b"__keyevent@0__:evicted", b"doomed"]
    assert watcher.pipeline([("MULTI",), ("EXEC",)]) == ["OK", None]
    assert client("SET", "a", 1) == OOM


def test_nothing_is_evicted_inside_a_transaction_script_or_pause(client):
    limit_to(client, used(client) + 1_000_000, "allkeys-random")
    grow = [("SETRANGE", f"k{n}", 500_000, "x") for n in range(8)]
    assert client.pipeline([("MULTI",), *grow, ("DBSIZE",), ("EXEC",)])[-1][-1] == 8
    assert client("DBSIZE") < 8
    client("FLUSHALL", "SYNC")
    assert client("EVAL", "for n = 1, 8 do redis.call('setrange', n, 500000, 'x') end "
                  "return redis.call('dbsize')", 0) == 8
    client("FLUSHALL", "SYNC")
    fill(client, "k", 100)
    client("CLIENT", "PAUSE", 100_000, "WRITE")
    limit_to(client, 1, "allkeys-random")
    assert client("DBSIZE") == 100
    client("CLIENT", "UNPAUSE")
    wait_until(lambda: client("DBSIZE") == 0)


def test_a_value_being_freed_in_the_background_takes_no_others_with_it(client):
    for n in range(10):
        client("SADD", f"set{n}", *(f"member:{m}" for m in range(10_000)))
    limit_to(client, used(client) - client("MEMORY", "USAGE", "set0") // 2, "allkeys-lru")
    wait_until(lambda: client.info("memory")["lazyfreed_objects"] > 0)
    wait_until(lambda: client.info("memory")["mem_not_counted_for_evict"] == 0)
    assert client("DBSIZE") == 9


def test_writers_on_several_workers_share_one_limit(server, client):
    limit = limit_to(client, used(client) + 2_000_000, "allkeys-lru")
    replies = []
    threads = [threading.Thread(target=lambda c=server.connect(), n=n: replies.extend(
        fill(c, f"{n}:", 2000))) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert replies == ["OK"] * 8000
    wait_until(lambda: used(client) < limit + SLACK)
    wait_until(lambda: client("DBSIZE") + evicted(client) == 8000)
    assert client("DBSIZE") > 800


@pytest.mark.parametrize("limit", ["3mb", "1%"])
def test_the_clients_that_hold_most_are_closed(start_brisk, limit):
    server = start_brisk(maxmemory="300mb", maxmemory_clients=limit)
    bystander, spared, hoarder = server.connect(), server.connect(), server.connect()
    hoard = [("MULTI",), *[("SET", "k", "x" * 100_000)] * 40]
    with contextlib.suppress(ConnectionError, EOFError):
        hoarder.pipeline(hoard)
    wait_until(lambda: bystander.info("clients")["connected_clients"] == 2)
    assert bystander.info("stats")["evicted_clients"] == 1

    assert spared("CLIENT", "NO-EVICT", "ON") == "OK"
    spared.pipeline(hoard)
    assert bystander.is_closed()
    assert spared("EXEC") == ["OK"] * 40


def test_replicas_and_the_file_get_evictions_and_a_replica_makes_none(start_brisk):
    primary = start_brisk(appendonly="yes", repl_backlog_size="64kb", **AT_ONCE)
    replica = start_brisk(maxmemory=1, maxmemory_policy="allkeys-lru", **AT_ONCE)
    follow(replica, primary)
    client, copy = warmed_up(primary), replica.connect()
    limit_to(client, used(client) + 1_500_000, "allkeys-lru")
    fill(client, "k", 3000)
    client("CONFIG", "SET", "maxmemory", 0)
    caught_up(primary, replica)
    kept = set(client("KEYS", "*"))
    assert 0 < len(kept) < 3000
    assert set(copy("KEYS", "*")) == kept and evicted(copy) == 0

    copy("CONFIG", "SET", "replica-ignore-maxmemory", "no")
    wait_until(lambda: copy("DBSIZE") == 0)
    caught_up(primary, replica)
    primary.stop()
    assert set(primary.start().connect()("KEYS", "*")) == kept


def test_what_a_stalled_replica_is_owed_evicts_nothing(start_brisk):
    primary, replica = start_brisk(repl_backlog_size="64kb", **AT_ONCE), start_brisk(**AT_ONCE)
    follow(replica, primary)
    client = warmed_up(primary)
    fill(client, "k", 100)
    limit_to(client, used(client) + 4_000_000, "allkeys-lru")
    replica.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(300):
            client("SET", "rewritten", "x" * 100_000)
        assert client.info("memory")["mem_not_counted_for_evict"] > 4_000_000
        assert evicted(client) == 0
    finally:
        replica.process.send_signal(signal.SIGCONT)
