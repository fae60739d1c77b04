"""Starting, listening, configuring and stopping, and the stock tools."""
import socket
import subprocess

import pytest
import redis

from tests.support.resp import Client, Error
from tests.support.servers import BRISK, free_port, peer_program, skip


def run(*arguments):
    return subprocess.run([BRISK, *arguments], capture_output=True, text=True, timeout=30)


def test_help_and_version():
    assert "--io-threads" in run("--help").stdout
    assert run("--version").stdout.startswith("Brisk server v=")


@pytest.mark.parametrize("arguments, cause", [
    (["--port", "many"], "integer"), (["--io-backend", "kqueue"], "auto, io_uring, epoll"),
    (["--dir", "/no/such/folder"], "No such file"), (["/no/such.conf"], "/no/such.conf"),
    (["--no-such-setting", "1"], "no-such-setting")])
def test_a_bad_start_names_the_cause(arguments, cause):
    result = run(*arguments)
    assert result.returncode == 1 and cause in result.stderr


def test_a_taken_port_stops_the_start(server, new_server):
    second = new_server(port=server.port)
    assert "Address already in use" in second.refuses_to_start()


def test_a_file_as_people_save_it_and_options_over_it(new_server, tmp_path):
    file = tmp_path / "brisk.conf"
    file.write_bytes(
        b'\xef\xbb\xbfTimeout 7\r\n\r\n  # a "note\r\nhz "20"\r\nproto-max-bulk-len 2MB')
    client = new_server(config_file=file, hz=30).start().connect(3)
    assert client("CONFIG", "GET", "timeout", "hz", "proto-max-*") == {
        b"timeout": b"7", b"hz": b"30", b"proto-max-bulk-len": b"2097152"}


def test_config_set_is_all_or_nothing(server, client):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for bad in (["hz", "x"], ["databases", 3], ["port", taken.getsockname()[1]]):
            assert isinstance(client("CONFIG", "SET", "timeout", 9, *bad), Error)
    assert server.connect()("CONFIG", "GET", "timeout") == [b"timeout", b"0"]
    port = free_port()
    assert client("CONFIG", "SET", "port", port) == "OK"
    assert Client(("127.0.0.1", port))("PING") == "PONG"


def test_unix_socket(start_brisk, tmp_path):
    path = tmp_path / "s"
    server = start_brisk(unixsocket=path, unixsocketperm=600)
    assert path.stat().st_mode & 0o777 == 0o600
    assert b" flags=U " in Client(str(path))("CLIENT", "INFO")
    server.stop()
    assert not path.exists()


def test_ipv6(start_brisk):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        skip("this machine has no IPv6 loopback")
    server = start_brisk(bind="127.0.0.1 ::1")
    assert b" addr=[::1]:" in Client(("::1", server.port))("CLIENT", "INFO")


def test_protected_mode_turns_strangers_away(new_server):
    """In a network namespace of its own, where the loopback device has a second address."""
    if subprocess.run(["unshare", "-rn", "ip", "link"], capture_output=True).returncode:
        skip("network namespaces are not available")
    prepare = 'ip link set lo up && ip addr add 192.0.2.1/32 dev lo && exec "$@"'
    server = new_server(bind=None, launcher=["unshare", "-rn", "sh", "-c", prepare, "-"]).start()

    def ask(host, *command):
        return subprocess.run(
            ["nsenter", "-t", str(server.process.pid), "-U", "-n", "--preserve-credentials",
             peer_program("valkey", "cli"), "-h", host, "-p", str(server.port), *command],
            capture_output=True, text=True, timeout=30).stdout

    assert ask("192.0.2.1", "PING").startswith("DENIED")
    assert ask("127.0.0.1", "CONFIG", "SET", "protected-mode", "no") == "OK\n"
    assert ask("192.0.2.1", "PING") == "PONG\n"


def test_shutdown(server, client):
    assert client("SHUTDOWN", "SAVE", "NOSAVE") == "ERR syntax error"
    client.send("SHUTDOWN", "NOSAVE")
    assert client.is_closed() and server.process.wait(30) == 0


def test_valkey_cli_and_valkey_benchmark(server, client):
    def tool(name, *arguments, **more):
        return subprocess.run([peer_program("valkey", name), "-p", str(server.port), *arguments],
                              capture_output=True, text=True, timeout=60, check=True, **more)

    assert tool("cli", input="SET a 1\nINCR a\n").stdout == "OK\n2\n"
    assert "errors: 0, replies: 500" in tool("cli", "--pipe", input="INCR b\r\n" * 500).stdout
    assert "key value [NX|XX|IFEQ expected|" in tool("cli", input="help set\n").stdout
    result = tool("benchmark", "-q", "-n", "2000", "-P", "10", "-t", "set,get,incr,mset")
    assert result.stdout.count("requests per second") == 4 and not result.stderr
    assert int(client("GET", "counter:__rand_int__")) >= 2000


def test_redis_py(server):
    python = redis.Redis(port=server.port, db=3, client_name="app")
    assert python.pipeline().set("a", 1, ex=100).incr("a").ttl("a").execute()[:2] == [True, 2]
    info = python.info()
    assert (info["redis_version"], info["redis_mode"], info["server_name"]) == (
        "7.2.4", "standalone", "brisk")
    assert info["db3"]["expires"] == 1
    assert [each["name"] for each in python.client_list()] == ["app"]
    assert list(python.scan_iter()) == [b"a"]
    assert python.command()["get"]["arity"] == 2
