"""The rules of parallel-scripts, which are the same for any number of workers, and
those of scripts in cluster mode."""
import pytest

from tests.integration.test_slots import HERE, THERE, as_node, line, serving
from tests.support.servers import wait_until

RULE = "may touch only its declared keys and keys with the same hash tags"
COUNTER = """#!lua name=counter
local calls = 0
redis.log(redis.LOG_WARNING, 'loading the counter')
redis.register_function('calls', function() calls = calls + 1 return calls end)
redis.register_function('bump', function(keys) return redis.call('INCRBY', keys[1], %d) end)"""


@pytest.fixture
def server(start_brisk):
    return start_brisk(parallel_scripts="yes")


def run(client, keys, *command):
    return client("EVAL", "return redis.call(unpack(ARGV))", len(keys), *keys, *command)


def test_a_script_reaches_its_keys_and_their_tags(client):
    many = [f"{{tag{number}}}" for number in range(100)]
    for keys, name in [(["a"], "a"), (["a"], "{a}x"), (["x{a}"], "a"), (["b", "{a}x"], "y{a}"),
                       (many, "{tag57}x")]:
        assert run(client, keys, "SET", name, 1) == "OK"
    for keys, command in [([], ["GET", "b"]), (["a"], ["SET", "b", 1]), (many, ["GET", "b"]),
                          (["{a}x"], ["MSET", "a", 2, "b", 2]), (["{}a"], ["DEL", "{}a", "b"])]:
        error = run(client, keys, *command)
        assert RULE in error and "not 'b'" in error
    for command in (["KEYS", "*"], ["SCAN", 0], ["DBSIZE"], ["FLUSHALL"], ["SORT", "a", "BY", "*"]):
        assert RULE in run(client, ["a"], *command)
    assert RULE in client.pipeline([["MULTI"], ["GET", "b"], ["EVAL", "redis.call('GET', 'b')", 0],
                                    ["EXEC"]])[-1][1]
    assert client("MGET", "a", "b") == [b"1", None]
    assert b"redis_version" in client(
        "EVAL", "redis.call('INCR', KEYS[1]) return redis.call(ARGV[1])", 1, "a", "INFO")
    assert "immutable" in client("CONFIG", "SET", "parallel-scripts", "no")


def test_a_script_serves_a_waiter_whose_other_keys_it_may_not_touch(server, client):
    mover = server.connect()
    mover.send("BLMOVE", "{jobs}new", "taken", "LEFT", "LEFT", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"])
    assert run(client, ["jobs"], "RPUSH", "{jobs}new", "job") == 1
    assert (client("LRANGE", "taken", 0, -1), mover.read()) == ([b"job"], b"job")


def test_every_worker_follows_the_libraries(server):
    clients = [server.connect() for _ in range(4)]
    clients[0]("FUNCTION", "LOAD", COUNTER % 1)
    assert [client("FCALL", "bump", 1, "n") for client in clients] == [1, 2, 3, 4]
    clients[1]("FUNCTION", "LOAD", "REPLACE", COUNTER % 10)
    assert [client("FCALL", "bump", 1, "n") for client in clients] == [14, 24, 34, 44]
    assert server.log().count("loading the counter") == 2
    clients[2]("FUNCTION", "FLUSH")
    assert {client("FCALL", "bump", 1, "n") for client in clients} == {"ERR Function not found"}
    assert clients[0].info("memory")["used_memory_vm_functions"] == 0


def test_functions_otherwise_share_their_locals(start_brisk):
    server = start_brisk()
    clients = [server.connect() for _ in range(4)]
    clients[0]("FUNCTION", "LOAD", COUNTER % 1)
    assert [client("FCALL", "calls", 0) for client in clients] == [1, 2, 3, 4]


def test_in_a_cluster_a_script_with_flags_keeps_to_its_slot(start_brisk, tmp_path):
    client = serving(start_brisk(**as_node(  # b and c are here, and a is there
        tmp_path / "node", line(HERE, "myself,master", "0-9999"),
        line(THERE, "master", "10000-16383"))))

    def reach(first_line, key):
        return client("EVAL", f"{first_line}\nredis.call('INCR', KEYS[1]) "
                      "return redis.call('INCR', ARGV[1])", 1, "b", key)

    assert reach("#!lua", "{b}x") == 1
    assert "do not hash to the same slot" in reach("#!lua", "c")
    assert [reach("", "c"), reach("#!lua flags=allow-cross-slot-keys", "c")] == [1, 2]
    assert "non local key" in reach("", "a") and "non local key" in reach("#!lua", "a")
    assert "'no-cluster' flag is set" in reach("#!lua flags=no-cluster", "b")
    assert client("EVAL", "#!lua\nredis.call('INCR', KEYS[1]) return redis.call(ARGV[1])",
                  1, "b", "DBSIZE") == 3
    assert client("GET", "b") == b"7"
