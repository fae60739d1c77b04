"""Requests in every form and size, well-formed and not."""
import random
import socket
import threading
import time

import pytest
from hypothesis import HealthCheck, given, settings, strategies

from tests.support.resp import Error, encode
from tests.support.servers import SANITIZED, wait_until

MALFORMED = [
    b"*1\r\n$4\r\nPINGxx", b"*1\rx$4\r\nPING\r\n", b"*1\r\n$4\rxPING\r\n", b"*x\r\n", b"*01\r\n",
    b"*1\r\n+a\r\n", b"*1\r\n$-1\r\n", b"*1\r\n$04\r\nPING\r\n", b"*2147483648\r\n",
    b"*1\r\n$536870913\r\n", b"*1\r\n$1x\r\n", b"*1\r\n$:\r\n0123456789\r\n", b'echo "a\r\n',
    b"*1\r\n\n\r\n", b"a" * 65600, b"*" + b"1" * 65600, b"*1\r\n$" + b"1" * 65600,
]


def test_a_malformed_request_gets_valkeys_error_and_closes_that_connection(server, client, valkey):
    for request in MALFORMED:
        errors = []
        for each in (server, valkey):
            victim = each.connect()
            victim.socket.sendall(encode("ECHO", "before") + request)
            assert victim.read() == b"before"
            errors.append(victim.read())
            assert victim.is_closed()
        assert isinstance(errors[0], Error) and errors[0] == errors[1], request[:30]
    assert client("PING") == "PONG"


def test_inline_commands(client):
    client.socket.sendall(
        b'\r\n*0\r\n*-1\r\nSET "a b" \'c\\\'d\'\nget "a\\x20b"\r\n  ECHO "\\n"x\r\n')
    assert [client.read() for _ in range(3)] == ["OK", b"c'd", b"\nx"]


def test_http_is_hung_up_on_before_its_body_runs(server, client):
    browser = server.connect()
    browser.socket.sendall(b"POST / HTTP/1.1\r\nHost: x\r\n\r\nSET planted 1\r\n")
    assert browser.is_closed()
    assert client("GET", "planted") is None


def test_one_byte_at_a_time(server, client):
    slow = server.connect()
    for byte in encode("SET", "key", "v" * 120) + b"GET key\r\n":
        slow.socket.sendall(bytes([byte]))
        assert client("PING") == "PONG"
    assert [slow.read(), slow.read()] == ["OK", b"v" * 120]


def test_any_arguments_survive_any_splitting(client):
    @settings(max_examples=40, derandomize=True, database=None, deadline=None,
              suppress_health_check=HealthCheck.all())
    @given(strategies.lists(strategies.tuples(
        strategies.binary(max_size=12), strategies.sampled_from([1, 9, 200, 3000, 20000])),
        min_size=1, max_size=8), strategies.integers())
    def check(shapes, seed):
        values = [piece * times for piece, times in shapes]
        stream = b"".join(encode("ECHO", value) for value in values)
        cuts = sorted(random.Random(seed).choices(range(len(stream)), k=6))
        for start, end in zip([0] + cuts, cuts + [len(stream)]):
            client.socket.sendall(stream[start:end])
        assert [client.read() for _ in values] == values

    check()


def test_a_million_commands_before_the_first_read_starve_nobody(server, client):
    total = 10**5 if SANITIZED else 10**6
    flooder = server.connect()
    sender = threading.Thread(target=flooder.socket.sendall, args=[encode("INCR", "n") * total])
    flooder.socket.settimeout(120)
    sender.start()
    seen = set()
    while (count := int(client("GET", "n") or 0)) < total:
        seen.add(count)
    sender.join()
    assert len(seen) > 3
    expected = b"".join(b":%d\r\n" % n for n in range(1, total + 1))
    assert flooder.file.read(len(expected)) == expected


def test_a_command_of_very_many_arguments(client):
    pairs = [word for n in range(30000) for word in (f"k{n}", n)]
    assert client("MSET", *pairs) == "OK"
    assert client("MGET", *pairs[::2]) == [b"%d" % n for n in range(30000)]


def test_a_declared_length_reserves_nothing(server, client):
    before = client.info("memory")["used_memory"]
    for _ in range(20):
        server.connect().socket.sendall(b"*2000000000\r\n$500000000\r\nabc")
    wait_until(lambda: client("CLIENT", "LIST").count(b"qbuf=28 ") == 20)
    assert client.info("memory")["used_memory"] - before < 4 << 20


def test_replies_arrive_after_the_client_stops_sending(client):
    client("SET", "big", "x" * 3_000_000)
    client.socket.sendall(encode("GET", "big") * 5)
    client.socket.shutdown(socket.SHUT_WR)
    time.sleep(0.1)  # so that the server finds the socket full
    assert [len(client.read()) for _ in range(5)] == [3_000_000] * 5
    assert client.is_closed()


@pytest.mark.parametrize("write", [("SETRANGE", "big", 0, "b" * 100), ("APPEND", "big", "b"),
                                   ("SET", "big", "b" * 1_000_000), ("DEL", "big")],
                         ids=lambda w: w[0])
def test_a_value_being_sent_is_not_changed_by_a_write(server, client, write):
    client("SET", "big", "a" * 1_000_000)
    reader = server.connect()
    reader.socket.sendall(encode("GET", "big") * 20)
    wait_until(lambda: "calls=20," in client.info("commandstats").get("cmdstat_get", ""))
    assert client.info("memory")["used_memory"] < 12_000_000  # sent by reference, not copied
    client(*write)
    assert all(reader.read() == b"a" * 1_000_000 for _ in range(20))
