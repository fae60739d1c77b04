"""What clients, replicas and dumps see of the stream and of changes of role, beside Valkey."""
import select
import subprocess

import pytest

from tests.support.replication import Frozen, address, caught_up, follow, info, syncs
from tests.support.resp import Error, encode
from tests.support.servers import peer_program, wait_until

WAITS = {"BLPOP": "BLPOP list 0", "BLMOVE": "BLMOVE list other LEFT LEFT 0",
         "BZPOPMIN": "BZPOPMIN ranks 0", "XREAD": "XREAD BLOCK 0 STREAMS stream $",
         "XREADGROUP": "XREADGROUP GROUP group ann BLOCK 0 STREAMS stream >",
         "WAIT": "WAIT 5 0", "WAITAOF": "WAITAOF 0 5 0"}
MODES = {"plain": [], "redirected": ["CLIENT CAPA redirect"],
         "reader": ["CLIENT CAPA redirect", "READONLY"]}
BOTH = pytest.mark.parametrize("kind", ["brisk", "valkey"])


def connect(server, mode, *lines):
    """The last line is sent, and not awaited."""
    client = server.connect()
    for line in [*MODES[mode], *lines[:-1]]:
        assert not isinstance(client(*line.split()), Error)
    client.socket.sendall(encode(*lines[-1].split()) + encode("PING"))
    return client


def await_blocked(server, count):
    wait_until(lambda: info(server)["blocked_clients"] == count)


def start_waiters(server):
    server.connect()("XGROUP", "CREATE", "stream", "group", "$", "MKSTREAM")
    # Valkey leaves a reader in WAIT for ever.
    waiters = {(mode, name): connect(server, mode, line) for mode in MODES
               for name, line in WAITS.items() if not (mode == "reader" and "WAIT" in name)}
    await_blocked(server, len(waiters))
    return waiters


def are_silent(clients):
    return not select.select([client.socket for client in clients], [], [], 0)[0]


def assert_turned_away(waiters, primary):
    primary.connect()("XADD", "stream", "*", "f", "v")
    for (mode, name), client in waiters.items():
        if (mode, name) == ("reader", "XREAD"):
            assert client.read()[0][0] == b"stream" and client.read() == "PONG"
        elif mode == "plain" or "WAIT" in name:
            assert client.read().startswith("UNBLOCKED") and client.is_closed(), (mode, name)
        else:
            assert client.read() == f"REDIRECT 127.0.0.1:{primary.port}"
            assert client.read().split()[0] in ("PONG", "LOADING")  # the sync may have begun


@BOTH
def test_a_new_primary_turns_waiting_clients_away(kind, start):
    server, primary = start(kind), start(kind)
    waiters = start_waiters(server)
    queued = connect(server, "redirected", "MULTI", "SET k 1")
    assert [queued.read(), queued.read()] == ["QUEUED"] * 2
    follow(server, primary)
    assert_turned_away(waiters, primary)
    assert queued.pipeline([["EXEC"], ["PING"]]) == [f"REDIRECT 127.0.0.1:{primary.port}", "PONG"]

    reader = connect(server, "plain", WAITS["XREAD"])
    await_blocked(server, 1)
    follow(server, start(kind))
    assert reader.read().startswith("UNBLOCKED") and reader.is_closed()


@BOTH
def test_promotion_keeps_waiting_clients(kind, start):
    primary, replica = start(kind), start(kind)
    follow(replica, primary)
    reader = connect(replica, "plain", WAITS["XREAD"])
    await_blocked(replica, 1)
    replica.connect().pipeline([["REPLICAOF", "NO", "ONE"], ["XADD", "stream", "*", "f", "v"]])
    assert reader.read()[0][0] == b"stream"


@BOTH
@pytest.mark.parametrize("aborts", [False, True], ids=["done", "aborted"])
def test_nobody_is_answered_until_a_failover_is_over(kind, aborts, start):
    old, new = start(kind), start(kind)
    follow(new, old)
    client = old.connect()
    waiters = start_waiters(old)
    assert client.pipeline([["SET", "k", 1], ["WAIT", 1, 0]]) == ["OK", 1]
    with Frozen(new):
        assert client("FAILOVER", "TO", "127.0.0.1", new.port, "FORCE", "TIMEOUT", 1) == "OK"
        wait_until(lambda: client.info()["master_failover_state"] == "failover-in-progress")
        late = [connect(old, "redirected", "GET k"), connect(old, "reader", "SET k 1")]
        await_blocked(old, len(waiters) + len(late))
        assert are_silent([*waiters.values(), *late])
        assert connect(old, "reader", "GET k").read() == b"1"
        if aborts:
            assert client("FAILOVER", "ABORT") == "OK"
            assert [each.read() for each in late] == [b"1", "OK"]
            assert are_silent(waiters.values())
            return
    assert [each.read() for each in late] == [f"REDIRECT 127.0.0.1:{new.port}"] * 2
    assert_turned_away(waiters, new)


def test_the_stream_has_valkeys_form(start):
    script = """MULTI, SET a 1, SET b 1, EXEC, SELECT 1, PUBLISH c 1, SELECT 2, SPUBLISH c 1,
        SELECT 3, MULTI, PUBLISH c 1, SET a 1, SELECT 4, SET a 1, EXEC, SELECT 5, FUNCTION FLUSH,
        SELECT 6, FLUSHALL, SELECT 7, MULTI, SET a 1, EXEC, SET last 1"""
    streams = []
    for kind in "brisk", "valkey":
        primary = start(kind, save="3600 1")
        link = primary.connect()
        link.send("SYNC")
        header = wait_until(lambda: link.file.readline().strip())
        link.file.read(int(header[1:]))
        primary.connect().pipeline(line.split() for line in script.split(","))
        stream = iter(link.read, [b"SET", b"last", b"1"])
        streams.append([record for record in stream if record[0].upper() != b"PING"])
    assert streams[0] == streams[1] and streams[0][:2] == [[b"MULTI"], [b"SELECT", b"0"]]


def test_flushalls_dump_is_labelled_with_the_offset_after_it(start):
    primary = start(save="3600 1", repl_ping_replica_period=3600)
    prompt, late = (start(save="3600 1", replicaof=address(primary)) for _ in range(2))
    client = primary.connect()
    client("SET", "k", 1)
    caught_up(primary, prompt, late)
    late.stop()
    client("FLUSHALL")
    caught_up(primary, prompt)
    offset = info(primary)["master_repl_offset"]
    for server in primary, prompt:
        server.kill()
    assert info(prompt.start())["master_repl_offset"] == offset
    caught_up(primary.start(), late.start())
    assert late.connect()("DBSIZE") == 0


def test_a_changed_id_means_a_full_sync(start):
    primary, replica = start(), start()
    follow(replica, primary)
    assert primary.connect().pipeline([["DEBUG", "CHANGE-REPL-ID"],
                                       ["CLIENT", "KILL", "TYPE", "replica"]]) == ["OK", 1]
    caught_up(primary, replica)
    assert syncs(primary) == (2, 0)


@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_the_cli_fetches_only_the_functions(diskless, start, tmp_path):
    primary = start(repl_diskless_sync=diskless)
    follow(start(), primary)
    library = "#!lua name=l\nredis.register_function('f', function() return 7 end)"
    primary.connect().pipeline([["SET", "k", 1], ["FUNCTION", "LOAD", library]])
    (tmp_path / "copy").mkdir()
    subprocess.run([peer_program("valkey", "cli"), "-p", str(primary.port), "--functions-rdb",
                    tmp_path / "copy/dump.rdb"], check=True, capture_output=True, timeout=30)
    copy = start(folder=tmp_path / "copy")
    assert copy.connect().pipeline([["FCALL", "f", 0], ["DBSIZE"]]) == [7, 0]
    assert info(copy)["repl_backlog_active"] == 0


@BOTH
def test_filters_are_checked_and_the_primarys_user_is_redacted(kind, start):
    client = start(kind, slowlog_log_slower_than=0).connect()
    filters = [["REPLCONF", "rdb-filter-only", each]
               for each in ("functions x", '"a', "", "FUNCTIONS")]
    assert [client(*each) for each in [*filters, ["SYNC"]]] == [
        "ERR Unsupported rdb-filter-only option: x", "ERR Missing rdb-filter-only values", "OK",
        "OK", "ERR Filtered replica requires EOF capability"]
    for name in "primaryuser", "masteruser", "primaryauth", "masterauth":
        client("CONFIG", "SET", name, "secret")
        assert client("SLOWLOG", "GET", 1)[0][3][3] == b"(redacted)"
