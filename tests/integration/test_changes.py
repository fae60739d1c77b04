"""What counts as a change, and DEBUG's account of the data."""
import re

import pytest

from tests.support.replication import AT_ONCE, address, caught_up

NO_DATA = "0" * 40
SMALL_LAYOUTS = {"set_max_intset_entries": 0, "set_max_listpack_entries": 0,
                 "zset_max_listpack_entries": 0, "hash_max_listpack_entries": 0,
                 "list_max_listpack_size": 1, "stream_node_max_entries": 1}
DATA = ["SET string 12", "RPUSH list a b c", "SADD set a b c", "SADD numbers 1 2 3",
        "ZADD zset 0 a 2 b", "HSET hash a 1 b 2", "XADD stream 1 f v", "XADD stream 2 f v",
        "XGROUP CREATE stream g 0", "XREADGROUP GROUP g c COUNT 1 STREAMS stream >"]


def run(client, commands):
    return client.pipeline(command.split() for command in commands)


@pytest.fixture
def client(new_server):
    return new_server(enable_debug_command="yes").start().connect()


def test_a_write_that_changes_nothing_breaks_no_watch(client):
    run(client, [*DATA, "PFADD estimate a", "PFCOUNT estimate"])
    for command in ["SADD set a", "SREM set x", "ZADD zset 2 b", "HDEL hash x", "LREM list 0 x",
                    "SETBIT string 0 0", "PFADD estimate a", "PFCOUNT estimate", "PERSIST set",
                    "XDEL stream 9", "XTRIM stream MAXLEN 9", "INCREX string UBOUND 0"]:
        watch = f"WATCH {command.split()[1]}"
        assert run(client, [watch, command, "MULTI", "EXEC"])[-1] == [], command
    assert run(client, ["WATCH set", "SADD set x", "MULTI", "EXEC"])[-1] is None


def test_a_move_between_lists_counts_as_in_valkey(client, valkey):
    def counts(server):
        for command in ["RPUSH a 1 2 3 4", "LMOVE a b LEFT LEFT", "BLMOVE a b LEFT RIGHT 0",
                        "RPOPLPUSH a a", "BRPOPLPUSH a b 0", "LMOVE a b LEFT LEFT"]:
            run(server, [command])
            yield server.info("persistence")["rdb_changes_since_last_save"]
    assert list(counts(client)) == list(counts(valkey.connect())) == [4, 5, 6, 7, 8, 9]


def test_equal_data_has_one_digest_whatever_its_layout_and_order(client, new_server):
    other = new_server(enable_debug_command="yes", **SMALL_LAYOUTS).start().connect()
    assert client("DEBUG", "DIGEST") == NO_DATA
    run(client, DATA)
    run(other, ["HSET hash b 2 a 1", "ZADD zset 2 b -0 a", "SADD numbers 3 2 1", "SADD set c b a",
                "LPUSH list c b a", "SET string 1", "APPEND string 2", *DATA[6:]])
    keys = "string", "list", "set", "numbers", "zset", "hash"
    for key in keys:
        assert client("OBJECT", "ENCODING", key) != other("OBJECT", "ENCODING", key)
    values = client("DEBUG", "DIGEST-VALUE", *keys, "stream", "none")
    assert values == other("DEBUG", "DIGEST-VALUE", *keys, "stream", "none")
    assert len(set(values)) == len(values) and values[-1] == NO_DATA
    digest = client("DEBUG", "DIGEST")
    assert re.fullmatch("[0-9a-f]{40}", digest) and digest == other("DEBUG", "DIGEST")
    assert run(client, ["DEBUG RELOAD", "DEBUG DIGEST"]) == ["OK", digest]


def test_each_difference_shows_in_the_digest_and_reaches_replicas(new_server):
    primary = new_server(enable_debug_command="yes", **AT_ONCE).start()
    replica = new_server(enable_debug_command="yes", replicaof=address(primary)).start()
    caught_up(primary, replica)
    client = primary.connect()
    digests = [run(client, [change, "DEBUG DIGEST"])[1] for change in [
        *DATA, "EXPIRE string 1000", "RENAME string other", "MOVE other 1", "RPOPLPUSH list list",
        "ZADD zset 3 b", "HSET hash a 2 b 1", "HEXPIRE hash 1000 FIELDS 1 a", "SMOVE set numbers a",
        "XCLAIM stream g d 0 1", "XACK stream g 1", "XDEL stream 1", "SETRANGE long 40000 x",
        "SETRANGE long 20000 x", "RPUSH pieces ab c", "LSET pieces 0 a", "LSET pieces 1 bc"]]
    assert len(set(digests)) == len(digests)
    caught_up(primary, replica)
    assert replica.connect()("DEBUG", "DIGEST") == digests[-1]


def test_debug_object_has_valkeys_fields(client, start_peer):
    def described(server):
        run(server, ["SET number 1", "SET text abc", "CONFIG SET list-max-listpack-size 1",
                     "RPUSH list a b c"])
        questions = [f"DEBUG OBJECT {words}"
                     for words in ("number", "text", "text FAST", "list fast", "none", "")]
        replies = run(server, questions)
        replies += run(server, ["CONFIG SET maxmemory-policy allkeys-lfu", *questions])
        return [re.sub(r"(at|lru\w*|lfu\w+):\w+", r"\1", reply) for reply in replies]
    valkey = start_peer("valkey", enable_debug_command="yes").connect()
    assert described(client) == described(valkey)
