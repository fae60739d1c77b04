"""MEMORY, the tools built on it, compaction, and memory's way back to the system."""
import subprocess

import pytest

from tests.support.data import contents
from tests.support.memory import warmed_up
from tests.support.servers import SANITIZED, peer_program, wait_until

MIB = 1 << 20
FILLER = "x" * 7000
ADD = {
    "string": "'append', KEYS[1], element",
    "list": "'rpush', KEYS[1], element",
    "set": "'sadd', KEYS[1], element",
    "zset": "'zadd', KEYS[1], n, element",
    "hash": "'hset', KEYS[1], element, n",
    "stream": "'xadd', KEYS[1], '*', 'field', element",
}
needs_slabs = pytest.mark.usefixtures("slabs")


@pytest.fixture
def client(server):
    return warmed_up(server)


def memory(client, field="used_memory"):
    return client.info("memory")[field]


def for_each(client, last, statement, *keys):
    script = f"for n = 1, {last} do {statement} end"
    assert client("EVAL", script, len(keys), *keys, FILLER) is None


def grow(client, kind, count, key=None):
    for_each(client, count, f"local element = string.format('%060d', n) redis.call({ADD[kind]})",
             key or kind)


def cli(server, *arguments):
    return [peer_program("valkey", "cli"), "-h", "127.0.0.1", "-p", str(server.port), *arguments]


def test_usage_is_what_a_key_of_each_type_takes(client):
    for kind in ADD:
        grow(client, kind, 1, "small")
        assert 60 < client("MEMORY", "USAGE", "small") < 1000
        client("DEL", "small")
        before = memory(client)
        grow(client, kind, 10_000)
        taken = memory(client) - before
        assert client("MEMORY", "USAGE", kind, "SAMPLES", 0) == pytest.approx(taken, rel=0.1), kind
        assert client("MEMORY", "USAGE", kind) == pytest.approx(taken, rel=0.25), kind


def test_replies_have_valkeys_shape(server, valkey):
    ours, theirs = server.connect(3), valkey.connect(3)
    for command in [("SET", "a", 1), ("MEMORY",), ("MEMORY", "PURGE"), ("MEMORY", "USAGE", "no"),
                    *(("MEMORY", "USAGE", "a", *options) for options in [
                        ("SAMPLES",), ("SAMPLES", -1), ("SAMPLES", "x"), ("OTHER", 1)])]:
        assert ours(*command) == theirs(*command), command
    stats, model = ours("MEMORY", "STATS"), theirs("MEMORY", "STATS")
    assert [(name, type(value)) for name, value in stats.items()] == [
        (name, type(value)) for name, value in model.items()]
    assert stats[b"db.0"].keys() == model[b"db.0"].keys()
    assert stats[b"keys.count"] == 1
    assert stats[b"total.allocated"] == stats[b"overhead.total"] + stats[b"dataset.bytes"]
    assert ours("MEMORY", "MALLOC-STATS").startswith(b"Allocator: ")
    assert b"In use: " in ours("MEMORY", "DOCTOR")


def test_valkey_cli_finds_big_and_hot_keys(start_brisk):
    server = start_brisk(maxmemory_policy="allkeys-lfu")
    client = server.connect()
    for kind in ADD:
        grow(client, kind, 200)
        grow(client, kind, 2, "small-" + kind)
    for option in ("--bigkeys", "--memkeys"):
        summary = subprocess.check_output(cli(server, option), text=True).split("Summary")[1]
        found = [line.split() for line in summary.splitlines() if line.startswith("Biggest")]
        assert {words[1]: words[3].strip("'\"") for words in found} == {kind: kind for kind in ADD}
    for_each(client, 20_000, "redis.call('strlen', 'small-string')")
    summary = subprocess.check_output(cli(server, "--hotkeys"), text=True).split("Summary")[1]
    assert "small-string" in next(line for line in summary.splitlines() if "hot key" in line)
    line_by_line = ["stdbuf", "-oL", *cli(server, "--stat")]
    with subprocess.Popen(line_by_line, stdout=subprocess.PIPE) as stat:
        keys, used, clients, *_ = [stat.stdout.readline() for _ in range(3)][-1].split()
        stat.kill()
    assert keys == b"12" and used[-1:] in b"KM" and int(clients) >= 2


@pytest.mark.parametrize("removal", [
    ("UNLINK", "big"), ("PEXPIRE", "big", 1), ("FLUSHALL", "ASYNC")])
def test_large_collections_are_freed_in_the_background(client, removal):
    for freed, kind in enumerate(["list", "set", "zset", "hash", "stream"], 1):
        before = memory(client)
        grow(client, kind, 12_000, "big")
        client(*removal)
        wait_until(lambda: memory(client, "lazyfreed_objects") == freed)
        wait_until(lambda: memory(client, "lazyfree_pending_objects") == 0)
        wait_until(lambda: memory(client) < before + 100_000)


@needs_slabs
def test_a_large_server_keeps_two_huge_pages_ready_until_it_is_purged(client):
    def spare():
        figures = client.info("memory")
        return figures["allocator_resident"] - figures["allocator_active"]

    for_each(client, 24_000, "redis.call('set', n, ARGV[1])")
    wait_until(lambda: spare() >= 4 * MIB)
    assert set(client("MGET", *range(1, 24_001, 97))) == {FILLER.encode()}
    for_each(client, 4_000, "redis.call('del', n)")
    wait_until(lambda: spare() < 7 * MIB)
    wait_until(lambda: client("MEMORY", "PURGE") and spare() < 2 * MIB)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_freed_memory_goes_back_to_the_system(client):
    before = memory(client, "used_memory_rss")
    for_each(client, 20_000, "redis.call('setrange', n, n % 100 == 0 and 100000 or 2000, 'x')")
    assert memory(client, "used_memory_rss") > before + 50 * MIB
    client("FLUSHALL", "ASYNC")
    wait_until(lambda: memory(client, "lazyfree_pending_objects") == 0)
    client("MEMORY", "PURGE")
    wait_until(lambda: memory(client, "used_memory_rss") < before + 12 * MIB)


@needs_slabs
@pytest.mark.parametrize("count, write", [
    (3_600, "redis.call('set', n, (n % 10) .. ARGV[1], 'ex', 1000 + n)"),
    (2_000, "redis.call('set', n, (n % 10) .. ARGV[1] .. ARGV[1])"),
    (1_800, "redis.call('hset', n, 'a', (n % 10) .. ARGV[1], 'b', ARGV[1]) "
            "redis.call('hexpire', n, 1000, 'fields', 1, 'a')"),
], ids=["keys", "long strings", "parts of collections"])
def test_compaction_closes_gaps_and_changes_no_data(server, client, count, write):
    for_each(client, count, write)
    for_each(client, count, "if n % 4 ~= 0 then redis.call('del', n) end")
    assert memory(client, "allocator_frag_bytes") > 12 * MIB
    before, keyspace = contents(server, 0), client("INFO", "keyspace").split(b"avg_ttl")[0]
    watcher = server.connect()
    watcher("WATCH", *range(4, 400, 4))
    client("CONFIG", "SET", "activedefrag", "yes")
    wait_until(lambda: memory(client, "allocator_frag_bytes") < 6 * MIB)
    wait_until(lambda: memory(client, "active_defrag_running") == 0)
    assert client.info("stats")["active_defrag_hits"] > 0
    assert contents(server, 0) == before
    assert client("INFO", "keyspace").startswith(keyspace)
    assert watcher.pipeline([("MULTI",), ("EXEC",)]) == ["OK", []]


@needs_slabs
def test_pages_stay_near_the_limit_while_value_sizes_shift(start_brisk):
    limit = 64 * MIB
    server = start_brisk(maxmemory=limit, maxmemory_policy="allkeys-random")
    clients = [server.connect() for _ in range(4)]
    for size in (4000, 7000, 10000):
        for batch in range(limit // size // 200):
            for number, client in enumerate(clients):
                for n in range(50):
                    client.send("SETRANGE", f"{size}:{batch}:{number}:{n}", size - 1, "x")
            assert [client.read() for client in clients for _ in range(50)] == [size] * 200
        assert memory(clients[0], "allocator_active") < 1.35 * limit
