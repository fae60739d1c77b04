"""Whatever starts Valkey or Redis starts Brisk: their files, arguments, logs and hosts."""
import errno
import json
import os
import platform
import re
import signal
import socket
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.support.resp import Error, encode
from tests.support.servers import BRISK, ROOT, SANITIZED, free_port, peer_program, skip, wait_until

CONFIGS = sorted((ROOT / "tests/fixtures/configs").glob("*.conf"))
PROGRAMS = [pytest.param(lambda: BRISK, id="brisk"),
            pytest.param(lambda: peer_program("valkey"), id="valkey")]


def in_namespace(kinds, script):
    """A launcher that prepares private namespaces, and then becomes the server."""
    if subprocess.run(["unshare", "-r" + kinds, "true"], capture_output=True).returncode:
        skip("namespaces are not available")
    return ["unshare", "-r" + kinds, "sh", "-c", script + ' && exec "$@"', "-"]


def with_arguments(*words, stdin=""):
    """A launcher that adds these words at the end."""
    return [sys.executable, "-c",
            f"import os, sys; r, w = os.pipe(); os.write(w, {stdin.encode()!r}); os.dup2(r, 0); "
            f"os.execv(sys.argv[1], sys.argv[1:] + {list(words)!r})"]


def shown_in_ps(server):
    return Path(f"/proc/{server.process.pid}/cmdline").read_text().replace("\0", " ").strip()


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_usual_file_means_what_it_does_to_valkey(new_server, path):
    lines = [line.split() for line in path.read_text().splitlines() if line and line[0] != "#"]
    config = next((words[2] for words in lines if words[:2] == ["rename-command", "CONFIG"]),
                  "CONFIG")
    names = {words[0] for words in lines} - {"dir", "dynamic-hz", "list-max-ziplist-entries",
                                             "list-max-ziplist-value"}

    def observe(program):
        client = new_server(program, config_file=path, save=None).start().connect(3)
        hello = client("HELLO")
        return [client(config, "GET", *names), client("ACL", "LIST"), hello[b"server"],
                hello[b"version"], client("FLUSHALL"), client("KEYS", "*")]

    assert observe(BRISK) == observe(peer_program("valkey"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_forms_of_arguments(new_server, program):
    launcher = with_arguments("--save", '""', "--requirepass", "--abc", "--hz 11",
                              "--client-output-buffer-limit", "'pubsub' 1 2 3", "-",
                              stdin="hz 12\ntimeout 5\nsave 1 2\n")
    client = new_server(program(), launcher=launcher, save=None).start().connect()
    assert client("AUTH", "--abc") == "OK"
    assert [client("CONFIG", "GET", name)[1] for name in ("save", "hz", "timeout")] == [
        b"", b"11", b"5"]
    assert client("CONFIG", "GET", "client-output-buffer-limit")[1].endswith(b"pubsub 1 2 3")


@pytest.mark.parametrize("program", PROGRAMS)
def test_ps_shows_the_title(new_server, program):
    server = new_server(program(), primaryauth="hunter2").start()
    assert shown_in_ps(server) == f"{program()} 127.0.0.1:{server.port}"
    client = server.connect()
    long = "x" * 200
    assert client("CONFIG", "SET", "proc-title-template", long + "{{{port} {config-file}") == "OK"
    assert shown_in_ps(server) == f"{long}{{{server.port} -"
    assert "unknown variables" in client("CONFIG", "SET", "proc-title-template", "{x}")


def test_ps_shows_no_secret_without_a_title(new_server):
    launcher = with_arguments("--masterauth hunter2", "--user", "u", "on", ">hunter2")
    server = new_server(launcher=launcher, set_proc_title="no", requirepass="hunter2").start()
    assert f"--port {server.port}" in shown_in_ps(server) and "hunter2" not in shown_in_ps(server)
    assert server.connect().pipeline([["AUTH", "hunter2"], ["AUTH", "u", "hunter2"]]) == ["OK"] * 2


@pytest.mark.parametrize("peer, start", [("redis", "Redis server v=7.2.4"),
                                         ("valkey", "Valkey server v=9.1.0")])
def test_the_version_through_a_link(tmp_path, peer, start):
    link = tmp_path / f"{peer}-server"
    link.symlink_to(BRISK)
    ours, theirs = (subprocess.check_output([program, "--version"], text=True)
                    for program in (link, peer_program(peer)))
    assert ours.startswith(start + " ") and re.sub(r"=\S+", "", ours) == re.sub(r"=\S+", "", theirs)


def test_a_ready_line_for_each_kind_of_listener(new_server):
    server = new_server(unixsocket="s", metrics_port=free_port()).start()
    server.stop()
    assert re.findall(r"\* Ready to accept connections (.*)", server.log()) == ["tcp", "unix"]


@pytest.mark.parametrize("content, kind", [
    ((ROOT / "tests/fixtures/dump-0.1.rdb").read_bytes(), "it is a dump"),
    (b"*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n", "it is an append-only file"),
    (b"file appendonly.aof.1.base.rdb seq 1 type b\n", "manifest, don't edit it"),
    (b"\x1f\x8b\x08\0", "not UTF-8 text"), (b"gopher-enabled yes", "no such setting\n")],
    ids=["dump", "aof", "manifest", "gzip", "far-from-any-name"])
def test_the_wrong_file_draws_no_harmful_advice(new_server, tmp_path, content, kind):
    (tmp_path / "file").write_bytes(content)
    log = new_server(config_file=tmp_path / "file").refuses_to_start()
    assert kind in log and "save it" not in log and "nearest" not in log


# The log.

@pytest.mark.parametrize("program", PROGRAMS)
def test_log_formats(new_server, program):
    server = new_server(program(), log_format="json", log_timestamp_format="iso8601")
    server.environment["TZ"] = "XXX+3:30"
    client = server.start().connect()
    pid = server.process.pid

    def logged(text, *settings):
        client.pipeline([["CONFIG", "SET", *settings],
                         ["EVAL", "redis.log(redis.LOG_WARNING, ARGV[1])", 0, text]])
        return server.log().splitlines()[-1]

    awkward = 'a "b" \\ \n\x01 é 😀'
    entry = json.loads(logged(awkward, "log-format", "json"))
    assert entry.pop("message").endswith(awkward)
    moment = datetime.fromisoformat(entry.pop("timestamp"))
    assert moment.utcoffset() == -timedelta(hours=3.5)
    assert abs(moment.timestamp() - time.time()) < 60
    assert entry == {"pid": pid, "role": "primary", "level": "warning"}
    assert re.fullmatch(
        rf'pid={pid} role=primary timestamp="\d{{13}}" level=warning message=".*hi"',
        logged("hi", "log-format", "logfmt", "log-timestamp-format", "milliseconds"))
    assert re.fullmatch(rf"{pid}:M \d\d \w{{3}} \d{{4}} \d\d:\d\d:\d\d\.\d{{3}} # .*hi",
                        logged("hi", "log-format", "legacy", "log-timestamp-format", "legacy"))


def test_any_bytes_make_a_line_of_json(new_server):
    server = new_server(log_format="json").start()
    for text in b"\xff\xc3(\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82", b"\x01" * 5000, "€" * 5000:
        server.connect()("EVAL", "redis.log(redis.LOG_WARNING, ARGV[1])", 0, text)
    lines = (server.folder / "server.log").read_bytes().splitlines()
    assert [json.loads(line.decode())["level"] for line in lines][-3:] == ["warning"] * 3


@pytest.mark.parametrize("program", PROGRAMS)
def test_syslog(new_server, tmp_path, program):
    """The server's /dev is a folder of the test's."""
    devices = tmp_path / "dev"
    devices.mkdir()
    (devices / "urandom").write_bytes(os.urandom(4096))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon:
        daemon.settimeout(20)
        daemon.bind(str(devices / "log"))
        server = new_server(program(), launcher=in_namespace("m", f"mount --bind {devices} /dev"),
                            syslog_enabled="yes", syslog_ident="cache", syslog_facility="local3")
        server.launch()
        while b"Ready" not in (message := daemon.recv(4096)):
            pass
    assert re.fullmatch(rf"<157>\w{{3}} [ \d]\d \d\d:\d\d:\d\d cache\[{server.process.pid}\]: "
                        "Ready to accept connections tcp", message.decode())
    assert "Ready to accept" in server.log()


# Settings.

@pytest.mark.parametrize("number, save, saved", [(signal.SIGINT, "", True),
                                                 (signal.SIGTERM, "3600 1", False)])
def test_what_a_signal_stands_for(new_server, number, save, saved):
    server = new_server(save=save, shutdown_on_sigint="now save", shutdown_on_sigterm="nosave")
    client = server.start().connect()
    assert "simultaneously" in client("CONFIG", "SET", "shutdown-on-sigint", "save nosave")
    assert client("CONFIG", "GET", "shutdown-on-sigint")[1] == b"save now"
    server.process.send_signal(number)
    server.ends_with(0)
    assert (server.folder / "dump.rdb").exists() == saved


@pytest.mark.parametrize("program", PROGRAMS)
def test_posing_as_redis(new_server, program):
    server = new_server(program(), extended_redis_compatibility="yes", busy_reply_threshold=1)
    client = server.start().connect(3)
    assert [client("HELLO")[field] for field in (b"server", b"version")] == [b"redis", b"7.2.4"]
    assert re.findall(rb"\w+_mode:standalone", client("INFO")) == [b"redis_mode:standalone"]
    assert client("LOLWUT").endswith(b"Redis ver. 7.2.4\n")
    server.connect().send("EVAL", "while true do end", 0)
    wait_until(lambda: client("PING").startswith("BUSY Redis is busy running a script."))
    assert client("SCRIPT", "KILL") == "OK"


@pytest.mark.parametrize("setting, name", [("no", "Valkey"), ("yes", "Redis")])
def test_the_words_of_the_loading_error(new_server, setting, name):
    server = new_server(appendonly="yes", extended_redis_compatibility=setting)
    (server.folder / "appendonly.aof").write_bytes(
        encode("EVAL", "for i = 1, 1e6 do end --" + "x" * 4000, 0) * 2000)
    server.launch()
    wait_until(lambda: "Loading" in server.log())
    assert server.connect()("GET", "a") == f"LOADING {name} is loading the dataset in memory"
    server.kill()


def test_the_insecure_lua_api(new_server):
    scripts = ["local f = function() return x end setfenv(f, {x = 7}) return {f(), getfenv(f).x}",
               "local function f() setfenv(1, {x = 8}) return x end return f()",
               "return {getfenv() == _G, getfenv(0) == _G, getfenv(table.foreach) == _G, "
               "getfenv(pairs) == _G}",
               "return {(pcall(setfenv, table.foreach, {})), (pcall(getfenv, 99)), 1}"]
    for program in BRISK, peer_program("valkey"):
        client = new_server(program, lua_enable_insecure_api="yes").start().connect()
        assert [client("EVAL", script, 0) for script in scripts] == [
            [7, 7], 8, [1, 1, 1, 1], [None, None, 1]]


def test_one_hash_seed_gives_one_order(new_server):
    def order(seed):
        client = new_server(hash_seed=seed).start().connect()
        client.pipeline([["SET", number, 1] for number in range(100)])
        return client("SCAN", 0, "COUNT", 30)

    assert order("a") == order("a") != order("b")


def test_sort_follows_the_locale_unless_it_stores(new_server, tmp_path):
    if subprocess.run(["localedef", "-i", "en_US", "-f", "ISO-8859-1", tmp_path / "en_US"],
                      capture_output=True).returncode:
        skip("the sources of locales are not installed")
    server = new_server()
    server.environment["LOCPATH"] = str(tmp_path)
    client = server.start().connect()
    client("RPUSH", "l", "b", "C", "a")
    assert client("SORT", "l", "ALPHA") == [b"C", b"a", b"b"]
    assert client("CONFIG", "SET", "locale-collate", "en_US") == "OK"
    assert "Invalid locale name" in client("CONFIG", "SET", "locale-collate", "nowhere")
    assert client("SORT", "l", "ALPHA") == [b"a", b"b", b"C"]
    client("SORT", "l", "ALPHA", "STORE", "m")
    assert client("LRANGE", "m", 0, -1) == [b"C", b"a", b"b"]
    server.kill()  # glibc leaks its copy of LOCPATH, which a clean exit under ASan would report


@pytest.mark.parametrize("save, kept", [("", False), ("3600 1", True)])
def test_a_replica_that_persists_nothing_deletes_its_snapshot(new_server, save, kept):
    primary = new_server(repl_diskless_sync_delay=0).start()
    primary.connect()("SET", "a", 1)
    replica = new_server(replicaof=f"127.0.0.1 {primary.port}", rdb_del_sync_files="yes", save=save)
    client = replica.start().connect()
    wait_until(lambda: client("GET", "a") == b"1")
    files = ["dump.rdb"] * kept + ["server.log"]
    wait_until(lambda: sorted(os.listdir(replica.folder)) == files)


def test_a_replica_connects_from_the_source_address(new_server):
    with socket.create_server(("127.0.0.1", 0)) as primary:
        primary.settimeout(20)
        new_server(bind_source_addr="127.0.0.9",
                   replicaof=f"127.0.0.1 {primary.getsockname()[1]}").start()
        link, (host, _) = primary.accept()
        link.close()
    assert host == "127.0.0.9"


def test_listeners_are_marked(new_server):
    server = new_server(launcher=in_namespace("n", "ip link set lo up"), socket_mark_id=42).start()
    listing = subprocess.check_output(["nsenter", "-t", str(server.process.pid), "-U", "-n",
                                       "--preserve-credentials", "ss", "-lte"], text=True)
    assert "fwmark:0x2a" in listing


@pytest.mark.parametrize("peer", ["valkey", "redis"])
def test_a_rule_may_name_anything_that_a_peer_has(new_server, start_peer, peer):
    ours, theirs = new_server().start().connect(), start_peer(peer).connect()
    names = theirs("COMMAND", "LIST") + [b"@" + name for name in theirs("ACL", "CAT")]
    rules = [sign + name for name in names for sign in (b"+", b"-")]
    replies = ours.pipeline([["ACL", "SETUSER", "u", rule] for rule in rules])
    assert [rule for rule, reply in zip(rules, replies) if reply != "OK"] == []
    assert isinstance(ours("ACL", "SETUSER", "u", "-script|debugg"), Error)


def test_cluster_commands_outside_cluster_mode(new_server, valkey):
    theirs = valkey.connect()
    rows = theirs("COMMAND", "INFO", "cluster", "asking", "clusterscan")
    calls = [name.split(b"|") + [0] * (abs(arity) - 1 - name.count(b"|"))
             for name, arity, *_ in rows + rows[0][9]]
    calls += [["CLUSTER"], ["CLUSTER", "NODES", "x"]]
    calls += [["CLUSTER", "KEYSLOT", key]
              for key in ("", "a", "{a}b", "{}a{b}", "a{b", "}{{a}}", b"\xff\0" * 40)]
    assert new_server().start().connect().pipeline(calls) == theirs.pipeline(calls)


# Hosts.

@pytest.mark.parametrize("groups, quotas, workers", [
    ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}, 1),
    ("4:cpuacct,cpu:/docker/1\n0::/",
     {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ("5:cpuset:/a\n4:cpu:/", {"cpu/a/cpu.cfs_quota_us": "1", "cpu/a/cpu.cfs_period_us": "9",
                              "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9"}, 8)])
def test_workers_follow_the_quota(new_server, tmp_path, groups, quotas, workers):
    for name, content in {**quotas, "own": groups}.items():
        (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "groups" / name).write_text(content + "\n")
    script = (f"mount --bind {tmp_path}/groups /sys/fs/cgroup && "
              f"mount --bind {tmp_path}/groups/own /proc/$$/cgroup")
    client = new_server(launcher=in_namespace("m", script)).start().connect()
    assert int(client("CONFIG", "GET", "io-threads")[1]) == min(workers,
                                                                len(os.sched_getaffinity(0)))


def without_ipv6():
    """A launcher under which socket() fails for AF_INET6, as on a kernel that lacks it."""
    call = {"x86_64": 41, "aarch64": 198}[platform.machine()]
    load, jump_if_equal, give, error, allow = 0x20, 0x15, 0x06, 0x50000, 0x7fff0000
    program = [(load, 0, 0, 0), (jump_if_equal, 0, 3, call), (load, 0, 0, 16),
               (jump_if_equal, 0, 1, int(socket.AF_INET6)),
               (give, 0, 0, error | errno.EAFNOSUPPORT), (give, 0, 0, allow)]
    return [sys.executable, "-c", f"""
import ctypes, os, struct, sys
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in {program}))
no_new_privileges, seccomp, prctl = 38, 22, ctypes.CDLL(None).prctl
assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
assert prctl(seccomp, 2, struct.pack("HP", {len(program)}, ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])"""]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_kernel_without_ipv6_is_no_obstacle(new_server, program):
    server = new_server(program(), launcher=without_ipv6(), bind="::1 127.0.0.1").start()
    assert server.connect()("PING") == "PONG"


def test_an_address_that_the_host_lacks_stops_the_start(new_server):
    server = new_server(launcher=in_namespace("n", "true"), bind="::1")
    assert "-::1 would make it optional" in server.refuses_to_start()


def test_a_daemon_keeps_the_allocators_thread(new_server):
    def has_thread(pid):
        return "jemalloc_bg_thd\n" in map(Path.read_text, Path(f"/proc/{pid}/task").glob("*/comm"))

    daemon = new_server(daemonize="yes", pidfile="pid").launch()
    pid_file = daemon.folder / "pid"
    pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))
    try:
        wait_until(lambda: has_thread(pid) != SANITIZED)  # those builds have no jemalloc
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pid_file.exists())
