"""What set_repl() keeps from replicas and the append-only file, and what it can't."""
import time

from tests.support.resp import encode
from tests.support.servers import wait_until

SCRIPT = """redis.call('set', 'before', 1)
    redis.set_repl(ARGV[1]) redis.call('get', 'read') redis.call('incr', 'written')
    redis.call('select', 1) redis.call('spop', 'set') redis.call('select', 0)
    redis.set_repl(redis.REPL_ALL) return redis.call('incr', 'read')"""
AOF, REPLICA = 1, 2


def writes(stream):
    """Those of the stream's one transaction, which may open by naming its database."""
    assert stream.count(encode("MULTI")) == 1
    words = stream.split(encode("MULTI"))[1].lower().split(b"\r\n")
    text = b" ".join(word for word in words if word[:1] not in b"*$")
    return text.removeprefix(b"select 0 ").partition(b" exec")[0]


def read_through_exec(link):
    stream = b""
    while encode("EXEC") not in stream:
        stream += link.socket.recv(65536) or encode("EXEC")
    return stream


def test_expiries_reach_everyone_in_order_and_each_audience_gets_one_transaction(new_server,
                                                                                 start_peer):
    settings = {"appendonly": "yes", "appendfsync": "always", "repl_diskless_sync": "no"}
    for server in (start_peer("valkey", **settings), new_server(**settings).start()):
        client, link = server.connect(), server.connect()
        client("DEBUG", "SET-ACTIVE-EXPIRE", 0)
        link.send("SYNC")
        wait_until(lambda: "state=online" in client.info("replication").get("slave0", ""))
        log = max((server.folder / "appendonlydir").glob("*.incr.aof"))
        for audience in (0, AOF, REPLICA):
            client.pipeline([["SET", "read", 41, "PX", 1], ["SET", "written", 41, "PX", 1],
                             ["SELECT", 1], ["SADD", "set", "a"], ["SELECT", 0]])
            time.sleep(0.005)
            start = log.stat().st_size
            assert client("EVAL", SCRIPT, 0, audience) == 1
            for reader, stream in [(AOF, log.read_bytes()[start:]),
                                   (REPLICA, read_through_exec(link))]:
                own = b"incr written select 1 srem set a select 0 " if audience == reader else b""
                assert writes(stream) == (
                    b"set before 1 unlink read unlink written " + own + b"incr read")


def test_a_replica_agrees_after_a_withheld_read(server, client, start_brisk):
    client.pipeline([["CONFIG", "SET", "repl-diskless-sync-delay", 0],
                     ["DEBUG", "SET-ACTIVE-EXPIRE", 0]])
    replica = start_brisk(replicaof=f"127.0.0.1 {server.port}").connect()
    wait_until(lambda: replica.info("replication")["master_link_status"] == "up")
    client.pipeline([["SET", key, 41, "PX", 1] for key in "ab"])
    time.sleep(0.005)
    script = "redis.set_repl(redis.REPL_NONE) redis.call('get', 'a') redis.call('set', 'b', 7)"
    assert client("EVAL", script, 0) is None
    assert client.pipeline([["INCR", "a"], ["INCR", "b"], ["WAIT", 1, 0]]) == [1, 8, 1]
    assert replica("MGET", "a", "b") == [b"1", b"1"]
