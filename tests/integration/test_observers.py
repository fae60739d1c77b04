"""What the slow log, CLIENT LIST, the statistics and broadcast trackers see, as in Valkey."""
import pytest

from tests.support.servers import wait_until


@pytest.fixture(params=["brisk", "valkey"])
def either(request, new_server, start_peer):
    return new_server(io_threads=4).start() if request.param == "brisk" else start_peer("valkey")


def logged(client, name=b"waiter"):
    entries = client("SLOWLOG", "GET", -1)
    client("SLOWLOG", "RESET")
    return [entry[3] for entry in entries if entry[5] == name]


def test_a_blocked_command_is_counted_and_logged_when_it_is_answered(either):
    waiter, other = either.connect(), either.connect()
    number = waiter("CLIENT", "ID")
    waiter("CLIENT", "SETNAME", "waiter")
    other("CONFIG", "SET", "slowlog-log-slower-than", 0)

    def seen():
        fields = dict(f.split("=") for f in other("CLIENT", "LIST", "ID", number).decode().split())
        stats = other.info("commandstats").get("cmdstat_blpop", "calls=0,").split(",")
        return fields["tot-cmds"], fields["argv-mem"] != "0", stats[0], logged(other)

    def block():
        waiter.send("BLPOP", "list", 0)
        wait_until(lambda: other.info("clients")["blocked_clients"])

    block()
    assert seen() == ("2", True, "calls=0", [])
    other("RPUSH", "list", "x")
    assert waiter.read() == [b"list", b"x"]
    assert seen() == ("3", False, "calls=1", [[b"BLPOP", b"list", b"0"]])
    assert waiter("BLPOP", "list", 0.001) is None
    assert seen() == ("4", False, "calls=2", [[b"BLPOP", b"list", b"0.001"]])
    assert waiter("WAIT", 1, 1) == 0
    assert seen() == ("5", False, "calls=2", [[b"WAIT", b"1", b"1"]])
    block()
    other("CLIENT", "UNBLOCK", number, "ERROR")
    assert waiter.read().startswith("UNBLOCKED")
    assert other.info("commandstats")["cmdstat_blpop"].endswith("rejected_calls=1,failed_calls=0")


def test_the_slow_log_sees_inside_scripts(either):
    client, script = either.connect(), b"redis.call('set', 'k', 'v')"
    client("CLIENT", "SETNAME", "waiter")
    other = either.connect()
    other("CONFIG", "SET", "slowlog-log-slower-than", 0)
    client("EVAL", script, 0)
    assert logged(other) == [[b"EVAL", script, b"0"], [b"set", b"k", b"v"]]


@pytest.mark.parametrize("timeout", [0, 0.001])
def test_reply_skip_covers_a_command_that_blocks(either, timeout):
    waiter, other = either.connect(), either.connect()
    for command in (["CLIENT", "REPLY", "SKIP"], ["BLPOP", "list", timeout], ["ECHO", "next"]):
        waiter.send(*command)
    if not timeout:
        wait_until(lambda: other.info("clients")["blocked_clients"])
        other("RPUSH", "list", "x")
    assert waiter.read() == b"next"


def test_a_broadcast_has_all_of_a_turns_keys_for_each_prefix(either):
    tracker = either.connect(3)
    tracker("CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "b", "PREFIX", "a")
    either.connect()("MSET", "b2", 1, "a2", 1, "c", 1, "a1", 1, "b1", 1, "a2", 3)
    assert [tracker.read(), tracker.read()] == [[b"invalidate", [b"a1", b"a2"]],
                                                [b"invalidate", [b"b1", b"b2"]]]
    assert tracker("SET", "a9", 1) == "OK" and tracker.read() == [b"invalidate", [b"a9"]]


def test_a_slow_call_is_logged_though_it_is_no_sample(new_server):
    server = new_server(lazyfree_lazy_server_del="no", slowlog_log_slower_than=1000).start()
    client = server.connect()
    client("CLIENT", "SETNAME", "waiter")
    for key in (b"first", b"second"):  # one time in 64 it is the sample
        client.pipeline(("SADD", key, *range(n, n + 1000)) for n in range(0, 300_000, 1000))
        client.pipeline([("SET", "other", "small")] * 200 + [("SET", key, "small")])
        assert [b"SET", key, b"small"] in logged(client)


def test_no_broadcast_follows_the_end_of_tracking(either):
    tracker = either.connect(3)
    tracker("CLIENT", "TRACKING", "ON", "BCAST")
    assert tracker.pipeline([("SET", "k", 1), ("CLIENT", "TRACKING", "OFF")]) == ["OK", "OK"]
    assert tracker("PING") == "PONG"
