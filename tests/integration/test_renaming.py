"""rename-command: clients use the new names, and everything else keeps to commands' own."""
import pytest

from tests.support.append_only import FOLDER, MANIFEST, parts
from tests.support.resp import Error, encode
from tests.support.servers import BRISK, peer_program, wait_until

LONG = "5b1e0c7a94d2f3861ab07c5de9f24a6380c1d7be"
RENAMES = {"CONFIG": LONG, "FLUSHALL": '""', "SET": "put", "DEL": '""', "MULTI": "begin",
           "SELECT": "use", "INCR": "up", "DECR": "incr", "BLPOP": "await", "HEXPIRE": "limit"}


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "brisk.conf"
    file.write_text("".join(f"rename-command {old} {new}\n" for old, new in RENAMES.items()))
    return file


def test_clients_see_what_they_see_in_valkey(new_server, path):
    def observe(program):
        client = new_server(program, config_file=path).start().connect(3)
        seen = client.pipeline([
            ["FLUSHALL"], [""], ["SET", "a", 1], ["PUT", "a", 1], ["put", "a"], ["INCR", "a"],
            ["CONFIG", "GET", "hz"], [LONG.upper(), "GET", "hz"], [LONG, "GET"],
            ["MULTI"], ["begin"], ["put", "b", 1], ["EXEC"], ["begin"], ["DEL", "b"], ["EXEC"],
            ["EVAL", "return redis.call('put', 'c', 1)", 0],
            ["EVAL", "return redis.pcall('flushall')", 0],
            ["COMMAND", "GETKEYS", "put", "a", 1], ["COMMAND", "GETKEYS", "set", "a", 1],
            ["COMMAND", "LIST", "FILTERBY", "PATTERN", "flush*"], ["COMMAND", "INFO", "set"],
            ["ACL", "SETUSER", "u", "+put"], ["ACL", "SETUSER", "u", "~*", "+set", "+config|get"],
            ["ACL", "DRYRUN", "u", "put", "a", 1], ["ACL", "DRYRUN", "u", "up", "a"],
            ["ACL", "DRYRUN", "u", "set", "a", 1]])
        names = [row[0] for row in client("COMMAND")]
        return seen + [client("COMMAND", "INFO", "put")[0][0], b"flushall" in names,
                       len(names) == client("COMMAND", "COUNT"),
                       list(client("LATENCY", "HISTOGRAM", "put")),
                       b"cmdstat_set:calls=3," in client("INFO", "commandstats")]

    assert observe(BRISK) == observe(peer_program("valkey"))


def test_what_is_stored_loads_under_any_names(start_brisk, new_server, path):
    primary = start_brisk(config_file=path, appendonly="yes", repl_diskless_sync_delay=0)
    replicas = [new_server(config_file=file, replicaof=f"127.0.0.1 {primary.port}").start()
                for file in (path, None)]
    client, waiter = primary.connect(), primary.connect()
    wait_until(lambda: client("INFO", "replication").count(b"state=online") == 2)
    waiter.send("await", "l", 0)
    replies = client.pipeline([
        ["put", "a", 10], ["up", "a"], ["up", "a"], ["incr", "a"], ["put", "gone", 1],
        ["EXPIRE", "gone", -1], ["begin"], ["put", "b", 1], ["up", "b"], ["EXEC"],
        ["EVAL", "redis.call('put', 'c', 5) return redis.call('incr', 'c')", 0],
        ["RPUSH", "l", 1, 2], ["HSET", "h", "f", 1], ["limit", "h", 0, "FIELDS", 1, "f"],
        ["use", 1], ["put", "d", 1]])
    assert not [reply for reply in replies if isinstance(reply, Error)]
    assert waiter.read() == [b"l", b"1"]
    assert client("WAIT", 2, 20000) == 2

    def holds_it(server):
        return server.connect().pipeline([["MGET", "a", "b", "c"], ["LLEN", "l"], ["DBSIZE"]]) == [
            [b"11", b"2", b"4"], 1, 4]

    assert all(map(holds_it, replicas))
    for file in path, None:
        primary.stop()
        primary.config_file = file
        assert holds_it(primary.start())
    assert b"put" not in parts(primary)[-1].read_bytes()


def test_valkeys_file_holds_new_names_and_loads(new_server, path):
    server = new_server(config_file=path, appendonly="yes")
    (server.folder / FOLDER).mkdir()
    (server.folder / FOLDER / "part").write_bytes(encode("put", "a", 1) + encode("up", "a"))
    (server.folder / FOLDER / MANIFEST).write_text("file part seq 1 type i\n")
    assert server.start().connect()("GET", "a") == b"2"


def test_a_rewritten_file_keeps_the_names(new_server, path):
    server = new_server(config_file=path).start()
    assert server.connect().pipeline([["ACL", "SETUSER", "u", "+set", "-flushall"],
                                      [LONG, "REWRITE"]]) == ["OK", "OK"]
    server.stop()
    client = server.start().connect()
    assert client("put", "a", 1) == "OK" and "unknown command" in client("FLUSHALL")
    assert b"+set -flushall" in client("ACL", "LIST")[1]
