"""Scripts run beside other commands and each other, and clients still see one serial server.

Each of a server's first few connections has a worker to itself.
"""
import hashlib
import itertools
import select
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.integration.test_slots import B, HERE, THERE, as_node, line
from tests.serial import test_linearizability as histories
from tests.serial.model import COPY_SCRIPT, COUNT_SCRIPT, READ_SCRIPT, WRITE_SCRIPT
from tests.serial.test_linearizability import ROUNDS, STRINGS, overwrite_all, verdicts
from tests.support.resp import encode
from tests.support.servers import wait_until

start_stumbling = histories.start_stumbling
WORKERS = 4
SPIN = "local stop = os.clock() + %s while os.clock() < stop do end "
ANNOUNCE = "redis.log(redis.LOG_WARNING, 'reached ' .. ARGV[1]) "


def script(text, keys, *first, declares=False):
    return ("eval", text, *((len(keys), *keys) if declares else (0,)), *first, *keys)


def any_script(rng, declares):
    keys, value = rng.sample(STRINGS, 3), rng.randrange(1000, 9000)
    choices = {script(READ_SCRIPT, keys, declares=declares): 4,
               script(COPY_SCRIPT, keys[:2], declares=declares): 2,
               script(WRITE_SCRIPT, keys, value, declares=declares): 3,
               script(COUNT_SCRIPT, keys[:2], value): 0 if declares else 0.5}
    return rng.choices(list(choices), list(choices.values()))[0]


def among_others(declares):
    def other(rng):
        command = histories.one_command(rng)
        return any_script(rng, declares) if command[0] == "eval" else command

    def make(rng):
        if rng.random() < 0.15:
            return [[("multi",), other(rng), any_script(rng, declares), other(rng), ("exec",)]]
        if rng.random() < 0.2:
            return [[any_script(rng, declares)], [any_script(rng, declares)], [other(rng)]]
        if rng.random() < 0.05:
            return [[("watch", rng.choice(STRINGS))]]
        return [[any_script(rng, declares) if rng.random() < 0.5 else other(rng)]]
    return make


@pytest.mark.parametrize("parallel", ["no", "yes"])
def test_histories_with_scripts_are_linearizable(start_stumbling, parallel):
    server = start_stumbling(io_threads=WORKERS, parallel_scripts=parallel)
    for history, fits in verdicts(server, among_others(parallel == "yes"), ROUNDS):
        assert fits, "\n".join(map(str, sorted(sum(history, []), key=lambda each: each.sent)))
    assert server.connect().info("workers")["script_restarts"] > 0


def writing_scripts(rng):
    write = script(WRITE_SCRIPT, STRINGS, rng.randrange(1000, 9000))
    return [[rng.choice([("mget", *STRINGS), write])]]


def reading_scripts(rng):
    return [[rng.choice([script(READ_SCRIPT, STRINGS), overwrite_all(rng)])]]


def start_without(start_stumbling, safeguard):
    return start_stumbling({"BRISK_CHAOS_WITHOUT": safeguard, "TSAN_OPTIONS": "report_bugs=0"},
                           io_threads=WORKERS)


@pytest.mark.parametrize("safeguard, make", [
    ("script-locks", writing_scripts), ("script-restart", reading_scripts)])
def test_the_checker_catches_scripts_without(start_stumbling, safeguard, make):
    broken = start_without(start_stumbling, safeguard)
    assert not all(fits for _, fits in verdicts(broken, make, 500))
    intact = start_stumbling(io_threads=WORKERS)
    assert all(fits for _, fits in verdicts(intact, make, ROUNDS // 6))


def has_reply(client):
    return bool(select.select([client.socket], [], [], 0)[0])


def glimpses(server, first_step):
    """Yields what a slow script sees of two keys with one deadline, which passes while it runs and
    another client keeps asking for the second."""
    runner, other = server.connect(), server.connect()
    for lifetime in itertools.cycle([20, 80]):
        deadline = int(runner("TIME")[0]) * 1000 + int(runner("TIME")[1]) // 1000 + lifetime
        runner.pipeline([("SET", key, 1, "PXAT", deadline) for key in ("early", "late")])
        runner.send("EVAL", first_step + "local early = redis.call('EXISTS', 'early') " +
                    SPIN % (lifetime / 500) + "return {early, redis.call('EXISTS', 'late')}", 0)
        while not has_reply(runner):
            other("GET", "late")
        yield runner.read()


@pytest.mark.parametrize("first_step", ["", "redis.call('INCR', 'n') "], ids=["reads", "writes"])
def test_nothing_expires_in_the_course_of_a_script(start_stumbling, first_step):
    seen = itertools.islice(glimpses(start_stumbling(io_threads=WORKERS), first_step), 4)
    assert all(early == late for early, late in seen)


def test_nor_in_that_of_a_reader_that_becomes_busy(new_server):
    """The threshold lies between the longer lifetime and the script's end."""
    server = new_server(io_threads=2, busy_reply_threshold=100).start()
    assert all(early == late for early, late in itertools.islice(glimpses(server, ""), 4))


@pytest.mark.parametrize("look, found", [(("SCAN", 0), [b"0", [b"b"]]), (("GET", "b"), b"1")],
                         ids=["scan", "routing"])
def test_nobody_misses_a_key_that_a_script_saves_from_expiry(new_server, tmp_path, look, found):
    """Its slot is migrating, so a client that finds it gone is sent elsewhere."""
    server = new_server(**as_node(
        tmp_path / "node", line(HERE, "myself,master", "0-16383"),
        line(THERE, "master"), io_threads=2)).start()
    runner, other = server.connect(), server.connect()
    wait_until(lambda: b"state:ok" in runner("CLUSTER", "INFO"))

    def is_saved():
        assert runner.pipeline([("CLUSTER", "SETSLOT", B, "STABLE"), ("SET", "b", 1, "PX", 100),
                                ("CLUSTER", "SETSLOT", B, "MIGRATING", THERE)]) == ["OK"] * 3
        runner.send("EVAL", ANNOUNCE + SPIN % 0.3 + "return redis.call('PERSIST', 'b')", 0, "it")
        seen = []
        while not has_reply(runner):
            seen.append(other(*look))
        saved = runner.read() == 1
        assert not saved or all(each == found for each in seen)
        return saved
    wait_until(is_saved)


def test_a_server_that_lets_keys_expire_under_a_script_is_caught(start_stumbling):
    seen = glimpses(start_without(start_stumbling, "script-time"), "redis.call('INCR', 'n') ")
    assert [1, 0] in itertools.islice(seen, 100)


@contextmanager
def streams(clients, commands):
    """Keeps each client's worker busy with these commands, with no gap."""
    flowing, finished = threading.Barrier(len(clients) + 1, timeout=30), threading.Event()
    request = b"".join(encode(*command) for command in commands)

    def flow(client):
        client.socket.sendall(request)
        flowing.wait()
        while not finished.is_set():
            client.socket.sendall(request)
            [client.read() for _ in commands]
        [client.read() for _ in commands]

    with ThreadPoolExecutor(len(clients)) as pool:
        flows = [pool.submit(flow, client) for client in clients]
        try:
            flowing.wait()
            yield
        finally:
            finished.set()
        for each in flows:
            each.result()


LISTS = [f"list:{number}" for number in range(8)]
SEARCH = "for _, key in ipairs(ARGV) do redis.call('LPOS', key, 'absent') end "
PRUNE = "for _, key in ipairs(ARGV) do redis.call('LREM', key, 0, 'absent') end "


@pytest.mark.parametrize("rivals", [
    [("LREM", key, 0, "absent") for key in LISTS * 8],
    [script(SEARCH, LISTS)] * 8, [script(PRUNE, LISTS)] * 8],
    ids=["writers", "reading scripts", "writing scripts"])
def test_no_script_starves(new_server, rivals):
    """The rivals stop only once the scripts have finished."""
    server = new_server(io_threads=WORKERS).start()
    client, *others = [server.connect() for _ in range(WORKERS)]
    client.pipeline(("RPUSH", key, *range(2000)) for key in LISTS)
    with streams(others, rivals):
        for number in range(10):
            assert client(*script(SEARCH + "return 1", LISTS)) == 1
            assert client(*script(PRUNE + "return redis.call('INCR', 'n')", LISTS)) == number + 1


def calls_of(client, *names):
    stats = client.info("commandstats")
    return [int(stats[f"cmdstat_{name}"].split(",")[0].split("=")[1]) for name in names]


@pytest.mark.parametrize("last_step", [
    "redis.call('INCR', 'n')", "redis.log(redis.LOG_WARNING, 'once')", "redis.call('DBSIZE')",
    "redis.pcall('LLEN', 'a')", "redis.pcall('GET', 'closed')", "pcall(redis.call, 'INCR', 'n')"])
def test_a_script_that_starts_again_leaves_no_trace(new_server, last_step):
    """It is compared with a server of one worker, where nothing starts again."""
    def traces(workers):
        server = new_server(io_threads=workers, slowlog_log_slower_than=0).start()
        client = server.connect()
        client.pipeline([("SET", "a", 1), ("SLOWLOG", "RESET"), ("CONFIG", "RESETSTAT"),
                         ("ACL", "SETUSER", "default", "resetkeys", "~[abn]")])
        reply = client("EVAL", f"redis.call('GET', 'a') redis.call('MGET', 'a', 'b') {last_step} "
                       "return redis.call('STRLEN', 'a')", 0)
        info = client.info("stats", "errorstats", "workers")
        assert info["script_restarts"] == (workers > 1)
        return (reply, client("GET", "n"), server.log().count("once"),
                {name: value for name, value in info.items() if name.startswith(
                    ("keyspace_", "errorstat_", "acl_", "total_commands", "total_error"))},
                {name: (figures.split(",")[0], figures.split(",")[3:])
                 for name, figures in client.info("commandstats").items()},
                [entry[3] for entry in client("SLOWLOG", "GET", -1)],
                [entry[1] for entry in client("ACL", "LOG")])

    assert traces(2) == traces(1)


def test_reading_scripts_are_counted_once_however_often_they_lose(start_stumbling):
    server = start_stumbling(io_threads=WORKERS)
    client, *others = [server.connect() for _ in range(WORKERS)]
    client("MSET", "a", 1, "b", 1, "c", 1)
    runs = 0
    with streams(others, [("MSET", "b", 1, "c", 1)] * 8):
        while client.info("workers")["script_restarts"] < 20:
            assert client(*script(READ_SCRIPT, STRINGS)) == [b"1"] * 3
            runs += 1
    assert calls_of(client, "eval", "get") == [runs, 3 * runs]
    assert client.info("stats")["keyspace_hits"] == 3 * runs


def test_a_script_that_writes_is_remembered(new_server):
    client = new_server(io_threads=2).start().connect()
    assert client.pipeline([("EVAL", "return redis.call('INCR', 'n')", 0)] * 100)[-1] == 100
    assert client.info("workers")["script_restarts"] == 1


@pytest.mark.parametrize("parallel", ["no", "yes"])
def test_scripts_close_the_gate_not_at_all(new_server, parallel):
    server = new_server(io_threads=WORKERS, parallel_scripts=parallel).start()
    clients = [server.connect() for _ in range(WORKERS)]
    clients[0]("FUNCTION", "LOAD", "#!lua name=a\nredis.register_function('f', function(keys) "
               "return redis.call('INCR', keys[1]) end)")
    clients[0]("CONFIG", "RESETSTAT")
    write = "redis.call('PUBLISH', 'news', 1) return redis.call('INCR', KEYS[1])"

    def work(client):
        for number in range(50):
            fresh = f"return {number} + {id(client)}"
            digest = client("SCRIPT", "LOAD", write)
            client.pipeline([
                ("EVAL", fresh, 0), ("SCRIPT", "EXISTS", digest), ("EVALSHA", digest, 1, "n"),
                ("EVAL_RO", "return redis.call('GET', KEYS[1])", 1, "n"), ("FCALL", "f", 1, "n"),
                ("MULTI",), ("EVAL", write, 1, "n"), ("EXEC",)])

    with ThreadPoolExecutor(WORKERS) as pool:
        list(pool.map(work, clients))
    assert clients[0]("GET", "n") == b"%d" % (WORKERS * 50 * 3)
    causes = {name for name in clients[0].info("workers") if name.startswith("gatestat_")}
    assert not causes & {f"gatestat_{name}" for name in (
        "eval", "evalsha", "eval_ro", "fcall", "exec", "script|load", "script|exists")}


def start_endless(server, client, name, *keys, first_step="redis.call('SET', KEYS[1], 1) "):
    client.send("EVAL", first_step + ANNOUNCE + "while true do end", len(keys), *keys, name)
    wait_until(lambda: f"reached {name}" in server.log())


def test_other_keys_are_served_while_a_script_writes(new_server):
    server = new_server(io_threads=2, busy_reply_threshold=0, hash_seed="apart").start()
    runner, other = server.connect(), server.connect()
    start_endless(server, runner, "the loop", "held")
    assert other.pipeline([("SET", "k", 1, "EX", 100), ("MGET", "k", "j"), ("PUBLISH", "news", 1),
                           ("EVAL", "return redis.call('GET', 'k')", 0)]) == [
                               "OK", [b"1", None], 0, b"1"]
    server.kill()


def test_workers_that_wait_for_a_busy_script_answer_busy(new_server):
    server = new_server(io_threads=8, busy_reply_threshold=300).start()
    runner, leaver, *others = [server.connect() for _ in range(8)]
    assert leaver("WATCH", "held") == "OK"
    runner("SET", "held", 1)
    start_endless(server, runner, "the loop", "held", first_step="")
    leaver.close()
    commands = [("GET", "held"), ("MSET", "k", 1, "held", 2), ("SCAN", 0), ("CONFIG", "GET", "x"),
                ("EVAL", "redis.call('SET', 'k', 1)", 0), ("EVAL_RO", "return 1", 1, "held")]
    for client, command in zip(others, commands):
        client.send(*command)
    for client in others:
        assert client.read().startswith("BUSY")
    assert others[0]("SCRIPT", "KILL") == "OK"
    assert "killed" in runner.read()
    assert others[0].pipeline([("MGET", "held", "k"), ("DBSIZE",)]) == [[b"1", None], 1]


def test_busy_scripts_on_several_workers_are_killed_in_turn(new_server):
    server = new_server(io_threads=WORKERS, busy_reply_threshold=20).start()
    killer, *runners = [server.connect() for _ in range(WORKERS)]
    for runner in runners:
        runner.send("EVAL", "while true do redis.call('GET', 'k') end", 0)
    wait_until(lambda: killer("SCRIPT", "KILL") and all(map(has_reply, runners)))
    endings = [runner.read() for runner in runners]
    assert all("killed" in each or each.startswith("BUSY") for each in endings)
    assert any("killed" in each for each in endings) and killer("PING") == "PONG"


def test_parallel_scripts_that_are_busy_at_once_all_finish(new_server):
    server = new_server(io_threads=WORKERS, parallel_scripts="yes", busy_reply_threshold=5).start()
    watcher, *runners = [server.connect() for _ in range(WORKERS)]
    keys = [f"key:{number}" for number in range(len(runners))]
    twice = "redis.call('INCR', KEYS[1]) " + SPIN % 0.1 + "return redis.call('INCR', KEYS[1])"
    finished = [0] * len(runners)
    for _ in range(3):
        for runner, key in zip(runners, keys):
            runner.send("EVAL", twice, 1, key)
        while not all(map(has_reply, runners)):
            for command in [("MGET", *keys)], [("MULTI",), ("DBSIZE",), ("MGET", *keys), ("EXEC",)]:
                seen = str(watcher.pipeline(command))
                assert not any(odd in seen for odd in ("'1'", "'3'", "'5'"))
        finished = [count + 2 * (not str(runner.read()).startswith("BUSY"))
                    for count, runner in zip(finished, runners)]
    assert [int(value or 0) for value in watcher("MGET", *keys)] == finished and any(finished)


def test_a_worker_that_seized_the_gate_in_vain_can_wait_for_the_other_script(new_server, tmp_path):
    """The first script is busy when the second asks for the whole server. The third follows that
    one in its window, which the pause is for, and needs the first one's key."""
    server = new_server(**as_node(tmp_path / "node", line(HERE, "myself,master", "0-16383"),
                                  io_threads=2, busy_reply_threshold=400)).start()
    pauser, first, second, _, third = [server.connect() for _ in range(5)]
    wait_until(lambda: b"state:ok" in pauser("CLUSTER", "INFO"))
    count = "redis.call('INCR', KEYS[1]) "
    first.send("EVAL", "#!lua\n" + count + ANNOUNCE + SPIN % 0.6 + "return " + count, 1, "a", "a")
    wait_until(lambda: "reached a" in server.log())
    pauser.send("EVAL", ANNOUNCE + SPIN % 0.1, 0, "the pause")
    wait_until(lambda: "reached the pause" in server.log() or has_reply(pauser))
    second.send("EVAL", "#!lua\n" + count + "return redis.call(ARGV[1])", 1, "b", "DBSIZE")
    third.send("EVAL", count + "return redis.call('GET', 'a')", 1, "c")
    assert first.read() == 2
    assert (seen := third.read()) == b"2" or seen.startswith("BUSY")


@pytest.mark.parametrize("parallel", ["no", "yes"])
def test_a_script_serves_a_chain_of_waiters_before_anybody_looks(start_stumbling, parallel):
    server = start_stumbling(io_threads=WORKERS, parallel_scripts=parallel)
    client, mover, taker, rival = [server.connect() for _ in range(WORKERS)]
    push = script("return redis.call('RPUSH', ARGV[2], ARGV[1])", ["first"], "job",
                  declares=parallel == "yes")
    with ThreadPoolExecutor(1) as pool:
        for _ in range(40):
            mover.send("BLMOVE", "first", "second", "LEFT", "LEFT", 0)
            taker.send("BLPOP", "other", "second", "another", 0)
            wait_until(lambda: client.info("clients")["blocked_clients"] == 2)
            looks = pool.submit(rival.pipeline, [("EXISTS", "first", "second"),
                                                 ("LPOP", "second"), ("DEL", "other")] * 30)
            assert client(*push) == 1
            assert (mover.read(), taker.read()) == (b"job", [b"second", b"job"])
            assert not any(looks.result())
    assert "gatestat_eval" not in client.info("workers")


def test_a_scripts_messages_arrive_together_and_reach_those_it_counted(start_stumbling):
    server = start_stumbling(io_threads=WORKERS)
    client, listener, rival, visitor = [server.connect() for _ in range(WORKERS)]
    listener("SUBSCRIBE", "news")
    text = ("redis.call('PUBLISH', 'news', 'first') local count = redis.call('PUBLISH', 'door', 1) "
            "redis.call('GET', 'k') redis.call('PUBLISH', 'news', 'second') return count")

    def visit():
        heard = 0
        for _ in range(100):
            visitor("SUBSCRIBE", "door")
            visitor.send("UNSUBSCRIBE")
            heard += sum(1 for _ in iter(lambda: visitor.read()[0], b"unsubscribe"))
        return heard

    transaction = [("MULTI",), ("INCR", "k"), ("PUBLISH", "news", "rival"), ("EXEC",)]
    with streams([rival], transaction), ThreadPoolExecutor(1) as pool:
        visits, counted = pool.submit(visit), 0
        while not visits.done():
            counted += client("EVAL", text, 0)
    assert visits.result() == counted and visitor("PING") == "PONG"
    client("PUBLISH", "news", "end")
    messages = b" ".join(iter(lambda: listener.read()[2], b"end"))
    assert messages.count(b"first second") == messages.count(b"first") > 0


def test_a_replica_gets_messages_of_scripts_and_others_in_the_primarys_order(start_stumbling):
    primary = start_stumbling(io_threads=WORKERS, repl_diskless_sync_delay=0)
    replica = start_stumbling(io_threads=1)
    client, rival = primary.connect(), primary.connect()
    replica.connect()("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: "state=online" in str(client.info("replication")))
    listeners = [primary.connect(), replica.connect()]
    for listener in listeners:
        listener("SUBSCRIBE", "news")
    with streams([rival], [("PUBLISH", "news", "rival")] * 8):
        for number in range(300):
            client("EVAL", "redis.call('PUBLISH', 'news', ARGV[1])", 0, number)
    client("PUBLISH", "news", "end")
    here, there = [list(iter(lambda: listener.read()[2], b"end")) for listener in listeners]
    assert here == there and len(here) > 300


def test_all_workers_share_one_cache(new_server):
    server = new_server(io_threads=WORKERS).start()
    clients = [server.connect() for _ in range(WORKERS)]
    digest = hashlib.sha1(b"return 'old'").hexdigest()
    assert clients[0]("EVAL", "return 'old'", 0) == b"old"
    assert [client("EVALSHA", digest.upper(), 0) for client in clients] == [b"old"] * WORKERS
    for number, client in enumerate(clients * 2):
        client.pipeline(("EVAL", f"return {number}, {each}", 0) for each in range(400))
    assert all(client("EVALSHA", digest, 0).startswith("NOSCRIPT") for client in clients)
    info = clients[0].info()
    assert (info["number_of_cached_scripts"], info["evicted_scripts"]) == (500, 2701)
    assert clients[1]("SCRIPT", "LOAD", "return 'old'") == digest.encode()
    assert [client("EVALSHA", digest, 0) for client in clients] == [b"old"] * WORKERS
    clients[2]("SCRIPT", "FLUSH")
    assert all(client("EVALSHA", digest, 0).startswith("NOSCRIPT") for client in clients)
    info = clients[0].info("memory")
    assert info["used_memory_vm_eval"] == info["used_memory_scripts_eval"] == 0


def test_the_memory_limit_is_for_all_workers_together(new_server):
    server = new_server(io_threads=WORKERS, script_memory_limit="16mb",
                        busy_reply_threshold=0).start()
    modest, *greedy = [server.connect() for _ in range(3)]
    hoard = "local t = {} for i = 1, 100 do t[i] = ('x'):rep(1e5) .. i end "
    assert greedy[0]("EVAL", hoard + "return #t", 0) == 100
    for client in greedy:
        client.send("EVAL", hoard + "while t do end", 0)
    wait_until(lambda: any(map(has_reply, greedy)))
    assert "not enough memory" in next(filter(has_reply, greedy)).read()
    assert modest("EVAL", "local t = {} for i = 1, 1e4 do t[i] = {} end return #t", 0) == 10000
    server.kill()
