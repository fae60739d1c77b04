"""HOTKEYS: always on against exact counts, and its sessions against Redis."""
import collections
import contextlib
import itertools
import random
import time

import pytest

from tests.support.cluster import cluster_info, start_node
from tests.support.resp import Error, encode
from tests.support.servers import SANITIZED, wait_until

FOR_GOOD = 3600  # a window that no test outlasts


@pytest.fixture
def server(new_server):
    return new_server(io_threads=4, hotkeys_window_seconds=FOR_GOOD).start()


@contextlib.contextmanager
def counting(client):
    """Afterwards it has the least and the most calls that each reported rate can stand for."""
    counts = {}
    before_reset = time.time()
    assert client("HOTKEYS", "RESET") == "OK"
    after_reset = time.time()
    yield counts
    before_get = time.time()
    entries = client("HOTKEYS", "GET")
    shortest, longest = before_get - after_reset - 0.002, time.time() - before_reset + 0.002
    rates = [entry[b"qps"] for entry in entries]
    assert rates == sorted(rates, reverse=True)
    counts.update({(entry[b"db"], entry[b"key"]): ((entry[b"qps"] - 1) * shortest,
                                                   entry[b"qps"] * longest) for entry in entries})


def assert_within(bounds, exact, tolerance):
    least, most = bounds
    assert least <= exact * (1 + tolerance) and most >= exact * (1 - tolerance)


def get_missing(clients, names, rounds=1):
    """Spreads the GETs over the clients."""
    requests = {name: encode("GET", name) for name in set(names)}
    batches = [names[at:at + 20_000] for at in range(0, len(names), 20_000)]
    batches = [(b"".join(map(requests.get, batch)), b"$-1\r\n" * len(batch)) for batch in batches]
    for client, (request, replies) in zip(itertools.cycle(clients), batches * rounds):
        client.socket.sendall(request)
        assert client.file.read(len(replies)) == replies


def test_the_top_ten_of_a_zipf_load_are_found_and_counted(server):
    """Each tolerance is over five standard deviations of the sample."""
    rounds, checked, tolerance = (1, 3, 0.5) if SANITIZED else (16, 10, 0.2)
    weights = list(itertools.accumulate(rank ** -0.99 for rank in range(1, 1_000_001)))
    names = random.Random(1).choices(range(1_000_000), cum_weights=weights, k=500_000)
    clients = [server.connect() for _ in range(4)]
    with counting(server.connect(3)) as counts:
        get_missing(clients, names, rounds)
    for name, count in collections.Counter(names).most_common(checked):
        assert_within(counts[0, b"%d" % name], count * rounds, tolerance)


def test_sampling_does_not_fall_in_step_with_a_cycle(server):
    with counting(server.connect(3)) as counts:
        get_missing([server.connect()], list(range(8)) * 2500, rounds=10)
    for name in range(8):
        assert_within(counts[0, b"%d" % name], 25_000, 0.3)


def test_large_requests_do_not_hide_the_small_ones_between_them(new_server):
    client = new_server(hotkeys_window_seconds=FOR_GOOD, hz=1,
                        commandlog_request_larger_than=100).start().connect(3)
    with counting(client) as counts:
        client.pipeline([["SET", "large", "x" * 100], ["SET", "small", "x"]] * 20_000)
    assert_within(counts[0, b"large"], 20_000, 0.3)
    assert_within(counts[0, b"small"], 20_000, 0.3)


def test_light_traffic_is_counted_exactly_wherever_its_keys_stand(server):
    client, other = server.connect(3), server.connect()
    other("SELECT", 5)
    with counting(client) as counts:
        for each in client, other:
            each.pipeline([["MGET", "a", "b"]] * 5)
        client.pipeline([["MULTI"], ["INCR", "queued"], ["INCR", "queued"], ["EXEC"]])
        client("EVAL", "redis.call('get', KEYS[1]) redis.call('get', 'undeclared')", 1, "scripted")
        client("BLPOP", "awaited", 0.01)
        client("GET", "\0\r\n" + "n" * 100_000)
    exact = {(0, b"a"): 5, (0, b"b"): 5, (5, b"a"): 5, (5, b"b"): 5, (0, b"queued"): 2,
             (0, b"scripted"): 1, (0, b"undeclared"): 1, (0, b"awaited"): 1,
             (0, b"\0\r\n" + b"n" * 125 + b"... (99875 more bytes)"): 1}
    assert counts.keys() == exact.keys()
    for key, count in exact.items():
        assert_within(counts[key], count, 0)


def test_a_key_cools_down(server):
    client = server.connect(3)
    client("CONFIG", "SET", "hotkeys-window-seconds", 1)

    def hottest_after_reading(name):
        client("GET", name)
        return [entry[b"key"] for entry in client("HOTKEYS", "GET")]

    wait_until(lambda: hottest_after_reading("old") == [b"old"])
    wait_until(lambda: hottest_after_reading("new") == [b"new"])


BAD_OPTIONS = """count; count 0; count 65; count x; duration; duration 0; duration 1000001; sample;
    sample 0; sample 2147483648; slots; slots 1; slots 1 1; foo; foo 1; net; metrics 1 net"""
SESSIONS = """hotkeys; hotkeys stop; hotkeys reset; hotkeys get x; hotkeys foo; hotkeys start;
    hotkeys start metrics; hotkeys start cpu net; hotkeys start metrics 0; hotkeys start metrics 1;
    hotkeys start metrics 3 cpu net cpu; hotkeys start metrics x cpu; hotkeys start metrics 2 cpu;
    hotkeys start metrics 2 cpu cpu; hotkeys start metrics 2 NET net; hotkeys start metrics 1 foo;
    hotkeys start count 3 metrics 1 cpu;
    hotkeys start metrics 1 net; hotkeys start; hotkeys reset; set a 12345; get a; get absent; ping;
    mget a a bb; lpush a 1; select 1; get a; select 0; eval return(redis.call('get','a')) 1 script;
    spublish channel x; config resetstat; hotkeys get; hotkeys stop; hotkeys stop; get a;
    hotkeys get;
    hotkeys start metrics 2 foo net count 9 count 2; get a; get bb; get absent; get a; hotkeys get;
    hotkeys stop; hotkeys reset;
    hotkeys start metrics 2 net cpu duration 1000000; hotkeys get; get a; hotkeys stop; hotkeys get;
    hotkeys start metrics 1 cpu sample 2147483647; hotkeys get; hotkeys stop"""


def without_times(reply):
    if not isinstance(reply, list) or not reply or not isinstance(reply[0], dict):
        return reply
    return [(name, type(value) if name.endswith((b"-us", b"-ms")) else value)
            for name, value in reply[0].items()]


def assert_same_replies(ours, theirs, script):
    for words in map(str.split, script.split(";")):
        assert without_times(ours(*words)) == without_times(theirs(*words)), words


def test_sessions_agree_with_redis(server, start_peer):
    ours, theirs = server.connect(3), start_peer("redis").connect(3)
    for options in BAD_OPTIONS.split(";"):
        assert_same_replies(ours, theirs, f"hotkeys start metrics 1 cpu {options}")
    assert_same_replies(ours, theirs, SESSIONS)
    for name in "get", "start", "stop", "reset", "help":
        request = "COMMAND", "INFO", f"hotkeys|{name}"
        assert ours(*request) == theirs(*request)


BAD_SLOTS = "; 1; 0; x 1; 16385 1; 2 1; 1 x; 1 -1; 1 16384; 2 1 1; 1 9000; 1 1 slots 1 2; 1 1 2"
SLOT_SESSIONS = """
    hotkeys start metrics 2 cpu net slots 4 3300 5 7 6; get b; get b; get c; ping; hotkeys get;
    hotkeys stop; hotkeys start metrics 1 net sample 2 slots 1 3300; get c; hotkeys get;
    hotkeys stop; hotkeys start metrics 1 net; get b; hotkeys get"""


def test_sessions_for_some_slots_agree_with_redis(new_server):
    nodes = [start_node(new_server, kind, cluster_require_full_coverage="no")
             for kind in ("brisk", "redis")]
    for node in nodes:
        node("CLUSTER", "ADDSLOTSRANGE", 0, 8000, 8002, 8002)
    wait_until(lambda: all(cluster_info(node)["cluster_state"] == "ok" for node in nodes))
    ours, theirs = (node.server.connect(3) for node in nodes)
    for slots in BAD_SLOTS.split(";"):
        assert_same_replies(ours, theirs, f"hotkeys start metrics 1 cpu slots {slots}")
    assert_same_replies(ours, theirs, SLOT_SESSIONS)


def test_a_session_counts_every_call_of_every_worker_and_ends_by_itself(server):
    client, clients = server.connect(3), [server.connect() for _ in range(4)]
    client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET")
    for each in clients:
        get_missing([each], ["a", "a", "b"] * 500)
    client.pipeline([["MULTI"], ["GET", "c"], ["EXEC"]])
    session, = client("HOTKEYS", "GET")
    each_call = len(encode("GET", "a") + b"$-1\r\n")
    assert session[b"by-net-bytes"] == [b"a", 4000 * each_call, b"b", 2000 * each_call,
                                        b"c", len(encode("GET", "c") + b"_\r\n")]
    assert 0 <= session[b"all-commands-all-slots-us"] - sum(session[b"by-cpu-time-us"][1::2]) <= 3
    assert session[b"all-commands-all-slots-us"] > 0

    client.pipeline([["HOTKEYS", "STOP"], "HOTKEYS START METRICS 1 NET SAMPLE 4".split()])
    get_missing(clients, ["a"] * 8000)
    session, = client("HOTKEYS", "GET")
    assert session[b"net-bytes-all-commands-all-slots"] == 8000 * each_call
    assert session[b"total-net-bytes"] == pytest.approx(2000 * each_call, rel=0.15)

    client.pipeline([["HOTKEYS", "STOP"], "HOTKEYS START METRICS 1 NET DURATION 1".split()])
    wait_until(lambda: not client("HOTKEYS", "GET")[0][b"tracking-active"])
    assert client("HOTKEYS", "GET")[0][b"collection-duration-ms"] >= 1000
    assert client.pipeline([["HOTKEYS", "RESET"], ["HOTKEYS", "GET"]]) == ["OK", []]


def test_what_names_keys_is_for_administrators(server):
    client = server.connect()
    client("ACL", "SETUSER", "app", "on", "nopass", "~*", "+@all", "-@admin")
    client("AUTH", "app", "any")
    for request in "HOTKEYS GET", "MEMORY TOP", "MEMORY PREFIXES", "LATENCY STALLS":
        reply = client(*request.split())
        assert isinstance(reply, Error) and reply.startswith("NOPERM")
