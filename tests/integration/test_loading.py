"""Loading on several threads, and what a full sync does with the data that a replica holds."""
import re
import threading
from pathlib import Path

import pytest

from tests.support import rdb
from tests.support.certificates import Certificates
from tests.support.data import contents
from tests.support.replication import SOME_ID, FakePrimary, caught_up, follow, full_sync, info
from tests.support.resp import Error
from tests.support.servers import SANITIZED, free_port, wait_until

STRING, SET, HASH, ZSET = 0, 2, 4, 5
MARK = b"m" * 40
LIBRARY = "#!lua name=old\nredis.register_function('f', function() return 1 end)"


def unsummed(*records):
    """Without a checksum, which is slow to make here."""
    return b"REDIS0011" + b"".join(records) + b"\xff" + bytes(8)


def string_keys(numbers):
    return b"".join(rdb.key(b"key:%d" % n, STRING, rdb.string(b"value")) for n in numbers)


def collection(kind, names, after_each=b""):
    body = b"".join(rdb.string(b"%d" % name) + after_each for name in names)
    return rdb.key(b"k", kind, rdb.length(len(names)) + body)


FRONT, BACK = string_keys(range(20000)), string_keys(range(20000, 40000))
LONG = [*range(40000), 7]
DAMAGE = {
    "key": (string_keys([7]), 'key "key:7": the key has come twice'),
    "member": (collection(SET, [1, 2, 1]), 'key "k": an element has come twice'),
    "long set": (collection(SET, LONG), 'key "k": an element has come twice'),
    "long hash": (collection(HASH, LONG, b"\1v"), 'key "k": an element has come twice'),
    "long zset": (collection(ZSET, LONG, bytes(8)), 'key "k": an element has come twice'),
    "compressed": (rdb.key(b"k", STRING, b"\xc3\2\x09\xff\xff"), "a compressed string is damaged"),
    "database": (b"\xfe\x20", "it has a database 32"),
    "library": (b"\xf5" + rdb.string(b"#!lua name=new\nnot Lua"), "library does not load"),
}


@pytest.fixture
def fake():
    primary = FakePrimary()
    yield primary
    primary.listener.close()


def holding_data(server, fake):
    client = server.connect()
    client.pipeline([["SET", "old", 1], ["FUNCTION", "LOAD", LIBRARY],
                     ["REPLICAOF", "127.0.0.1", fake.port]])
    return client


def test_every_type_loads_on_several_threads(start, new_server):
    source = start("valkey")
    client = source.connect()
    for db in (0, 5):
        client.pipeline([["SELECT", db], ["SADD", "large", *range(30000)]] + [
            command for n in range(150) for command in (
                ["SET", f"string:{n}", "ab" * n * 9, "EX", 1000], ["RPUSH", f"list:{n}", n, "x"],
                ["SADD", f"set:{n}", *range(n + 1), "x"], ["HSET", f"hash:{n}", "f", "v" * n],
                ["HSETEX", f"timed:{n}", "EX", 1000, "FIELDS", 1, "f", n],
                ["ZADD", f"zset:{n}", n, "m" * n], ["XADD", f"stream:{n}", "1-1", "f", n],
                ["XGROUP", "CREATE", f"stream:{n}", "g", 0],
                ["XREADGROUP", "GROUP", "g", "c", "STREAMS", f"stream:{n}", ">"])])
    replica = new_server(io_threads=4).start()
    replica.connect()("SET", "old", 1)
    follow(replica, source)
    assert replica.connect()("DEBUG", "RELOAD") == "OK"
    assert info(replica)["rdb_last_load_keys_loaded"] == 2 * (7 * 150 + 1)
    assert contents(replica) == contents(source)


def test_the_first_fault_is_named_however_many_threads_read(new_server):
    damaged = unsummed(FRONT, DAMAGE["member"][0], BACK, DAMAGE["compressed"][0])
    errors = []
    for threads in (1, 4):
        server = new_server(io_threads=threads)
        (server.folder / "dump.rdb").write_bytes(damaged)
        server.refuses_to_start()
        errors += re.findall("Can't load (.*)", server.log())
    offset = len(b"REDIS0011" + FRONT + DAMAGE["member"][0])
    assert errors == [f'dump.rdb, at offset {offset}, key "k": an element has come twice'] * 2


@pytest.mark.parametrize("way", ["disabled", "swapdb"])
def test_a_snapshot_that_would_not_load_costs_no_data(way, start):
    replica = start(repl_diskless_load=way)
    for damage, reason in DAMAGE.values():
        fake = FakePrimary()  # a retry may have queued at the last one
        client = holding_data(replica, fake)
        link, _ = fake.answer(full_sync(unsummed(FRONT, damage)))
        wait_until(lambda: "snapshot" in client.info().get("master_link_error", ""))
        assert reason in client.info()["master_link_error"]
        assert client("KEYS", "*") == [b"old"]
        assert b"old" in client("FUNCTION", "LIST")[0]
        assert client("REPLICAOF", "NO", "ONE") == "OK"
        link.close()
        fake.listener.close()
    wait_until(lambda: not list(replica.folder.glob("temp-*")))


def test_equal_names_in_different_places_are_no_repetition(fake, start):
    replica = start()
    client = holding_data(replica, fake)
    large = collection(SET, range(40000))
    link, _ = fake.answer(full_sync(unsummed(FRONT, large, b"\xfe\1", FRONT, large)))
    wait_until(lambda: client.info()["master_link_status"] == "up")
    assert client.pipeline([["DBSIZE"], ["SCARD", "k"], ["FUNCTION", "LIST"]]) == [20001, 40000, []]


def observe(client):
    state = client.info()
    replies = client.pipeline([["GET", "old"], ["DBSIZE"], ["FUNCTION", "LIST"]])
    return [state["loading"], state["async_loading"], *map(in_short, replies)]


def in_short(reply):
    return reply.split()[0] if isinstance(reply, Error) else reply


class Trickle:
    """Sends keys slowly for the length of a `with` block. Valkey answers only as keys come."""

    def __init__(self, link):
        self.link, self.enough = link, threading.Event()
        self.thread = threading.Thread(target=self.send)

    def send(self):
        while not self.enough.wait(0.002):
            self.link.socket.sendall(b"\xfa" + rdb.strings(b"padding", bytes(20000)))

    def __enter__(self):
        self.thread.start()

    def __exit__(self, *_):
        self.enough.set()
        self.thread.join()


def course_of_sync(replica, fake, old_keys, ending):
    """Of the same history, since only then does Valkey serve the old data."""
    client = replica.connect()
    client("REPLICAOF", "127.0.0.1", fake.port)
    link, _ = fake.answer(full_sync(unsummed(*old_keys)))
    wait_until(lambda: client.info()["master_link_status"] == "up")
    link.close()
    link, _ = fake.answer(b"+FULLRESYNC %s 900\r\n$EOF:%s\r\nREDIS0011%s"
                          % (SOME_ID, MARK, string_keys(range(9))))
    with Trickle(link):
        wait_until(lambda: any(observe(client)[:2]))
        during = observe(client), in_short(client("REPLICAOF", "NO", "ONE"))
        assert client("CONFIG", "SET", "set-max-listpack-entries", 5) == "OK"
        assert not list(replica.folder.glob("temp-*"))
    if ending == "cut":
        link.close()
    else:
        link.socket.sendall(b"\xff" + bytes(8) + MARK)
    wait_until(lambda: not any(observe(client)[:2]))
    after = observe(client)
    assert client("REPLICAOF", "NO", "ONE") == "OK"
    link.close()
    return during, after


@pytest.mark.parametrize("way, ending", [
    *((way, ending) for way in ("swapdb", "flush-before-load") for ending in ("whole", "cut")),
    ("on-empty-db", "cut")])
def test_loading_from_the_socket_goes_as_in_valkey(way, ending, start):
    old_keys = [] if way == "on-empty-db" else [
        rdb.key(b"old", STRING, rdb.string(b"1")), b"\xf5" + rdb.string(LIBRARY.encode())]
    courses = []
    for replica in (start(repl_diskless_load=way),
                    start("valkey", repl_diskless_load=way,
                          loading_process_events_interval_bytes=1024)):
        fake = FakePrimary()
        with fake.listener:
            courses.append(course_of_sync(replica, fake, old_keys, ending))
    assert courses[0] == courses[1]


def test_files_keep_dropped_data_until_there_is_other(fake, start):
    replica = start(repl_diskless_load="flush-before-load", appendonly="yes")
    client = holding_data(replica, fake)
    link, _ = fake.answer(full_sync(b"REDIS0011" + FRONT, 10**9))
    wait_until(lambda: client.info()["loading"])
    replica.stop()
    link.close()
    assert replica.start().connect()("KEYS", "*") == [b"old"]


def test_a_replica_that_lost_its_data_does_not_offer_its_history(fake, start):
    client = holding_data(start(repl_diskless_load="flush-before-load", appendonly="yes"), fake)
    fake.answer(full_sync(unsummed()))[0].close()
    link, request = fake.answer(full_sync(b"REDIS0011\xfe\x20"))
    assert request[1] == SOME_ID
    assert fake.answer(b"")[1][1:] == [b"?", b"-1"]
    assert client.pipeline([["REPLICAOF", "NO", "ONE"], ["SET", "k", 1]]) == ["OK", "OK"]
    assert client("WAITAOF", 1, 0, 0) == [1, 0]


@pytest.mark.parametrize("kind, way", [("brisk", "swapdb"), ("valkey", "flush-before-load"),
                                       ("redis", "on-empty-db")])
def test_loading_from_a_tls_socket(kind, way, start, tmp_path):
    settings = {"tls_replication": "yes", **Certificates(tmp_path).settings()}
    primary = start(kind, tls_port=free_port(), **settings)
    primary.connect()("DEBUG", "POPULATE", 30000)
    replica = start(replicaof=f"127.0.0.1 {primary.settings['tls_port']}", repl_diskless_load=way,
                    **settings)
    caught_up(primary, replica)
    assert replica.connect()("DBSIZE") == 30000 and not list(replica.folder.glob("*.rdb"))


def kilobytes(server, name):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{name}:\s*(\d+)", status)[1])


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
@pytest.mark.parametrize("way", ["disabled", "flush-before-load"])
def test_a_second_sync_needs_no_room_for_both(way, start):
    primary, replica = start(), start(repl_diskless_load=way)
    client = primary.connect()
    client.pipeline([["DEBUG", "POPULATE", 60000, "small", 1000],
                     ["DEBUG", "POPULATE", 1000, "large", 40000]])
    follow(replica, primary)
    resting = kilobytes(replica, "VmRSS")
    client.pipeline([["DEBUG", "CHANGE-REPL-ID"], ["CLIENT", "KILL", "TYPE", "replica"]])
    caught_up(primary, replica)
    assert kilobytes(replica, "VmHWM") <= 1.15 * resting
