"""What one client can do to another, and what needs time to pass."""
from tests.support.resp import Error, encode
from tests.support.servers import wait_until


def test_list_and_kill_reach_every_worker(server, client):
    others = [server.connect() for _ in range(6)]
    for number, other in enumerate(others):
        other.pipeline([["CLIENT", "SETNAME", f"n{number}"], ["SELECT", number % 2]])
    names = [line.split()[4] for line in client("CLIENT", "LIST", "SKIPME", "yes").splitlines()]
    assert names == [b"name=n%d" % number for number in range(6)]
    assert client("CLIENT", "KILL", "DB", 1, "NOT-NAME", "n5") == 2
    assert len(client("CLIENT", "LIST").splitlines()) == 5
    assert others[1].is_closed() and others[3].is_closed() and others[5]("PING") == "PONG"
    assert client("CLIENT", "KILL", "ID", client("CLIENT", "ID"), "SKIPME", "no") == 1
    assert client.is_closed()


def test_a_write_pause_holds_writes_in_order_and_lets_reads_by(server, client):
    writer = server.connect()
    client("SET", "brief", "v", "PX", 100)
    client("CLIENT", "PAUSE", 100000, "WRITE")
    writer.socket.sendall(encode("GET", "a") + encode("SET", "a", 1) + encode("GET", "a"))
    assert writer.read() is None
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
    assert client("GET", "a") is None and client.info("clients")["paused_actions"] == "write"
    wait_until(lambda: client("GET", "brief") is None)
    client("CLIENT", "UNPAUSE")
    assert [writer.read(), writer.read()] == ["OK", b"1"]


def test_a_pause_ends_by_itself(client):
    def now():
        seconds, microseconds = client("TIME")
        return int(seconds) + int(microseconds) / 1e6

    before = now()
    assert client("CLIENT", "PAUSE", 150) == "OK"
    assert now() - before >= 0.149


def test_unblock(server, client):
    waiter = server.connect()
    waiter_id = waiter("CLIENT", "ID")
    for reason, expected in (("TIMEOUT", None), ("ERROR",
                                                 "UNBLOCKED client unblocked via CLIENT UNBLOCK")):
        waiter.socket.sendall(encode("BLPOP", "list", 0) + encode("PING"))
        wait_until(lambda: client("CLIENT", "UNBLOCK", waiter_id, reason))
        assert [waiter.read(), waiter.read()] == [expected, "PONG"]
    assert client("CLIENT", "UNBLOCK", waiter_id) == 0


def test_a_watched_key_that_expires_fails_the_transaction(client):
    client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
    client.pipeline([["SET", "key", "v", "PX", 200], ["WATCH", "key"]])
    wait_until(lambda: not client("KEYS", "*"))
    assert client.pipeline([["MULTI"], ["PING"], ["EXEC"]])[2] is None


def test_expiry_is_announced_and_invalidates(server):
    client = server.connect(3)
    client("CONFIG", "SET", "notify-keyspace-events", "Ex")
    client("SUBSCRIBE", "__keyevent@0__:expired")
    client.pipeline([["CLIENT", "TRACKING", "ON"], ["SET", "key", "v", "PX", 100], ["GET", "key"]])
    assert client.read() == [b"invalidate", [b"key"]]
    assert client.read() == [b"message", b"__keyevent@0__:expired", b"key"]


def test_tracking_forgets_keys_over_its_limit_and_says_so(start_brisk):
    server = start_brisk(tracking_table_max_keys=10)
    client, listener = server.connect(), server.connect()
    client("CLIENT", "TRACKING", "ON", "REDIRECT", listener("CLIENT", "ID"))
    listener("SUBSCRIBE", "__redis__:invalidate")
    assert not isinstance(client("MGET", *range(100)), Error)
    assert len({listener.read()[2][0] for _ in range(90)}) == 90
    wait_until(lambda: client.info("stats")["tracking_total_keys"] == 10)


def test_subscribers_that_vanish_are_forgotten(server, client):
    for _ in range(8):
        listener = server.connect()
        listener.pipeline([["SUBSCRIBE", "a"], ["PSUBSCRIBE", "*"], ["SSUBSCRIBE", "a"]])
        client("PUBLISH", "a", "x" * 100_000)
        listener.close()
    wait_until(lambda: client("PUBLISH", "a", "x") + client("SPUBLISH", "a", "x") == 0)
    assert client("PUBSUB", "CHANNELS") == []


def test_readonly_stops_the_redirection_of_reads(server, start_brisk):
    client = start_brisk(replicaof=f"127.0.0.1 {server.port}").connect()
    moved = f"REDIRECT 127.0.0.1:{server.port}"
    assert client.pipeline([["CLIENT", "CAPA", "redirect"], ["GET", "a"], ["READONLY"],
                            ["GET", "a"], ["DEL", "a"], ["READWRITE"], ["GET", "a"]]) == [
                                "OK", moved, "OK", None, moved, "OK", moved]
