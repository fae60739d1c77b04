"""Steps of the system's clock, which support/clock.c makes for one server."""
import os
import time

import pytest

from tests.support.servers import build_preload, wait_until

HOUR = 3600


@pytest.fixture(scope="session")
def clock_library(tmp_path_factory):
    return build_preload("clock", tmp_path_factory.mktemp("clock"))


@pytest.fixture
def start_stepping(new_server, clock_library):
    def start(**settings):
        server = new_server(io_threads=2, **settings)
        server.environment = {
            "LD_PRELOAD": str(clock_library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        return server.start()
    return start


def step(server, seconds):
    """Puts the server's system clock so far from the real one, and returns what it then says."""
    (server.folder / "next-step").symlink_to(str(seconds))
    (server.folder / "next-step").replace(server.folder / "clock-step")
    time.sleep(0.002)  # the server compares its clocks once a millisecond
    return int(time.time()) + seconds


def about(seconds):
    return pytest.approx(seconds, abs=60)


def test_a_step_back_extends_no_lifetime_and_revives_nothing(start_stepping):
    server = start_stepping()
    client = server.connect()
    client.pipeline([("DEBUG", "SET-ACTIVE-EXPIRE", 0), ("SET", "dead", 1, "PX", 1),
                     ("SET", "old", 1, "EX", 1000), ("SET", "clockwork", 1, "PX", 5)])
    wait_until(lambda: not client("EXISTS", "clockwork"))
    step(server, -HOUR)
    assert client("GET", "dead") is None
    assert client("TTL", "old") == about(1000)
    client.pipeline([("DEBUG", "SET-ACTIVE-EXPIRE", 1), ("SET", "lock", 1, "PX", 20),
                     ("HSETEX", "hash", "PX", 20, "FIELDS", 1, "a", 1)])
    wait_until(lambda: client("DBSIZE") == 1, timeout=10)


def test_unix_times_follow_the_system_after_a_step_back(start_stepping):
    server = start_stepping()
    client = server.connect()
    client("SET", "old", 1, "EX", 1000)
    now = step(server, -HOUR)
    assert client("EXPIRETIME", "old") == about(now + 1000)
    client("SET", "new", 1, "EXAT", now + 500)
    assert client("TTL", "new") == about(500)
    assert client("PEXPIRETIME", "new") == (now + 500) * 1000
    assert int(client("XADD", "stream", "*", "a", 1).split(b"-")[0]) / 1000 == about(now)


@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_files_written_after_a_step_back_keep_the_lifetimes(start_stepping, appendonly):
    server = start_stepping(appendonly=appendonly)
    client = server.connect()
    step(server, -HOUR)
    client.pipeline([
        ("SET", "a", 1, "EX", 1000), ("SET", "b", 1), ("EXPIRE", "b", 1000), ("SET", "c", 1),
        ("GETEX", "c", "EX", 1000), ("MSETEX", 1, "d", 1, "EX", 1000),
        ("RESTORE", "e", 1000_000, client.pipeline([("SET", "x", 1), ("DUMP", "x")])[1]),
        ("HSETEX", "h", "EX", 1000, "FIELDS", 3, "a", 1, "b", 1, "c", 1),
        ("HEXPIRE", "h", 1000, "FIELDS", 1, "b"), ("HINCRBYFLOAT", "h", "c", 1), ("SAVE",)])
    server.stop()
    client = server.start().connect()
    assert [client("TTL", key) for key in "abcde"] == [about(1000)] * 5
    assert client("HTTL", "h", "FIELDS", 3, *"abc") == [about(1000)] * 3


def test_a_step_forward_counts_unless_it_undoes_a_step_back(start_stepping):
    server = start_stepping()
    client = server.connect()
    client.pipeline([("SET", "short", 1, "EX", 1000), ("SET", "long", 1, "EX", HOUR + 1000)])
    for seconds in (-HOUR, 0):
        now = step(server, seconds)
        assert client("TTL", "short") == about(1000)
        assert client("EXPIRETIME", "short") == about(now + 1000)
    step(server, HOUR)
    assert client("GET", "short") is None
    assert client("TTL", "long") == about(1000)
