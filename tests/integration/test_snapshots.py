"""The dump file: what is saved comes back, in Brisk and in its peers, or the start is refused."""
import contextlib
import itertools
import os
import select
import shutil
from pathlib import Path

import pytest

from tests.differential.generator import all_families, commands_of, groups
from tests.support import rdb
from tests.support.data import contents
from tests.support.faults import fault
from tests.support.resp import Client, Error
from tests.support.samples import EVERY_TYPE, FAR, fill, stored
from tests.support.servers import ROOT, wait_until

FIXTURE = ROOT / "tests/fixtures/dump-0.1.rdb"


def dump_of(server):
    return server.folder / "dump.rdb"


def folder_with(tmp_path, dump):
    folder = tmp_path / f"copy{len(list(tmp_path.iterdir()))}"
    folder.mkdir()
    (folder / "dump.rdb").write_bytes(dump)
    return folder


def saved(server):
    assert server.connect()("SAVE") == "OK"
    return dump_of(server).read_bytes()


def wait_for_save(client):
    wait_until(lambda: not client.info("persistence")["rdb_bgsave_in_progress"])
    return client.info("persistence")


def refusal(new_server, tmp_path, dump):
    """The log of a server that will not start, and leaves the file alone."""
    server = new_server(folder=folder_with(tmp_path, dump), save="1 0")
    server.refuses_to_start()
    assert dump_of(server).read_bytes() == dump
    return server.log()


def lasting(server):
    """Its contents, once nothing is left that could expire during the test."""
    client = server.connect()
    for (db, key), (kind, value, deadline) in contents(server).items():
        client("SELECT", db)
        if deadline.number >= 0:
            client("PEXPIREAT", key, FAR)
        for field, (_, deadline) in value.items() if kind == "hash" else ():
            if deadline.number >= 0:
                client("HPEXPIREAT", key, FAR, "FIELDS", 1, field)
    return stored(server)


def run_families(server):
    """Each family's sequence leaves its keys in a database of its own."""
    client = server.connect()
    for db, family in zip(itertools.cycle(range(1, 15)), all_families().values()):
        client("SELECT", db)
        commands = itertools.chain(*(commands_of(*group) for group in groups(family, "dump", 150)))
        client.pipeline(command for command in commands
                        if str(command[0]).upper() not in ("FLUSHALL", "SELECT", "SWAPDB"))


@pytest.mark.parametrize("writer,reader", [("brisk", "brisk"), ("brisk", "valkey"),
                                           ("brisk", "redis"), ("valkey", "brisk"),
                                           ("redis", "brisk")])
def test_a_dump_carries_everything_over(writer, reader, new_server, start_peer, tmp_path):
    def start(name, **settings):
        return new_server(**settings).start() if name == "brisk" else start_peer(name, **settings)

    source = start(writer)
    run_families(source)
    client = fill(source, [["SELECT", 15], ["FLUSHDB"], ["SELECT", 0], ["FLUSHDB"],
                           ["FUNCTION", "FLUSH"], *EVERY_TYPE])
    for (db, key), (kind, fields, _) in contents(source).items():
        if reader == "redis" and kind == "hash":
            client.pipeline([["SELECT", db], ["HPERSIST", key, "FIELDS", len(fields), *fields]])
    expected = lasting(source)
    dump = saved(source)
    if writer == "brisk":
        assert dump[:9] == (b"REDIS0011" if reader == "redis" else b"VALKEY080")
    target = start(reader, folder=folder_with(tmp_path, dump))
    assert stored(target) == expected
    assert target.connect()("FCALL", "answer", 0) == 42


def test_a_dump_of_the_first_release_opens(new_server, tmp_path):
    expected = new_server().start()
    fill(expected)
    server = new_server(folder=folder_with(tmp_path, FIXTURE.read_bytes())).start()
    assert stored(server) == stored(expected)
    assert server.connect()("FCALL", "answer", 0) == 42


@pytest.mark.parametrize("settings", [{"rdbcompression": "no"}, {"rdbchecksum": "no"}])
def test_options_of_the_format(settings, new_server, start_peer, tmp_path):
    server = new_server(**settings).start()
    fill(server)("SET", "noise", os.urandom(700_000))
    dump = saved(server)
    assert (b"ab" * 9000 in dump) == ("rdbcompression" in settings)
    assert dump.endswith(bytes(8)) == ("rdbchecksum" in settings)
    assert stored(new_server(folder=folder_with(tmp_path, dump)).start()) == stored(server)
    assert stored(start_peer("valkey", folder=folder_with(tmp_path, dump))) == stored(server)


def test_bgsave_holds_the_moment_of_its_start(server, client):
    fill(server)
    expected = contents(server)
    assert client.pipeline([["BGSAVE"], ["DEL", "set", "list"]]) == ["Background saving started", 2]
    info = wait_for_save(client)
    assert (info["rdb_last_bgsave_status"], info["rdb_changes_since_last_save"]) == ("ok", 2)
    assert info["rdb_last_save_time"] == client("LASTSAVE")
    server.kill()
    assert contents(server.start()) == expected
    assert server.connect().info("persistence")["rdb_changes_since_last_save"] == 0


def test_bgsave_in_a_transaction_waits_for_its_end(server, client):
    replies = client.pipeline([["MULTI"], ["SET", "a", 1], ["BGSAVE"], ["SET", "b", 2], ["EXEC"]])
    assert replies[-1] == ["OK", "Background saving scheduled", "OK"]
    wait_until(dump_of(server).exists)
    server.kill()
    assert server.start().connect()("MGET", "a", "b") == [b"1", b"2"]


@pytest.mark.parametrize("stage", ["hold-snapshot-write", "hold-snapshot"])
def test_a_save_can_be_cancelled(start_faulty, stage):
    server = start_faulty(appendonly="no")
    client = fill(server, [["SET", "a", 1]])
    with fault(server, stage):
        assert client("BGSAVE") == "Background saving started"
        wait_until(lambda: client.info("persistence")["current_save_keys_processed"] == 1)
        assert client.info("persistence")["current_save_keys_total"] == 1
        assert client("SAVE") == client("BGSAVE") == "ERR Background save already in progress"
        assert client("BGSAVE", "CANCEL") == "Background saving cancelled"
        assert client.info("persistence")["rdb_last_bgsave_status"] == "ok"
        assert {path.name for path in server.folder.iterdir()} == {"server.log", stage}
        assert "not in progress" in client("BGSAVE", "CANCEL")
        client("SET", "a", 2)
        later = saved(server)
    wait_until(lambda: "brisk-save" not in thread_names(server))
    assert dump_of(server).read_bytes() == later


def thread_names(server):
    names = []
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((task / "comm").read_text().strip())
    return names


@pytest.mark.parametrize("stage", ["hold-snapshot-write", "hold-snapshot"])
def test_a_kill_during_a_save_leaves_the_last_dump(start_faulty, stage):
    server = start_faulty(appendonly="no")
    client = fill(server, [["SET", "a", 1], ["SAVE"], ["SET", "a", 2]])
    with fault(server, stage):
        client("BGSAVE")
        wait_until(lambda: client.info("persistence")["current_save_keys_processed"] == 1)
        server.kill()
    assert server.start().connect()("GET", "a") == b"1"


def test_a_rule_saves(start_brisk):
    server = start_brisk(save="3600 1 1 2")
    server.connect()("MSET", "a", 1, "b", 2)
    wait_until(dump_of(server).exists)
    server.kill()
    assert server.start().connect()("DBSIZE") == 2


@pytest.mark.parametrize("rules,how,kept", [("3600 1", None, 1), ("", None, 0), ("", "SAVE", 1),
                                            ("3600 1", "NOSAVE", 0)])
def test_saving_at_shutdown(rules, how, kept, start_brisk):
    server = start_brisk(save=rules)
    client = fill(server, [["SET", "a", 1]])
    if how:
        client.send("SHUTDOWN", how)
        server.process.wait(30)
    server.stop()
    assert server.start().connect()("DBSIZE") == kept


def test_a_failed_save_refuses_writes_and_shutdown_until_one_succeeds(start_brisk):
    server = start_brisk(save="3600 1")
    client = fill(server, [["SET", "a", 1]])
    dump_of(server).mkdir()
    assert isinstance(client("SAVE"), Error)
    assert client("SHUTDOWN") == "ERR Errors trying to SHUTDOWN. Check logs."
    client("BGSAVE")
    assert wait_for_save(client)["rdb_last_bgsave_status"] == "err"
    assert not any(server.folder.glob("temp-*"))
    assert client("SET", "a", 2).startswith("MISCONF") and client("PING").startswith("MISCONF")
    assert client("GET", "a") == b"1"
    for stops in "no", "yes":
        client("CONFIG", "SET", "stop-writes-on-bgsave-error", stops)
        assert (client("SET", "a", 2) == "OK") == (stops == "no")
    shutil.rmtree(dump_of(server))
    wait_until(lambda: client("SAVE") == "OK")
    assert client("SET", "a", 3) == "OK"


def test_what_has_expired_is_not_loaded(new_server, tmp_path):
    def timed(*deadlines):
        return rdb.length(len(deadlines)) + b"".join(
            rdb.strings(b"f%d" % i, b"v") + rdb.time(time) for i, time in enumerate(deadlines))

    dump = rdb.file(b"\xfc" + rdb.time(5), rdb.key(b"gone", 0, rdb.string(b"x")),
                    rdb.key(b"emptied", 22, timed(5)), rdb.key(b"part", 22, timed(5, -1, FAR)),
                    header=b"VALKEY080")
    client = new_server(folder=folder_with(tmp_path, dump)).start().connect()
    info = client.info("persistence")
    assert (info["rdb_last_load_keys_loaded"], info["rdb_last_load_keys_expired"]) == (1, 2)
    assert client("HPEXPIRETIME", "part", "FIELDS", 3, "f0", "f1", "f2") == [-2, -1, FAR]


def test_loaded_keys_expire_untouched(new_server, tmp_path):
    """A dump with a place in a replication stream keeps them, for their deletion to be sent on."""
    dump = rdb.file(b"\xfa" + rdb.strings(b"repl-id", b"a" * 40), b"\xfc" + rdb.time(5),
                    rdb.key(b"k", 0, rdb.string(b"x")))
    client = new_server(folder=folder_with(tmp_path, dump)).start().connect()
    assert client.info("persistence")["rdb_last_load_keys_loaded"] == 1
    wait_until(lambda: client("DBSIZE") == 0)


def test_the_oldest_opcodes_and_idle_times(new_server, tmp_path):
    dump = (b"REDIS0003\xfe\2\xfd" + (2_000_000_000).to_bytes(4, "little") + b"\xf8" +
            rdb.length(5000) + rdb.key(b"k", 0, b"\xc1\x39\x30") + b"\xff")
    client = new_server(folder=folder_with(tmp_path, dump)).start().connect()
    client("SELECT", 2)
    assert client("OBJECT", "IDLETIME", "k") >= 5000
    assert client.pipeline([["GET", "k"], ["EXPIRETIME", "k"]]) == [b"12345", 2_000_000_000]


STRING = rdb.key(b"k", 0, rdb.string(b"value"))
FILLER = b"\xfa" + rdb.strings(b"unknown", b"field")
VECTOR_SET = rdb.length(0xBDE72DA2BB1EB400)
UNLOADABLE = {
    "offset 0: the data ends too early": b"",
    "this is not an RDB file": b"*1\r\n$4\r\nPING\r\n",
    "the format REDIS0015 is unknown": rdb.file(header=b"REDIS0015"),
    "the format VALKEY081 is unknown": rdb.file(header=b"VALKEY081"),
    'offset 13, key "k": the data ends too early': rdb.file(STRING)[:15],
    "offset 19: the data ends too early": rdb.file(STRING)[:-1],
    "offset 27: the checksum is wrong": rdb.file(STRING).replace(b"value", b"vaLue"),
    'key "k": the key has come twice': rdb.file(STRING, STRING),
    "a database 16, but the setting databases is 16": rdb.file(b"\xfe\x10", STRING),
    'key "h": RDB version 11 has no type 22': rdb.file(rdb.key(b"h", 22, b"\0")),
    "Brisk can't hold data of the module type \"vectorset\"": rdb.file(b"\xf7" + VECTOR_SET),
    "key \"k\": Brisk can't hold a module's metadata":
        rdb.file(b"\xf3\1\1\0\0\0\2\7\5\1x\0", STRING, header=b"REDIS0014"),
    "a function library does not load": rdb.file(b"\xf5" + rdb.string(b"not Lua")),
}


@pytest.mark.parametrize("reason", UNLOADABLE)
def test_damage_stops_the_start(reason, new_server, tmp_path):
    log = refusal(new_server, tmp_path, UNLOADABLE[reason])
    assert "Can't load dump.rdb" in log and reason in log


@pytest.mark.parametrize("name,commands", [
    ("an array", [["ARSET", "k", 0, "x"]]),
    ('data of the module type "vectorset"', [["VADD", "k", "VALUES", 1, 1, "a"]]),
    ("a stream's producer records", [["XADD", "k", "IDMP", "p", "i", "*", "f", "v"]]),
    ("pending entries that no consumer owns",
     [["XADD", "k", "1-1", "f", "v"], ["XGROUP", "CREATE", "k", "g", 0],
      ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "k", ">"],
      ["XNACK", "k", "g", "FAIL", "IDS", 1, "1-1"]])])
def test_what_only_redis_has_is_refused_by_name(name, commands, new_server, start_peer, tmp_path):
    redis = start_peer("redis")
    payload = fill(redis, commands)("DUMP", "k")
    assert f'key "k": Brisk can\'t hold {name}' in refusal(new_server, tmp_path, saved(redis))
    assert name in new_server().start().connect()("RESTORE", "k", 0, payload)


@pytest.fixture
def loading(new_server, variant):
    """A server whose dump is a pipe, a client of it, and a way to feed it until it answers."""
    server = new_server(save="3600 1", **variant)
    os.mkfifo(dump_of(server))
    server.launch()
    with open(dump_of(server), "wb", buffering=0) as pipe:
        pipe.write(b"REDIS0011" + STRING)
        client = Client(("127.0.0.1", server.port))

        def ask(*command):
            client.send(*command)
            wait_until(lambda: pipe.write(FILLER) and select.select([client.socket], [], [], 0)[0])
            return client.read()

        yield server, pipe, ask
        client.close()


def test_clients_are_answered_during_a_load(loading):
    server, pipe, ask = loading
    assert ask("GET", "k").startswith("LOADING") and ask("PING").startswith("LOADING")
    assert ask("SELECT", 0) == "OK"
    info = ask("INFO", "persistence")
    assert b"\nloading:1\r" in info and b"loading_loaded_bytes:" in info
    pipe.write(b"\xff" + bytes(8))
    wait_until(lambda: "Ready to accept" in server.log())
    assert server.connect()("GET", "k") == b"value"


def test_stopping_during_a_load_saves_nothing(loading):
    server, pipe, ask = loading
    ask("PING")
    server.process.terminate()
    with pytest.raises(BrokenPipeError):
        wait_until(lambda: not pipe.write(FILLER))
    assert server.process.wait(30) == 0 and dump_of(server).is_fifo()
