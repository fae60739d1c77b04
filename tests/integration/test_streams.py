"""What the differential test can't show: waiting, IDs from the clock, size, and Redis's forms."""
import random
import shutil
import time

import pytest

from tests.support.append_only import crash_and_restart
from tests.support.data import read_stream
from tests.support.resp import Error
from tests.support.servers import ROOT, wait_until

LARGEST = 2**64 - 1
LARGEST_COUNT = 2**63 - 1


def start_waiting(server, client, *command, protocol=2):
    waiting = client.info("clients")["blocked_clients"]
    waiter = server.connect(protocol)
    waiter.send(*command)
    wait_until(lambda: client.info("clients")["blocked_clients"] > waiting)
    return waiter


def read_as(consumer, *options):
    return "XREADGROUP", "GROUP", "g", consumer, *options, "STREAMS", "s", ">"


def entry(id):
    return [id, [b"f", b"v"]]


def test_ids_come_from_the_clock_and_never_go_back(client):
    before = time.time() * 1000
    ids = [tuple(map(int, id.split(b"-")))
           for id in client.pipeline([("XADD", "s", "*", "f", "v")] * 300)]
    assert ids == sorted(set(ids))
    assert before - 5000 < ids[0][0] <= time.time() * 1000
    client("XSETID", "s", f"{LARGEST - 1}-{LARGEST}")
    assert client("XADD", "s", f"{LARGEST - 1}-*", "f", "v").startswith("ERR The ID specified")
    assert client("XADD", "s", "*", "f", "v") == b"%d-0" % LARGEST
    last = client("XADD", "s", f"{LARGEST}-{LARGEST}", "f", "v")
    assert "exhausted" in client("XADD", "s", "*", "f", "v")
    assert client("XREVRANGE", "s", "+", "-", "COUNT", 1) == [entry(last)]
    assert client("XREAD", "STREAMS", "s", last) is None


def test_every_waiting_reader_gets_what_follows_its_id(server, client):
    client("XADD", "s", "1-1", "f", "v")
    first = start_waiting(server, client, "XREAD", "BLOCK", 0, "STREAMS", "s", "$")
    wide = start_waiting(server, client, "XREAD", "BLOCK", 0, "STREAMS", "t", "s", "$", "$",
                         protocol=3)
    ahead = start_waiting(server, client, "XREAD", "BLOCK", 0, "STREAMS", "s", "5")
    client.pipeline([["MULTI"], *(("XADD", "s", id, "f", "v") for id in (2, 3)), ["EXEC"]])
    assert first.read() == [[b"s", [entry(b"2-0"), entry(b"3-0")]]]
    assert wide.read() == {b"s": [entry(b"2-0"), entry(b"3-0")]}
    client("DEL", "s")
    client("XADD", "s", 6, "f", "v")
    assert ahead.read() == [[b"s", [entry(b"6-0")]]]


def test_waiting_consumers_are_served_in_turn(server, client):
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    waiters = [start_waiting(server, client, *read_as(name, "BLOCK", 0)) for name in "abc"]
    for number, waiter in enumerate(waiters, 1):
        id = client("XADD", "s", number, "f", "v")
        assert waiter.read() == [[b"s", [entry(id)]]]
    assert client("XPENDING", "s", "g")[3] == [[b"a", b"1"], [b"b", b"1"], [b"c", b"1"]]
    assert client(*read_as("a", "BLOCK", 10)) is None


def test_a_waiting_consumer_learns_of_its_loss_as_from_valkey(server, valkey):
    def answer(server, loss):
        client = server.connect()
        client("FLUSHALL")
        client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
        waiter = start_waiting(server, client, *read_as("c", "BLOCK", 0))
        client(*loss.split())
        return waiter.read()

    for loss in ("DEL s", "SET s v", "XGROUP DESTROY s g", "FLUSHDB", "SWAPDB 0 1", "RENAME s t",
                 "PEXPIRE s 1"):
        ours = answer(server, loss)
        assert isinstance(ours, Error) and ours == answer(valkey, loss), loss


def test_only_changes_to_entries_abort_a_transaction_as_in_valkey(server, valkey):
    def aborts(server):
        client, watcher = server.connect(), server.connect()
        for command in ("XGROUP CREATE s g 0 MKSTREAM", "XADD s 1 f v", "XGROUP CREATE s h 0",
                        "XREADGROUP GROUP g c STREAMS s >", "XCLAIM s g d 0 1", "XACK s g 1",
                        "XSETID s 9", "XTRIM s MAXLEN 5", "XDEL s 1", "XGROUP DESTROY s g"):
            watcher("WATCH", "s")
            client(*command.split())
            yield watcher.pipeline([["MULTI"], ["EXEC"]])[1] is None

    assert list(aborts(server)) == list(aborts(valkey))


def test_a_consumer_named_streams_is_not_the_keyword(client):
    command = "XREADGROUP", "COUNT", 1, "GROUP", "g", "streams", "STREAMS", "s", ">"
    client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    client("XADD", "s", 1, "f", "v")
    assert client("COMMAND", "GETKEYS", *command) == [b"s"]
    assert client(*command) == [[b"s", [entry(b"1-0")]]]


def work_through_a_long_stream(client):
    length = 12000
    for first in range(1, length, 1000):
        client.pipeline(("XADD", "s", id, "f", "v" * 100) for id in range(first, first + 1000))
    client("XGROUP", "CREATE", "s", "g", 0)
    for last in range(length, 0, -200):
        ids = range(last, last - 200, -1)
        assert len(client("XCLAIM", "s", "g", "a", 0, *ids, "FORCE", "JUSTID")) == 200
        assert client("XACK", "s", "g", *ids[1::2]) == 100
    assert 9900 < client("XTRIM", "s", "MAXLEN", "~", 0) <= 10000  # the default LIMIT
    cursor, claimed, forgotten = client("XAUTOCLAIM", "s", "g", "b", 0, 0, "COUNT", 2**58, "JUSTID")
    assert (cursor, len(claimed) + len(forgotten)) == (b"0-0", length / 2)
    assert claimed == [id for id, _ in client("XRANGE", "s", "-", "+") if int(id[:-2]) % 2 == 0]
    assert client("XPENDING", "s", "g")[3] == [[b"b", b"%d" % len(claimed)]]
    assert client("COPY", "s", "copy") == 1
    assert read_stream(client, "copy", 0) == read_stream(client, "s", 0)
    client("DEL", "s", "copy")
    wait_until(lambda: client.info("memory")["lazyfree_pending_objects"] == 0)
    return client.info("memory")["used_memory"]


def test_expiry_wakes_a_reader_that_expires_a_neighbour(start_brisk):
    server = start_brisk(io_threads=1)
    client = server.connect()
    client.pipeline(("XGROUP", "CREATE", f"s{i}", "g", "$", "MKSTREAM") for i in range(3000))
    names = client("SCAN", 0, "COUNT", 5000)[1][:40]
    readers = [server.connect() for _ in range(20)]
    for reader, earlier, later in zip(readers, names[::2], names[1::2]):
        reader.send("XREADGROUP", "GROUP", "g", "c", "BLOCK", 0,
                    "STREAMS", later, earlier, ">", ">")
    wait_until(lambda: client.info("clients")["blocked_clients"] == len(readers))
    client.pipeline([("MULTI",), *(("PEXPIRE", name, 1) for name in names), ("EXEC",)])
    assert all(isinstance(reader.read(), Error) for reader in readers)


def test_a_long_stream_with_much_pending_gives_its_memory_back(client):
    with_spare_buffers = work_through_a_long_stream(client)
    assert work_through_a_long_stream(client) < with_spare_buffers + 150_000


def redis_forms(seed, count):
    """Commands around entries that groups refer to. Only counts end a block, in both servers."""
    chance = random.Random(seed)
    last = 0
    for _ in range(count):
        ids = [max(last - chance.randrange(20), 0) for _ in range(chance.randint(1, 4))]
        mode = chance.choice([[], ["KEEPREF"], ["DELREF"], ["ACKED"], ["ACKED"]])
        group = chance.choice("gh")
        trim = chance.choice([["MAXLEN", "=", 8], ["MAXLEN", "~", 6], ["MINID", "=", ids[0]],
                              ["MINID", "~", ids[0]], ["MAXLEN", "~", 0, "LIMIT", 5]])
        last += 1
        yield "XADD", "s", *(mode + trim if chance.random() < 0.05 else []), last, "f", "v"
        yield chance.choice([
            ("XREADGROUP", "GROUP", group, "c", "COUNT", 12, "STREAMS", "s", ">"),
            ("XREADGROUP", "GROUP", group, "d", "COUNT", 3, "STREAMS", "s", ">"),
            ("XACK", "s", group, *ids), ("XTRIM", "s", *trim, *mode),
            ("XDELEX", "s", *mode, "IDS", len(ids), *ids),
            ("XACKDEL", "s", group, "IDS", len(ids), *ids, *mode)])
        yield from (("XLEN", "s"), ("XPENDING", "s", group))


@pytest.mark.parametrize("groups", ["gh", ""])
def test_forms_of_deletion_agree_with_redis(groups, start_brisk, start_peer):
    settings = {"stream_node_max_entries": 4, "stream_node_max_bytes": 0}
    ours, theirs = start_brisk(**settings).connect(), start_peer("redis", **settings).connect()
    malformed = ["XDELEX none IDS 1 x", "XDELEX s IDS 1 x", "XDELEX s IDS 0 1", "XDELEX s IDS 2 1",
                 "XDELEX s IDS 1 1 2", "XDELEX s ACKED DELREF IDS 1 1", "XDELEX s ACKED x IDS",
                 "XACKDEL s none IDS 1 x", "XACKDEL s g IDS x 1", "XDELEX text IDS 2 1",
                 "XACKDEL text g IDS 1 1", "XTRIM s MAXLEN 0 ACKED DELREF",
                 "XADD s ACKED DELREF * f v"]
    commands = [("SET", "text", "v"),
                *(("XGROUP", "CREATE", "s", group, 0, "MKSTREAM") for group in groups),
                *redis_forms(groups, 600), *map(str.split, malformed), ("XRANGE", "s", "-", "+")]
    for first in range(0, len(commands), 200):
        batch = commands[first:first + 200]
        for command, our, their in zip(batch, ours.pipeline(batch), theirs.pipeline(batch)):
            assert our == their, command


def counts(client):
    """Entries added, entries read by the one group, and deliveries of its one pending entry."""
    stream = read_stream(client, "s", 0)
    (group,) = stream[b"groups"]
    ((_, _, deliveries),) = group[b"pending"]
    return stream[b"entries-added"], group[b"entries-read"], deliveries


def test_counts_stop_at_the_largest_integer(start_brisk):
    server = start_brisk(appendonly="yes")
    client = server.connect()
    client.pipeline([
        ("XADD", "s", "1-1", "f", "v"), ("XSETID", "s", "1-1", "ENTRIESADDED", LARGEST_COUNT),
        ("XGROUP", "CREATE", "s", "g", "1-1", "ENTRIESREAD", LARGEST_COUNT),
        ("XADD", "s", "2-1", "f", "v"), read_as("c"),
        ("XCLAIM", "s", "g", "c", 0, "2-1", "RETRYCOUNT", LARGEST_COUNT),
        ("XCLAIM", "s", "g", "c", 0, "2-1"), ("XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", 0)])
    assert counts(client) == (LARGEST_COUNT,) * 3
    client = crash_and_restart(server)
    assert client("DEBUG", "RELOAD") == "OK" and counts(client) == (LARGEST_COUNT,) * 3


@pytest.mark.parametrize("appendonly", ["yes", "no"])
def test_files_with_counts_that_wrapped_load(appendonly, new_server):
    server = new_server(appendonly=appendonly)
    shutil.copytree(ROOT / "tests/fixtures/wrapped-counters-0.1", server.folder, dirs_exist_ok=True)
    client = server.start().connect()
    assert client("XRANGE", "s", "-", "+") == [entry(b"1-1"), entry(b"2-1")]
    assert counts(client) == (LARGEST_COUNT, None, 1)
