"""Config files: reading them, CONFIG REWRITE, and how the process meets an init system."""
import os
import signal
import socket

import pytest

from tests.support.servers import wait_until


@pytest.fixture
def path(tmp_path):
    return tmp_path / "brisk.conf"


@pytest.fixture
def configured(new_server, path):
    """Makes a server with this file. Only its address comes from the command line."""
    def make(text, **settings):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return new_server(config_file=path,
                          **{"save": None, "enable_debug_command": None, **settings})
    return make


def settings_of(client, *patterns):
    pairs = client("CONFIG", "GET", *patterns)
    return dict(zip((name.decode() for name in pairs[::2]), pairs[1::2]))


def restart(server):
    server.stop()
    return server.start().connect()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_units_quotes_aliases_and_includes(configured, tmp_path, newline):
    (tmp_path / "b.part").write_text("timeout 2\nsave 30 40\n")
    (tmp_path / "a.part").write_text("timeout 1\nhz 20")
    lines = ["\ufeff# It's a comment", "", "  PROTO-MAX-BULK-LEN\t2MB  ", "save 10 20",
             r'availability-zone "a \"b\"\x21"', "hash-max-ziplist-entries '7'", "hz 5",
             f"include {tmp_path}/*.part", f"include {tmp_path}/*.none", "user u on >pw +get"]
    client = configured(newline.join(lines)).start().connect()
    expected = {"proto-max-bulk-len": b"2097152", "save": b"10 20 30 40", "timeout": b"2",
                "hz": b"20", "availability-zone": b'a "b"!', "hash-max-listpack-entries": b"7"}
    assert settings_of(client, *expected) == expected
    assert client("AUTH", "u", "pw") == "OK"


@pytest.mark.parametrize("text, complaint", [
    ("\n# x\nmaxclinets 5", "brisk.conf, line 3: 'maxclinets': there is no such setting; "
                            "the nearest name is 'maxclients'"),
    ("timeout soon", "line 1: 'timeout': argument couldn't be parsed into an integer"),
    ("timeout 5 # seconds", "a comment needs its own line"),
    ("requirepass hunter2 x", "it takes exactly one value"),
    ('requirepass "hunter2', "line 1: a quote is left open"),
    ("timeout 5".encode("utf-16"), "save it as UTF-8"),
    ("requirepass=hunter2", "'requirepass': a space must follow the name"),
    ("requirepass\u00a0hunter2", "the line has a no-break space"),
    ("rdma-port 1", "can't serve over RDMA"),
    ("loadmodule x.so", "can't load modules"),
    ("rename-command CONFIG", "line 1: 'rename-command': it takes a command, then a new name"),
    ("\nrename-command CONFIGG hunter2", "line 2: 'rename-command': No such command"),
    ("rename-command GET hunter2\nrename-command SET HUNTER2", "name already exists"),
    ("include missing.conf", "line 1: can't read missing.conf: No such file"),
    ("include ../brisk.conf", "in a circle"),
    ("user u on\nuser u off", "line 2: Duplicate user 'u'"),
    ("user u on hunter2", "line 1: Syntax error, at rule 2"),
    ("user u on\naclfile users.acl", "either aclfile or 'user' lines")])
def test_a_bad_file_stops_the_start(configured, text, complaint):
    server = configured(text)
    server.refuses_to_start()
    assert complaint in server.log() and "hunter2" not in server.log()


@pytest.mark.parametrize("peer", ["valkey", "redis"])
def test_every_setting_of_a_peer_is_accepted(configured, start_peer, peer):
    theirs = settings_of(start_peer(peer).connect(), "*")
    text = "".join(f'{name} "{value.decode()}"\n' for name, value in theirs.items()
                   if name != "dir" and (value or name not in ("replicaof", "slaveof")))
    server = configured(text).start()
    assert settings_of(server.connect(), "*").keys() >= theirs.keys()
    assert server.log().count(" activerehashing") == 1


def test_config_set_names_an_idle_setting_once_and_refuses_a_broken_promise(server, client):
    for value in "no", "yes":
        assert client("CONFIG", "SET", "activerehashing", value) == "OK"
    assert server.log().count("without effect in Brisk: activerehashing") == 1
    assert "over RDMA" in client("CONFIG", "SET", "hz", 20, "rdma-port", 1)
    assert settings_of(client, "hz", "rdma-port") == {"hz": b"10", "rdma-port": b"0"}


def test_a_failed_config_set_leaves_passwords_alone(server, client):
    client("ACL", "SETUSER", "default", ">pw")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        reply = client("CONFIG", "SET", "requirepass", "new", "port", taken.getsockname()[1])
    assert reply.startswith("ERR CONFIG SET failed")
    stranger = server.connect()
    assert stranger("PING").startswith("NOAUTH") and stranger("AUTH", "pw") == "OK"


def test_rewrite_changes_only_what_has_changed(configured, path):
    server = configured("# Top\ntimeout 100\n\n  # Size\nproto-max-bulk-len 2mb\ntimeout 200\n"
                        "io-threads 0\navailability-zone a\nuser old on\n# End").start()
    path.chmod(0o640)
    client = server.connect()
    client("CONFIG", "SET", "timeout", 300, "hz", 20, "availability-zone", "", "save", "")
    client.pipeline([["ACL", "DELUSER", "old"], ["ACL", "SETUSER", "new", "~it's"]])
    for _ in range(2):
        assert client("CONFIG", "REWRITE") == "OK"
        assert path.read_text().splitlines() == [
            "# Top", "timeout 300", "", "  # Size", "proto-max-bulk-len 2mb", "io-threads 0",
            "user new off sanitize-payload \"~it's\" resetchannels alldbs -@all", "# End",
            "# Generated by CONFIG REWRITE", "bind 127.0.0.1", "hz 20", f"port {server.port}",
            'save ""']
    assert path.stat().st_mode & 0o777 == 0o640
    assert list(path.parent.glob("brisk.conf*")) == [path]


def test_a_restart_after_rewrite_gives_the_same_server(configured):
    awkward = b"a\"b' \\ #\xff\nport 1\r"
    server = configured("").start()
    client = server.connect()
    assert client("CONFIG", "SET", "availability-zone", awkward, "requirepass", awkward,
                  "client-output-buffer-limit", "pubsub 1mb 2 3", "save", "100 200") == "OK"
    assert client("ACL", "SETUSER", "\"u'", "on", ">pw", b"~\xff\\", "(+get &\" db=1)") == "OK"
    for rules in [], ["-flushall", ">second"]:
        client("ACL", "SETUSER", "default", *rules)
        before = settings_of(client, "*"), client("ACL", "LIST")
        assert client("CONFIG", "REWRITE") == "OK"
        client = restart(server)
        assert client("AUTH", awkward) == "OK"
        assert (settings_of(client, "*"), client("ACL", "LIST")) == before


def test_rewrite_overrides_an_include_only_where_it_must(configured, path, tmp_path):
    (tmp_path / "part").write_text("timeout 100\nhz 20\nsave 100 200\nuser u on\n")
    server = configured(f"timeout 50\ninclude {tmp_path}/part\n").start()
    client = server.connect()
    client.pipeline([["CONFIG", "SET", "timeout", 0, "save", "300 400"], ["CONFIG", "REWRITE"],
                     ["ACL", "SETUSER", "u", "off"], ["CONFIG", "REWRITE"]])
    assert "hz" not in path.read_text().replace(str(tmp_path), "")
    client = restart(server)
    assert settings_of(client, "timeout", "hz", "save") == {
        "timeout": b"0", "hz": b"20", "save": b"300 400"}
    assert client("ACL", "GETUSER", "u")[1][0] == b"off"


def test_rewrite_says_why_it_cannot(configured, new_server, path):
    assert "without a config file" in new_server().start().connect()("CONFIG", "REWRITE")
    client = configured("").start().connect()
    path.unlink()
    assert client("CONFIG", "REWRITE") == "ERR Rewriting config file: No such file or directory"


def test_systemd_hears_of_the_start_and_the_stop(configured, tmp_path):
    server = configured("supervised systemd\ndaemonize yes\npidfile brisk.pid")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.settimeout(20)
        systemd.bind(f"\0brisk-test-{server.port}")
        server.environment["NOTIFY_SOCKET"] = f"@brisk-test-{server.port}"
        server.start()
        assert b"READY=1\n" in systemd.recv(100)
        assert (server.folder / "brisk.pid").read_text() == f"{server.process.pid}\n"
        server.stop()
        assert systemd.recv(100) == b"STOPPING=1\n"
    assert not (server.folder / "brisk.pid").exists()


def test_a_daemon_starts_in_the_background_or_says_that_it_failed(configured, tmp_path):
    pid_file = tmp_path / "brisk.pid"
    server = configured(f"daemonize yes\npidfile {pid_file}\nlogfile own.log").launch()
    pid = int(wait_until(lambda: pid_file.exists() and pid_file.read_text()))
    try:
        assert server.process.wait(20) == 0
        assert os.getsid(pid) == pid != server.process.pid
        assert server.connect()("PING") == "PONG"
        assert "Address already in use" in server.refuses_to_start() + (
            server.folder / "own.log").read_text()
        assert pid_file.read_text() == f"{pid}\n"
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not pid_file.exists())
