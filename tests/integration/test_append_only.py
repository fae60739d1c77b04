"""The append-only file: its layout, rewrites, and what a start makes of it."""
import contextlib
import os
import shutil
import subprocess
import time

import pytest

from tests.support.append_only import (FOLDER, MANIFEST, crash_and_restart, has_only_listed_files,
                                       parts, wait_for_rewrite)
from tests.support.data import contents
from tests.support.resp import encode
from tests.support.servers import BRISK, ROOT, wait_until

SET_A, SET_B = encode("SET", "a", 1), encode("SET", "b", 2)
MULTI, EXEC = encode("MULTI"), encode("EXEC")


@pytest.fixture
def holding(new_server):
    """A server, not yet started, whose file has these parts."""
    def make(*increments, **settings):
        server = new_server(appendonly="yes", **settings)
        (server.folder / FOLDER).mkdir()
        lines = ""
        for number, content in enumerate(increments, 1):
            (server.folder / FOLDER / f"part{number}").write_bytes(content)
            lines += f"file part{number} seq {number} type i\n"
        (server.folder / FOLDER / MANIFEST).write_text(lines)
        return server
    return make


def refusal(server):
    """The log of a start that must fail, and change no file."""
    def files():
        return {path: path.read_bytes() for path in (server.folder / FOLDER).iterdir()}

    before = files()
    server.refuses_to_start()
    assert files() == before
    return server.log()


def test_the_layout_and_info_are_valkeys(start_brisk, start_peer):
    def observe(server):
        client = server.connect()
        client.pipeline([["SET", "a", 1], ["GET", "a"], ["PUBLISH", "c", "m"], ["SELECT", 3],
                         ["MULTI"], ["INCR", "b"], ["INCR", "b"], ["EXEC"]])
        seen = [parts(server)[-1].read_bytes().count(b"*"), client("BGREWRITEAOF")]
        wait_for_rewrite(client)
        wait_until(lambda: has_only_listed_files(server))
        seen += client.pipeline([["MULTI"], ["BGREWRITEAOF"], ["EXEC"]])
        wait_for_rewrite(client)
        wait_until(lambda: has_only_listed_files(server))
        return (seen, (server.folder / FOLDER / MANIFEST).read_text(),
                list(client.info("persistence")))

    assert observe(start_brisk(appendonly="yes")) == observe(start_peer("valkey", appendonly="yes"))


def test_turning_it_on_and_off(server, client):
    client("SET", "before", 1)
    assert client("CONFIG", "SET", "appendonly", "yes") == "OK"
    client("SET", "during", 1)
    wait_for_rewrite(client)
    assert client("CONFIG", "SET", "appendonly", "no") == "OK"
    size = parts(server)[-1].stat().st_size
    client("SET", "off", 1)
    assert parts(server)[-1].stat().st_size == size
    client.pipeline([["MULTI"], ["INCR", "n"], ["CONFIG", "SET", "appendonly", "yes"],
                     ["INCR", "n"], ["EXEC"]])
    wait_for_rewrite(client)
    client("SET", "after", 1)
    assert has_only_listed_files(server)
    server.settings["appendonly"] = "yes"
    client = crash_and_restart(server)
    assert client("MGET", "before", "during", "off", "n", "after") == [b"1"] * 3 + [b"2", b"1"]


def test_turning_it_on_fails_if_the_folder_cannot_be_made(new_server):
    server = new_server().start()
    (server.folder / FOLDER).touch()
    client = server.connect()
    assert "Unable to turn on AOF" in client("CONFIG", "SET", "appendonly", "yes")
    assert client.info("persistence")["aof_enabled"] == 0
    assert client("SET", "a", 1) == "OK"


def test_a_rewrite_while_it_is_off_leaves_a_base(new_server):
    server = new_server(appendfilename="a name.aof").start()
    client = server.connect()
    client.pipeline([["SET", "a", 1], ["BGREWRITEAOF"]])
    wait_for_rewrite(client)
    server.settings["appendonly"] = "yes"
    assert crash_and_restart(server)("INCR", "a") == 2
    assert crash_and_restart(server)("GET", "a") == b"2"


def test_a_first_start_takes_the_dump_and_later_ones_ignore_it(new_server):
    server = new_server().start()
    server.connect().pipeline([["SET", "a", 1], ["SAVE"]])
    server.settings["appendonly"] = "yes"
    assert crash_and_restart(server)("INCR", "a") == 2
    assert crash_and_restart(server)("GET", "a") == b"2"


def test_growth_starts_a_rewrite(start_brisk):
    server = start_brisk(appendonly="yes", auto_aof_rewrite_min_size="50kb")
    client = server.connect()
    client.pipeline([["INCR", "counter"]] * 1000)
    info = client.info("persistence")
    assert info["aof_current_size"] == sum(part.stat().st_size for part in parts(server))
    assert info["aof_rewrites"] == 0
    client.pipeline([["INCR", "counter"]] * 1000)
    wait_until(lambda: client.info("persistence")["aof_current_size"] < 10000)
    wait_for_rewrite(client)
    assert crash_and_restart(server)("GET", "counter") == b"2000"


def test_a_rewrite_restores_a_folder_that_was_removed(new_server):
    server = new_server(appendonly="yes").start()
    client = server.connect()
    client("SET", "a", 1)
    shutil.rmtree(server.folder / FOLDER)
    client.pipeline([["BGREWRITEAOF"], ["INCR", "a"]])
    wait_for_rewrite(client)
    assert crash_and_restart(server)("GET", "a") == b"2"


def test_nothing_expires_during_a_replay(new_server):
    server = new_server(appendonly="yes").start()
    client = server.connect()
    client.pipeline([["SET", "based", 1, "PX", 1000], ["BGREWRITEAOF"], ["PERSIST", "based"],
                     ["SET", "kept", 1, "PX", 1000], ["INCR", "kept"], ["PERSIST", "kept"],
                     ["SET", "gone", 1, "PX", 1000], ["INCR", "gone"]])
    deadline = client("PEXPIRETIME", "gone") / 1000
    wait_for_rewrite(client)
    server.kill()
    wait_until(lambda: time.time() > deadline + 0.01)
    assert server.start().connect()("MGET", "based", "kept", "gone") == [b"1", b"2", None]


def test_scripts_functions_served_pops_and_large_commands(start_brisk):
    server = start_brisk(appendonly="yes", aof_timestamp_enabled="yes")
    client, waiter = server.connect(), server.connect()
    waiter.send("BLMOVE", "from", "to", "LEFT", "LEFT", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"])
    client.pipeline([
        ["EVAL", "redis.call('RPUSH', 'from', 'x', redis.call('TIME')[2])", 0],
        ["FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() return 7 end)"],
        ["SET", "large", "v" * 1000000], ["RPUSH", "many", *range(10000)], ["SWAPDB", 0, 5]])
    assert waiter.read() == b"x"
    expected = contents(server, slack=0)
    assert parts(server)[-1].read_bytes().startswith(b"#TS:")
    assert crash_and_restart(server)("FCALL", "f", 0) == 7
    assert contents(server, slack=0) == expected


def test_clients_are_told_that_it_is_loading(holding, variant):
    """The manifest is a pipe, so the load begins only once the request is waiting."""
    server = holding(encode("EVAL", "for i = 1, 200 do end redis.call('INCR', 'n')", 0) * 30000,
                     **variant)
    manifest = server.folder / FOLDER / MANIFEST

    def open_for_writing():
        with contextlib.suppress(OSError):
            return os.open(manifest, os.O_WRONLY | os.O_NONBLOCK)

    lines = manifest.read_text()
    manifest.unlink()
    os.mkfifo(manifest)
    server.launch()
    with os.fdopen(wait_until(open_for_writing), "w") as pipe:
        client = server.connect()
        client.send("GET", "n")
        pipe.write(lines)
    assert client.read().startswith("LOADING")
    wait_until(lambda: not client.info("persistence")["loading"])
    assert client("GET", "n") == b"30000"


@pytest.mark.parametrize("preamble", [False, True])
def test_a_single_file_becomes_the_base(new_server, preamble):
    server = new_server().start()
    server.connect().pipeline([["SET", "a", 1], ["SAVE"]])
    start = (server.folder / "dump.rdb").read_bytes() if preamble else SET_A
    (server.folder / "appendonly.aof").write_bytes(start + SET_B + SET_B[:9])
    server.settings["appendonly"] = "yes"
    assert crash_and_restart(server)("INCR", "b") == 3
    assert parts(server)[0].read_bytes() == start + SET_B
    assert not (server.folder / "appendonly.aof").exists()
    assert crash_and_restart(server)("MGET", "a", "b") == [b"1", b"3"]


@pytest.mark.parametrize("tear", [b"*", SET_B[:6], SET_B[:-3], SET_B[:-1], b"#TS:17", MULTI,
                                  MULTI + SET_B, MULTI + SET_B + EXEC[:-1]])
def test_a_torn_end_is_cut(holding, tear):
    assert f"part1, at offset {len(SET_A)}" in refusal(
        holding(SET_A + tear, aof_load_truncated="no"))
    server = holding(SET_A + tear).start()
    assert f"part1, at offset {len(SET_A)}: cut a torn" in server.log()
    assert parts(server)[0].read_bytes() == SET_A
    server.connect()("INCR", "a")
    assert crash_and_restart(server)("MGET", "a", "b") == [b"2", None]


@pytest.mark.parametrize("damage, reason", [
    (b"SET b 2\r\n", "no command starts here"),
    (b"\0" * 64, "no command starts here"),
    (b"*0\r\n", "an empty command"),
    (SET_B.replace(b"$3", b"$2"), "invalid CRLF"),
    (SET_B.replace(b"$3", b"$9000"), "a length runs past"),
    (EXEC, "EXEC without MULTI"),
    (encode("VADD", "v"), "VADD: unknown command"),
    (encode("SHUTDOWN"), "SHUTDOWN: not a write"),
    (encode("SELECT", 99), "SELECT: ERR DB index is out of range"),
])
def test_damage_stops_the_start(holding, damage, reason):
    log = refusal(holding(SET_A * 10000 + damage + SET_B))
    assert f"part1, at offset {len(SET_A) * 10000}: {reason}" in log


def test_a_command_that_fails_is_passed_over_loudly(holding):
    failing = encode("LPUSH", "a", "x")
    content = SET_A + failing * 30 + MULTI + failing + SET_B + EXEC
    server = holding(content).start()
    assert server.connect()("MGET", "a", "b") == [b"1", b"2"]
    assert f"at offset {len(SET_A)}: going on after lpush failed: WRONGTYPE" in server.log()
    assert server.log().count("CRITICAL") == 11 and "that failed: 31." in server.log()
    log = refusal(holding(content, propagation_error_behavior="panic"))
    assert f"part1, at offset {len(SET_A)}: LPUSH: WRONGTYPE" in log


@pytest.mark.parametrize("end, mended", [(MULTI + SET_B, True), (SET_B[:-3], True),
                                         (b"junk" + SET_B, False)])
def test_fix_cuts_only_a_tear_and_keeps_the_original(holding, end, mended):
    folder = holding(SET_B, SET_A + end).folder / FOLDER
    result = subprocess.run([BRISK, "--check", "--fix", folder / MANIFEST], capture_output=True)
    assert result.returncode == (0 if mended else 1)
    assert (folder / "part2").read_bytes() == (SET_A if mended else SET_A + end)
    assert [copy.read_bytes() for copy in folder.glob("part?.*")] == [SET_A + end] * mended


def test_only_the_last_part_may_be_torn(holding):
    assert f"part1, at offset {len(SET_A)}" in refusal(holding(SET_A + MULTI, SET_B))


@pytest.mark.parametrize("manifest, reason", [
    ("", "it lists no part"),
    ("file part1 seq 1 type i\nfile part2 seq", "at offset 24: expected"),
    ("file part2 seq 2 type i\nfile part1 seq 1 type i\n", "out of order"),
    ("file part1 seq 1 type b\nfile part2 seq 2 type b\n", "a second base"),
    ("file ../part1 seq 1 type i\n", "the name is a path"),
    ("file part3 seq 1 type i\n", "part3: No such file"),
])
def test_a_bad_manifest_stops_the_start(holding, manifest, reason):
    server = holding(SET_A, SET_B)
    (server.folder / FOLDER / MANIFEST).write_text(manifest)
    assert reason in refusal(server)


def test_a_missing_manifest_stops_the_start(new_server):
    server = new_server(appendonly="yes").start()
    server.stop()
    (server.folder / FOLDER / MANIFEST).unlink()
    assert f"{MANIFEST}: No such file" in refusal(server)


def test_check_reads_a_manifest_and_its_parts(holding):
    def check(server):
        done = subprocess.run([BRISK, "--check", server.folder / FOLDER / MANIFEST], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return done.returncode, done.stdout

    status, report = check(holding(SET_A, MULTI + SET_A + SET_B + EXEC))
    assert status == 0 and "part2: 2 commands, 1 transactions" in report
    status, report = check(holding(SET_A, SET_B + b"?"))
    assert status == 1 and f"part2, at offset {len(SET_B)}" in report


def test_the_file_of_the_first_release_loads(new_server):
    server = new_server(appendonly="yes")
    shutil.copytree(ROOT / "tests/fixtures/appendonly-0.1", server.folder / FOLDER)
    client = server.start().connect()
    assert client.pipeline([
        ["GET", "string"], ["PEXPIRETIME", "string"], ["LRANGE", "list", 0, -1],
        ["SMEMBERS", "set"], ["ZRANGE", "zset", 0, -1, "WITHSCORES"], ["HGET", "hash", "f"],
        ["HPEXPIRETIME", "hash", "FIELDS", 1, "f"], ["XPENDING", "stream", "group"],
        ["SELECT", 1], ["GET", "counter"],
    ]) == [b"value", 9000000000000, [b"a", b"b", b"c"], [b"m"], [b"m", b"2.5"], b"v",
           [9000000000000], [1, b"1-1", b"1-1", [[b"consumer", b"1"]]], "OK", b"2"]
