"""Scripts and functions: the sandbox, the limits, and their place among other commands."""
import hashlib
import threading

import pytest

from tests.support.resp import Error, encode
from tests.support.servers import wait_until

LIBRARY = "#!lua name={0}\nserver.register_function('{1}', function(keys) return '{0}' end)"


def run(client, script, *arguments):
    return client("EVAL", script, 0, *arguments)


def test_the_sandbox_has_no_way_out(client):
    for name in ("io require package debug jit ffi dofile loadfile print getfenv setfenv newproxy "
                 "module os.execute os.getenv string.dump table.move").split():
        assert isinstance(run(client, f"return {name}()"), Error), name
        assert run(client, f"return select(2, pcall(function() return {name} ~= nil end))") != 1
    assert isinstance(run(client, b"\x1bLJ\x02\x00"), Error)
    assert b"wrong mode" in run(client, r"return select(2, loadstring('\27LJ\2\0'))")
    assert b"wrong mode" in run(client, r"return select(2, load('\27LJ\2\0', 'x', 'b'))")
    assert "arithmetic" in run(client, "return 1LL + 1")
    assert "readonly" in run(client, "loadstring('x = 1')()")


def test_a_script_leaves_nothing_for_the_next(client):
    for attempt in ("x = 1", "_G.x = 1", "rawset(_G, 'x', 1)", "rawset(string, 'x', 1)",
                    "table.insert(string, 1)", "setmetatable(string, {})", "cjson.encode = 1",
                    "getmetatable('').__index.x = 1", "getmetatable(_G).__index.x = 1"):
        assert isinstance(run(client, attempt), Error), attempt
    assert run(client, """select(2, pairs(string)).x = 1
        KEYS.x = 1; math.randomseed(1); collectgarbage('stop'); redis.setresp(3)
        cjson.encode_number_precision(3); return cjson.encode(1.23456)""") == b"1.23"
    assert run(client, """return {cjson.encode(1.23456), type(string.x), type(string[1]),
        type(KEYS.x), type(redis.call('get', 'none'))}""") == [
            b"1.23456", b"nil", b"nil", b"nil", b"boolean"]
    assert len({run(client, "return math.random(1e9)") for _ in range(5)}) > 1


def test_runaway_scripts_end_in_errors(start_brisk):
    client = start_brisk(script_memory_limit="16mb").connect()
    shared = "local t = {'leaf'} for i = 1, %d do t = {t, t, t, t} end "
    for script, complaint in [
            ("local function f() return 1 + f() end f()", "stack overflow"),
            ("local function f() ('a'):gsub('a', f) end f()", "stack overflow"),
            ("local function f() coroutine.wrap(f)() end f()", "stack overflow"),
            ("local function f() error(select(2, pcall(f)), 0) end f()", "stack overflow"),
            ("local t = {} while true do t = {t} end", "not enough memory"),
            ("local t = {} while true do pcall(function() t = {t} end) end", "not enough memory"),
            ("local s = 'x' while true do s = s .. s end", "not enough memory"),
            ("return ('x'):rep(2^30)", "not enough memory"),
            (shared % 15 + "cmsgpack.pack(t)", "not enough memory"),
            (shared % 40 + "cjson.encode(t)", "too large"),
            ("cjson.encode_sparse_array(false, 0) cjson.encode({[2e9] = 1})", "too large"),
            ("cjson.decode(('['):rep(1e5))", "too many nested"),
            (r"cmsgpack.unpack(('\145'):rep(1e5))", "stack overflow"),
            ("redis.call('setrange', 'k', 2^23, 'x') redis.call('mget', 'k', 'k', 'k')", "larger")]:
        assert complaint in run(client, script), script
        assert run(client, "return 1") == 1
    assert client.info("memory")["used_memory_vm_eval"] < 2**20


def test_a_reply_that_holds_itself_is_cut_short(start_brisk):
    client = start_brisk(script_memory_limit="1mb").connect()
    for script, ending in [
            ("local t = {} t[1] = t t[2] = t return t", b"-ERR reached lua stack limit\r\n"),
            ("local t = {('x'):rep(999)} for i = 1, 40 do t = {t, t} end return t",
             b"-ERR the script's reply is larger than script-memory-limit\r\n")]:
        client.send("EVAL", script, 0)
        owed = 1
        while owed:
            line = client.file.readline()
            owed += int(line[1:]) - 1 if line[:1] == b"*" else 0 if line[:1] == b"$" else -1
        assert line == ending
        assert client("PING") == "PONG"


def test_numbers_reach_commands_exactly(client):
    assert run(client, """redis.call('zadd', 'z', 9007194959773699, 'a', 0.1 + 0.2, 'b')
        return redis.call('zmscore', 'z', 'a', 'b')""") == [
            b"9007194959773699", b"0.30000000000000004"]


def test_the_clock_stands_still_in_a_script(client):
    assert run(client, """redis.call('set', 'k', 'v', 'px', 1)
        local start = os.clock() while os.clock() < start + 0.02 do end
        return redis.call('get', 'k')""") == b"v"


def test_select_lasts_only_for_the_script(client):
    assert client.pipeline([["MULTI"], ["EVAL", "redis.call('select', 1)", 0], ["SET", "k", 1],
                            ["EXEC"], ["GET", "k"]])[-1] == b"1"


def test_scripts_are_atomic_over_undeclared_keys(server):
    def move():
        server.connect().pipeline(
            [["EVAL", "redis.call('decr', 'a') redis.call('incr', 'b')", 0]] * 500)

    movers = [threading.Thread(target=move) for _ in range(4)]
    watcher = server.connect()
    watcher("MSET", "a", 0, "b", 0)
    for mover in movers:
        mover.start()
    while any(mover.is_alive() for mover in movers):
        assert sum(map(int, watcher("MGET", "a", "b"))) == 0
    assert watcher("GET", "b") == b"2000"


def test_waiters_are_served_after_the_script(server, client):
    waiter = server.connect()
    waiter.send("BLPOP", "list", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"])
    assert run(client, """redis.call('rpush', 'list', 'a')
        return redis.call('lpush', 'list', 'b')""") == 2
    assert waiter.read() == [b"list", b"b"]


def test_monitors_see_the_script_and_then_its_commands(server, client):
    monitor = server.connect()
    assert monitor("MONITOR") == "OK"
    run(client, "redis.call('ping')")
    assert '"EVAL"' in monitor.read()
    assert monitor.read().endswith('[0 lua] "ping"')


def test_a_commands_error_is_counted_once(client):
    client("SET", "k", "v")
    run(client, "redis.call('lpop', 'k')")
    run(client, "return redis.pcall('lpop', 'k')")
    info = client.info("errorstats", "commandstats")
    assert info["errorstat_WRONGTYPE"] == "count=2"
    assert "failed_calls=2" in info["cmdstat_eval"] and "failed_calls=2" in info["cmdstat_lpop"]


def test_eval_keeps_only_recent_scripts(client):
    def digest(script):
        return hashlib.sha1(script.encode()).hexdigest()

    assert client("SCRIPT", "LOAD", "return 'loaded'") == digest("return 'loaded'").encode()
    for start in range(0, 600, 100):
        client.pipeline([["EVAL", "return 'used'", 0]] +
                        [["EVAL", f"return {n}", 0] for n in range(start, start + 100)])
    assert client("SCRIPT", "EXISTS", *map(digest, [
        "return 'loaded'", "return 'used'", "return 0", "return 599"])) == [1, 1, 0, 1]
    info = client.info()
    assert (info["number_of_cached_scripts"], info["evicted_scripts"]) == (501, 101)
    client("SCRIPT", "FLUSH")
    info = client.info("memory")
    assert info["used_memory_vm_eval"] == info["used_memory_scripts_eval"] == 0


def test_a_library_that_never_finishes_loading_is_refused(client):
    assert "timeout" in client("FUNCTION", "LOAD", "#!lua name=a\nwhile true do end")
    assert client("FUNCTION", "LOAD", LIBRARY.format("a", "f")) == b"a"
    assert client("FUNCTION", "DELETE", "a") == "OK"
    info = client.info("memory")
    assert info["used_memory_vm_functions"] == info["number_of_functions"] == 0


def test_restoring_libraries_is_all_or_nothing(client):
    def callable_now():
        return [client("FCALL", name, 0) for name in "fgh"]

    missing = "ERR Function not found"
    client.pipeline([["FUNCTION", "LOAD", LIBRARY.format(*names)] for names in ("af", "bg")])
    payload = client("FUNCTION", "DUMP")
    assert client("FUNCTION", "RESTORE", payload) == "ERR Library a already exists"
    assert client("FUNCTION", "LOAD", LIBRARY.format("a", "f")) == "ERR Library 'a' already exists"
    assert "checksum" in client("FUNCTION", "RESTORE", payload[:-1], "FLUSH")
    client("FUNCTION", "FLUSH")
    client("FUNCTION", "LOAD", LIBRARY.format("c", "g"))
    assert client("FUNCTION", "RESTORE", payload, "REPLACE") == "ERR Function g already exists"
    assert callable_now() == [missing, b"c", missing]
    client("FUNCTION", "LOAD", "REPLACE", LIBRARY.format("c", "h"))
    assert client("FUNCTION", "RESTORE", payload) == "OK"
    assert callable_now() == [b"a", b"b", b"c"]
    assert client("FUNCTION", "RESTORE", payload, "FLUSH") == "OK"
    assert callable_now() == [b"a", b"b", missing]


def test_libraries_pass_to_valkey_and_back_and_survive_a_restart(server, client, valkey):
    peer = valkey.connect()
    client("FUNCTION", "LOAD", LIBRARY.format("a", "f"))
    assert peer("FUNCTION", "RESTORE", client("FUNCTION", "DUMP")) == "OK"
    peer("FUNCTION", "LOAD", LIBRARY.format("b", "g"))
    assert client("FUNCTION", "RESTORE", peer("FUNCTION", "DUMP"), "REPLACE") == "OK"
    assert client("SAVE") == "OK"
    server.stop()
    assert server.start().connect().pipeline([["FCALL", "f", 0], ["FCALL", "g", 0]]) == [b"a", b"b"]


def test_a_script_has_only_its_users_rights(client):
    client("ACL", "SETUSER", "reader", "on", "nopass", "+eval", "+get", "~open:*")
    assert client("AUTH", "reader", "any") == "OK"
    assert run(client, "return redis.pcall('set', 'open:a', 1)") == (
        "ERR ACL failure in script: User reader has no permissions to run the 'set' command")
    assert "No permissions to access a key" in run(client, "redis.call('get', 'closed')")
    assert run(client, """return {redis.acl_check_cmd('get', 'open:a'),
        redis.acl_check_cmd('get', 'closed')}""") == [1, None]


def test_a_full_server_refuses_only_a_scripts_first_write(client):
    write = "return redis.call('set', 'k', 1)"
    client("CONFIG", "SET", "maxmemory", 1)
    assert run(client, write).startswith("OOM")
    assert run(client, "#!lua\nreturn 1").startswith("OOM")
    assert run(client, "return 1") == run(client, "#!lua flags=no-writes\nreturn 1") == 1
    assert run(client, "#!lua flags=allow-oom\n" + write) == "OK"
    assert run(client, "redis.call('del', 'k') " + write) == "OK"


def test_a_replica_gets_effects_and_libraries(server, client, start_brisk):
    client("FUNCTION", "LOAD", LIBRARY.format("a", "f"))
    replica = start_brisk(replicaof=f"127.0.0.1 {server.port}").connect()
    client("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    wait_until(lambda: replica.info("replication")["master_link_status"] == "up")
    client("FUNCTION", "LOAD", LIBRARY.format("b", "g"))
    run(client, """redis.call('set', 'random', math.random(1e9))
        redis.set_repl(redis.REPL_NONE) redis.call('set', 'private', 1)
        redis.set_repl(redis.REPL_ALL) redis.call('set', 'public', 1) error('too late')""")
    run(client, """redis.set_repl(redis.REPL_AOF) redis.call('set', 'filed', 1)
        redis.set_repl(redis.REPL_REPLICA) redis.call('set', 'last', 1)""")
    wait_until(lambda: replica("GET", "last"))
    assert replica("MGET", "random", "private", "public", "filed") == [
        client("GET", "random"), None, b"1", None]
    commands = replica.info("commandstats")
    assert commands["cmdstat_exec"].startswith("calls=1,") and "cmdstat_eval" not in commands
    assert replica.info("memory")["number_of_libraries"] == 2
    assert run(replica, "return redis.call('get', 'last')") == b"1"
    assert run(replica, "#!lua flags=no-writes\nreturn 1") == 1
    assert run(replica, "redis.call('del', 'last')").startswith("READONLY")
    assert run(replica, "#!lua\nreturn 1").startswith("READONLY")


@pytest.fixture
def impatient(start_brisk):
    return start_brisk(busy_reply_threshold=10)


def wait_until_busy(client):
    wait_until(lambda: client("PING").startswith("BUSY"))


@pytest.mark.parametrize("loop", [
    "while true do end",
    "while true do pcall(function() while true do redis.call('get', 'k') end end) end",
    "local function f() while true do end end while true do xpcall(f, f) end",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end"])
def test_a_busy_script_is_killed(impatient, loop):
    runner, killer = impatient.connect(), impatient.connect()
    runner.send("EVAL", loop, 0)
    wait_until_busy(killer)
    assert killer("FUNCTION", "KILL").startswith("BUSY")
    assert killer("SCRIPT", "KILL") == "OK"
    assert runner.read().startswith("ERR Script killed by user with SCRIPT KILL.")
    assert run(killer, "for i = 1, 1e4 do end return 1") == 1


def test_every_client_of_a_busy_server_is_answered_in_order(impatient):
    runner, *others = [impatient.connect() for _ in range(9)]
    padding = "x" * 100_000
    runner.socket.sendall(b"".join(encode(*command) for command in [
        ["INCR", "n"], ["MULTI"], ["INCR", "n"], ["EVAL", "while ARGV[1] == 'a' do end", 0, "a"],
        ["INCR", "n"], ["EXEC"], *[["INCR", "n"]] * 100]))
    wait_until_busy(others[0])
    runner.send("ECHO", padding)
    for other in others + [impatient.connect() for _ in range(8)]:
        replies = other.pipeline([["INCR", "n"], ["EVAL", "return 1", 0], ["UNWATCH"]] * 20)
        assert [reply.split()[0] for reply in replies] == ["BUSY", "BUSY", "OK"] * 20
    others.pop().close()
    assert impatient.connect()("SCRIPT", "KILL") == "OK"
    replies = [runner.read() for _ in range(107)]
    assert replies[:5] == [1, "OK", "QUEUED", "QUEUED", "QUEUED"]
    assert replies[5][::2] == [2, 3] and "killed" in replies[5][1]
    assert replies[6:] == [*range(4, 104), padding.encode()]
    assert [other("GET", "n") for other in others] == [b"103"] * len(others)


def test_slow_scripts_and_pipelines_lose_and_repeat_nothing(start_brisk):
    server = start_brisk(busy_reply_threshold=1)
    slow = "local t = os.clock() while os.clock() < t + 0.004 do end return redis.call('incr', 'n')"
    increment, counts = ["INCR", "n"], []

    def work(client):
        for turn in range(8):
            replies = client.pipeline([increment] * turn * 9 + [["EVAL", slow, 0], increment])
            counts.extend(reply for reply in replies if not str(reply).startswith("BUSY"))

    threads = [threading.Thread(target=work, args=[server.connect()]) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(counts) == list(range(1, int(server.connect()("GET", "n")) + 1))


def test_a_busy_script_outlives_its_client(impatient):
    runner, killer = impatient.connect(), impatient.connect()
    runner.send("EVAL", "while true do end", 0)
    wait_until_busy(killer)
    runner.close()
    assert impatient.connect()("SCRIPT", "KILL") == "OK"
    wait_until(lambda: killer("PING") == "PONG")
    wait_until(lambda: killer.info("clients")["connected_clients"] == 2)


def test_a_busy_function_is_described_and_killed(impatient):
    runner, killer = impatient.connect(), impatient.connect(3)
    runner("FUNCTION", "LOAD", "#!lua name=a\nredis.register_function('f', function() "
           "while true do end end)")
    runner.send("FCALL", "f", 1, "key")
    wait_until_busy(killer)
    running = killer("FUNCTION", "STATS")[b"running_script"]
    assert running[b"command"] == [b"FCALL", b"f", b"1", b"key"] and running[b"duration_ms"] >= 10
    assert "FUNCTION KILL" in killer("SCRIPT", "KILL")
    assert killer("FUNCTION", "KILL") == "OK"
    assert "killed" in runner.read()


def test_a_script_that_has_written_ends_only_with_the_server(impatient):
    runner, killer = impatient.connect(), impatient.connect()
    runner.send("EVAL", "redis.call('set', 'k', 1) while true do end", 0)
    wait_until_busy(killer)
    assert killer("SCRIPT", "KILL").startswith("UNKILLABLE")
    assert killer("SHUTDOWN").startswith("BUSY")
    impatient.process.terminate()
    wait_until(lambda: "Not stopping" in impatient.log())
    killer.send("SHUTDOWN", "NOSAVE")
    assert impatient.process.wait(30) == 0
