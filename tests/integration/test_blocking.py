"""Waiting for keys, shown with the list commands."""
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.resp import encode
from tests.support.servers import wait_until


def blocked(client):
    return client.info("clients")["blocked_clients"]


@pytest.fixture
def waiter(server, client):
    """Sends a command on a new connection, and returns that once it is waiting."""
    def start(*command, db=0, protocol=2):
        before = blocked(client)
        connection = server.connect(protocol)
        connection("SELECT", db)
        connection.id = connection("CLIENT", "ID")
        connection.send(*command)
        wait_until(lambda: blocked(client) == before + 1)
        return connection
    return start


def transaction(client, *commands):
    return client.pipeline([["MULTI"], *commands, ["EXEC"]])[-1]


def test_first_come_first_served(client, waiter):
    waiters = [waiter("BLPOP", *["other"] * (n % 2), "queue", 0) for n in range(6)]
    assert client("RPUSH", "queue", 0, 1, 2, 3) == 4
    assert [each.read() for each in waiters[:4]] == [[b"queue", b"%d" % n] for n in range(4)]
    waiters[0].send("BLPOP", "queue", 0)
    wait_until(lambda: blocked(client) == 3)
    assert client.pipeline([["RPUSH", "queue", 4, 5, 6, 7], ["LLEN", "queue"]]) == [4, 1]
    assert [waiters[n].read()[1] for n in (4, 5, 0)] == [b"4", b"5", b"6"]


def test_a_script_can_be_killed_though_much_input_arrived_with_it(start_brisk):
    """The turn that starts the script holds on to its read buffers until the script ends."""
    server = start_brisk(busy_reply_threshold=10, io_threads=1)
    sleeper, runner, killer, *writers = (server.connect() for _ in range(19))
    for writer in writers:
        writer.pipeline([("SET", "key", "x" * 1_000_000)] * 8)  # widens its socket's window
    sleeper.send("DEBUG", "SLEEP", 0.5)
    time.sleep(0.1)
    runner.send("EVAL", "while true do end", 0)
    for writer in writers:
        writer.send("SET", "key", "x" * 500_000)
    try:
        wait_until(lambda: killer("SCRIPT", "KILL") == "OK")
    except OSError:
        server.kill()
        raise
    assert "killed" in runner.read()


def test_each_command_is_served_its_own_way(client, waiter):
    waiters = [waiter("BRPOP", "list", 0), waiter("BLMPOP", 0, 2, "x", "list", "LEFT", "COUNT", 2),
               waiter("BRPOPLPUSH", "list", "out", 0),
               waiter("BLMOVE", "list", "out", "LEFT", "RIGHT", 0, protocol=3)]
    client("RPUSH", "list", *"abcde")
    assert [each.read() for each in waiters] == [
        [b"list", b"e"], [b"list", [b"a", b"b"]], b"d", b"c"]
    assert client("LRANGE", "out", 0, -1) == [b"d", b"c"]
    assert client("EXISTS", "list") == 0


@pytest.mark.parametrize("protocol, null", [(2, ("*", None)), (3, ("_", b""))])
def test_a_fractional_timeout_is_never_early(server, protocol, null):
    client = server.connect(protocol)
    for seconds in (0.0001, 0.05):
        started = time.monotonic()
        assert client.pipeline_trees([["BLPOP", "list", seconds]]) == [null]
        assert time.monotonic() - started >= seconds
    assert client.pipeline([["RPUSH", "list", "a"], ["LLEN", "list"]]) == [1, 1]


def test_later_commands_wait_their_turn(client, waiter):
    reader = waiter("BLPOP", "list", 0)
    large = b"x" * 100_000
    reader.socket.sendall(encode("SET", "after", large) + encode("BLPOP", "list", 0)
                          + encode("GET", "after"))
    assert client("EXISTS", "after") == 0
    client("RPUSH", "list", "a", "b")
    assert [reader.read() for _ in range(4)] == [[b"list", b"a"], "OK", [b"list", b"b"], large]


@pytest.mark.parametrize("leave", ["close", "half-close", "kill"])
def test_a_client_that_left_takes_nothing(client, waiter, leave):
    leaver, stayer = waiter("BLPOP", "list", "other", 1000), waiter("BLPOP", "list", 0)
    if leave == "kill":
        assert client("CLIENT", "KILL", "ID", leaver.id) == 1
    else:
        leaver.close() if leave == "close" else leaver.socket.shutdown(socket.SHUT_WR)
        wait_until(lambda: blocked(client) == 1)
    client("RPUSH", "list", "a", "b")
    assert stayer.read() == [b"list", b"a"]
    assert client("LRANGE", "list", 0, -1) == [b"b"]
    wait_until(lambda: client.info("clients")["total_blocking_keys"] == 0)


def test_client_unblock(client, waiter):
    first, second = waiter("BLPOP", "list", 0), waiter("BLMOVE", "list", "out", "LEFT", "LEFT", 0)
    assert client("CLIENT", "UNBLOCK", first.id) == 1
    assert client("CLIENT", "UNBLOCK", second.id, "ERROR") == 1
    assert client("CLIENT", "UNBLOCK", first.id) == 0
    assert first.read() is None
    assert second.read().startswith("UNBLOCKED")
    assert client.pipeline([["RPUSH", "list", "a"], ["LLEN", "list"]]) == [1, 1]


def test_a_wait_on_several_keys_is_served_once(client, waiter):
    reader = waiter("BLPOP", "a", "b", "a", "c", 0)
    transaction(client, ["RPUSH", "c", 1], ["RPUSH", "b", 2])
    assert reader.read() == [b"b", b"2"]
    client("RPUSH", "a", 3)
    assert client("EXISTS", "a", "b", "c") == 2


def test_moves_wake_each_other(client, waiter):
    last = waiter("BLPOP", "step4", 0)
    movers = [waiter("BLMOVE", f"step{n}", f"step{n + 1}", "LEFT", "RIGHT", 0)
              for n in (2, 0, 3, 1)]
    assert client.pipeline([["RPUSH", "step0", "x"], ["DBSIZE"]]) == [1, 0]
    assert [each.read() for each in (*movers, last)] == [b"x"] * 4 + [[b"step4", b"x"]]


def test_moves_in_a_circle_end(client, waiter):
    movers = [waiter("BRPOPLPUSH", *keys, 0) for keys in ("aa", "ab", "ba")]
    client("RPUSH", "a", "x")
    assert [each.read() for each in movers] == [b"x"] * 3
    assert client("KEYS", "*") == [b"a"]


def test_a_move_to_the_wrong_type_leaves_the_element_to_the_next(client, waiter):
    mover, popper = waiter("BRPOPLPUSH", "list", "text", 0), waiter("BLPOP", "list", 0)
    client("SET", "text", "x")
    client("RPUSH", "list", "a")
    assert mover.read().startswith("WRONGTYPE")
    assert popper.read() == [b"list", b"a"]


def test_waiters_see_only_the_end_of_a_transaction(client, waiter):
    reader = waiter("BLPOP", "list", 0)
    transaction(client, ["RPUSH", "list", "gone"], ["DEL", "list"], ["SET", "list", "text"])
    assert transaction(client, ["DEL", "list"], ["LPUSH", "list", "a"], ["LPUSH", "list", "b"],
                       ["BLPOP", "none", 0]) == [1, 1, 2, None]
    assert reader.read() == [b"list", b"b"]


def test_serving_breaks_a_watch(client, waiter, server):
    mover, watcher = waiter("BRPOPLPUSH", "list", "out", 0), server.connect()
    watcher("WATCH", "out")
    client("RPUSH", "list", "a")
    assert mover.read() == b"a"
    assert transaction(watcher, ["PING"]) is None


@pytest.mark.parametrize("arrival", [
    [["SWAPDB", 0, 1]], [["MOVE", "list", 1]], [["COPY", "list", "list", "DB", 1]],
    [["RENAME", "list", "other"], ["MOVE", "other", 1], ["SELECT", 1], ["RENAME", "other", "list"]],
])
def test_a_list_may_arrive_whole(client, waiter, arrival):
    reader = waiter("BLPOP", "list", 0, db=1)
    client("FLUSHALL")
    assert client.pipeline([["RPUSH", "list", "a"], ["LLEN", "list"]]) == [1, 1]
    client.pipeline(arrival)
    assert reader.read() == [b"list", b"a"]


def test_a_crowd_loses_and_doubles_nothing(server, client):
    """Pushes race with timeouts, moves and waits on one key or several."""
    producers, each, queues = 3, 400, ["q0", "q1", "q2"]
    received = []

    def produce(number):
        connection, chance = server.connect(), random.Random(number)
        for n in range(0, each, 2):
            pushes = [["LPUSH", chance.choice(queues), f"{number}:{n + i}"] for i in range(2)]
            transaction(connection, *pushes) if n % 3 else connection.pipeline(pushes)

    def consume(number):
        connection, chance = server.connect(), random.Random(number)
        deadline = time.monotonic() + 60
        while len(received) < producers * each and time.monotonic() < deadline:
            keys, timeout = chance.sample(queues, 3), chance.choice([0.001, 0.004])
            if number % 4 == 0:
                connection("BLMOVE", *keys[:2], "LEFT", "RIGHT", timeout)
            elif number % 4 == 1:
                reply = connection("BLMPOP", timeout, 3, *keys, "RIGHT", "COUNT", 2)
                received.extend(reply[1] if reply else [])
            else:
                received.extend((connection("BLPOP", keys[0], timeout) or [])[1:])

    with ThreadPoolExecutor(16) as pool:
        jobs = [pool.submit(consume, n) for n in range(12)]
        jobs += [pool.submit(produce, n) for n in range(producers)]
    for job in jobs:
        job.result()
    assert sorted(received) == sorted(b"%d:%d" % (p, n) for p in range(producers)
                                      for n in range(each))
    assert client("DBSIZE") == 0
    assert client.info("clients")["total_blocking_keys"] == 0


def test_a_script_never_waits_and_serves_when_it_ends(client, waiter):
    reader = waiter("BLPOP", "list", 0)
    script = "redis.call('RPUSH', 'list', 'a') return {redis.call('BLPOP', 'none', 0), " \
             "redis.call('LLEN', 'list')}"
    assert client("EVAL", script, 0) == [None, 1]
    assert reader.read() == [b"list", b"a"]
