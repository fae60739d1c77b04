"""--preflight, and the procedure of docs/migrating.md."""
import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.certificates import Certificates
from tests.support.resp import Client, Error
from tests.support.servers import (BRISK, ROOT, SANITIZER_REPORTS, free_port, peer_program,
                                   wait_until)

CLEAR, REFUSED, FAILED, INCOMPLETE = range(4)
both_peers = pytest.mark.parametrize("peer", ["valkey", "redis"])


def preflight(port, host="127.0.0.1", **variables):
    environment = {f"PREFLIGHT_{name.upper()}": str(value) for name, value in variables.items()}
    result = subprocess.run([BRISK, "--preflight", host, str(port)], timeout=60, text=True,
                            env={**os.environ, **environment}, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    assert not any(report in result.stdout for report in SANITIZER_REPORTS), result.stdout
    return result.returncode, result.stdout


def subjects(output, verdict):
    return set(re.findall(f"^{verdict}: ([^:]+):", output, re.MULTILINE))


@both_peers
def test_a_stock_server_is_clear_and_is_only_read(start_peer, peer):
    server = start_peer(peer)
    client = server.connect()
    client.pipeline([["CONFIG", "RESETSTAT"], ["SET", "a", 1], ["CLUSTER", "INFO"]])
    status, output = preflight(server.port)
    assert status == CLEAR and "users: 1, commands in use: 2." in output, output
    used = set(client.info("commandstats"))
    assert used == {f"cmdstat_{name}" for name in (
        "config|resetstat", "set", "cluster|info", "info", "config|get", "acl|list")}


@both_peers
def test_what_brisk_lacks_is_listed(start_peer, peer):
    server = start_peer(peer, cluster_enabled="yes", cluster_port=free_port(), requirepass="s3cret",
                        activerehashing="no")
    client = server.connect()
    assert client("AUTH", "s3cret") == client("SCRIPT", "DEBUG", "NO") == "OK"
    assert client("ACL", "SETUSER", "fine", "on", ">x", "%R~a*", "+get", "(+set ~b*)") == "OK"
    expected = {"command script|debug"}
    if peer == "redis":
        assert client("CONFIG", "SET", "masterauth", "a\0b") == "OK"
        expected.add("setting masterauth")
    status, output = preflight(server.port, password="s3cret")
    assert status == REFUSED and subjects(output, "refused") == expected, output
    assert "setting activerehashing" in subjects(output, "note")
    assert "s3cret" not in output


@both_peers
def test_what_a_server_keeps_back_is_not_called_clear(start_peer, tmp_path, peer):
    file = tmp_path / "peer.conf"
    file.write_text("rename-command CONFIG hidden\nrequirepass first\n"
                    "user narrow on >second +info\nuser none on >third\n")
    port = start_peer(peer, config_file=file).port
    for variables, expected, unchecked in [
        ({}, FAILED, set()),
        ({"password": "wrong"}, FAILED, set()),
        ({"password": "first"}, INCOMPLETE, {"settings"}),
        ({"password": "first", "config_command": "hidden"}, CLEAR, set()),
        ({"user": "narrow", "password": "second", "config_command": "hidden"}, INCOMPLETE,
         {"settings", "users"}),
        ({"user": "none", "password": "third"}, INCOMPLETE,
         {"settings", "users", "commands and modules"}),
    ]:
        status, output = preflight(port, **variables)
        assert (status, subjects(output, "unchecked")) == (expected, unchecked), output


def test_preflight_over_tls(start_peer, tmp_path):
    files = Certificates(tmp_path).settings()
    port = free_port()
    start_peer("valkey", tls_port=port, **files)
    identity = {"tls_cert": files["tls_cert_file"], "tls_key": files["tls_key_file"]}
    assert preflight(port, tls_ca=files["tls_ca_cert_file"], **identity)[0] == CLEAR
    assert preflight(port, tls_ca=files["tls_ca_cert_file"])[0] == FAILED
    assert preflight(port)[0] == FAILED
    status, output = preflight(port, **identity)
    assert status == FAILED and "certificate verify failed" in output


def test_the_systems_authorities_vouch_only_for_a_name(start_peer, tmp_path, monkeypatch):
    certificates, port = Certificates(tmp_path), free_port()
    certificates.issue("localhost")
    start_peer("valkey", tls_port=port, tls_auth_clients="no", **certificates.settings("localhost"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.crt"))
    assert preflight(port, "localhost", tls="yes")[0] == CLEAR
    assert preflight(port, "127.0.0.1", tls="yes")[0] == FAILED


def bulk(text):
    return b"$%d\r\n%s\r\n" % (len(text), text)


@pytest.mark.parametrize("replies, expected, words", [
    ([b"HTTP/1.1 400 Bad Request\r\n"], FAILED, ["not that of a Redis"]),
    ([b"$100\r\nshort"], FAILED, ["closed by the peer"]),
    ([bulk(b"module:name=search,ver=1\r\nmodule:name=lua,ver=1\r\n"),
      b"*2\r\n" + bulk(b"search-\x1b[2J") + bulk(b"1"),
      b"*1\r\n" + bulk(b"user app on +@all -nonesuch")], REFUSED,
     ["module search:", "setting search-\\x1b[2J:", "user app: -nonesuch:", "Refused: 3,"]),
])
def test_modules_and_strange_replies(replies, expected, words):
    with socket.create_server(("127.0.0.1", free_port())) as listener, ThreadPoolExecutor() as pool:
        result = pool.submit(preflight, listener.getsockname()[1])
        listener.settimeout(30)
        with contextlib.closing(Client(listener.accept()[0])) as asker:
            for reply in replies:
                asker.read()
                asker.socket.sendall(reply)
        status, output = result.result()
    assert status == expected and all(word in output for word in words), output


def test_no_server_and_no_port():
    assert preflight(free_port()) == (FAILED, "brisk-server: can't connect: Connection refused\n")
    assert preflight("http")[0] == preflight(65536)[0] == FAILED


def commands_under(heading):
    page = (ROOT / "docs/migrating.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))


def count_until_refused(port):
    """Returns the last count that was acknowledged."""
    with contextlib.closing(Client(("127.0.0.1", port))) as client:
        client("AUTH", "app", "its own")
        for count in itertools.count():
            reply = client("INCR", "app:count")
            if isinstance(reply, Error):
                assert reply.startswith(("READONLY", "UNBLOCKED")), reply
                return count


def stop_daemon(pid_file):
    if pid_file.exists():
        pid = int(pid_file.read_text())
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not pid_file.exists())


@both_peers
def test_the_documented_procedure_loses_nothing(start_peer, tmp_path, request, peer):
    file, folder, programs = tmp_path / "old.conf", tmp_path / "new", tmp_path / "bin"
    file.write_text("requirepass 'a secret'\nrepl-diskless-sync-delay 0\n")
    folder.mkdir()
    programs.mkdir()
    (programs / "brisk-server").symlink_to(BRISK)
    (programs / "redis-cli").symlink_to(peer_program(peer, "cli"))
    server, port = start_peer(peer, config_file=file), free_port()
    old = server.connect()
    old.pipeline([["AUTH", "a secret"], ["CONFIG", "SET", "maxmemory", 123456789],
                  ["ACL", "SETUSER", "app", "on", ">its own", "~app:*", "+incr"]])
    request.addfinalizer(lambda: stop_daemon(folder / "brisk.pid"))

    def run(script):
        result = subprocess.run(
            ["sh", "-ec", script], capture_output=True, text=True, timeout=60,
            env={**os.environ, "PATH": f"{programs}:{os.environ['PATH']}",
                 "OLD_HOST": "127.0.0.1", "OLD_PORT": str(server.port), "OLD_CONF": str(file),
                 "NEW_HOST": "127.0.0.1", "NEW_PORT": str(port), "NEW_DIR": str(folder),
                 "REDISCLI_AUTH": "a secret"})
        assert result.returncode == 0, result.stdout + result.stderr

    def move(script, source):
        pool = ThreadPoolExecutor()
        writer = pool.submit(count_until_refused, source)
        pool.shutdown(wait=False)
        run(script)
        return writer.result(30)

    procedure = commands_under("The procedure")
    count = move(procedure, server.port)
    with contextlib.closing(Client(("127.0.0.1", port))) as new:
        assert new("AUTH", "a secret") == "OK" and new.info("server")["server_name"] == "brisk"
        assert int(new("GET", "app:count")) == count > 0
        assert new("CONFIG", "GET", "maxmemory")[1] == b"123456789"
    assert "replicaof" in file.read_text()
    assert "replicaof" not in (folder / "brisk.conf").read_text()
    functions = "".join(re.findall(r"^\w+\(\) .*\n", procedure, re.MULTILINE))
    count += move(functions + commands_under("Going back"), port)
    assert old("INCR", "app:count") == count + 1
