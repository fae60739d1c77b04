import contextlib
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.certificates import Certificates
from tests.support.resp import Client, encode
from tests.support.servers import free_port, wait_until


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


@pytest.fixture
def server(start_brisk, certificates):
    return start_brisk(tls_port=free_port(), **certificates.settings())


def connect(server, context):
    return Client(
        context.wrap_socket(socket.create_connection(("127.0.0.1", server.settings["tls_port"]))))


def is_refused(server, context):
    try:
        connect(server, context)("PING")
    except (ssl.SSLError, ConnectionError, EOFError):
        return True
    return False


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_pipelines_large_values_and_messages(server, client, certificates, version):
    context = certificates.context()
    context.maximum_version = version
    secure = connect(server, context)
    assert secure.pipeline([["INCR", "n"]] * 5000)[-1] == 5000
    value = bytes(range(256)) * 20000
    assert secure.pipeline([["SET", "big", value]] + [["GET", "big"]] * 4) == ["OK"] + [value] * 4
    secure("SUBSCRIBE", "news")
    assert client("PUBLISH", "news", "hello") == 1 and secure.read()[2] == b"hello"
    assert secure("QUIT") == "OK" and secure.is_closed()


def test_client_certificates(server, client, certificates):
    certificates.issue("stranger", signed=False)
    anonymous, stranger = certificates.context(None), certificates.context("stranger")
    assert is_refused(server, anonymous) and is_refused(server, stranger)
    client("CONFIG", "SET", "tls-auth-clients", "optional")
    assert not is_refused(server, anonymous) and is_refused(server, stranger)
    wait_until(lambda: client.info("clients")["connected_clients"] == 1)


def test_plain_text_on_the_tls_port_runs_nothing(server, client):
    plain = Client(("127.0.0.1", server.settings["tls_port"]))
    plain.socket.sendall(encode("SET", "a", 1))
    assert b"OK" not in plain.file.read() and client("GET", "a") is None


def test_stopping_amid_handshakes_is_clean(server, certificates):
    def reconnect():
        with contextlib.suppress(OSError, EOFError):
            while True:
                with contextlib.closing(connect(server, context)) as secure:
                    answers.append(secure("PING"))

    context = certificates.context()
    for _ in range(5):
        # The first handshake fills caches in OpenSSL's certificates, in an order hidden from TSan.
        answers = [connect(server, context)("PING")]
        with ThreadPoolExecutor(8) as pool:
            for _ in range(8):
                pool.submit(reconnect)
            try:
                wait_until(lambda: answers.count("PONG") >= 16)
            finally:
                server.stop()
        server.start()


def test_certificates_are_renewed_in_place_and_a_bad_one_changes_nothing(
        server, client, certificates):
    def serial():
        return connect(server, certificates.context()).socket.getpeercert()["serialNumber"]

    before, established = serial(), connect(server, certificates.context())
    assert "No such file" in client("CONFIG", "SET", "tls-cert-file", "/missing.crt")
    assert serial() == before
    certificates.issue("server")
    assert client("CONFIG", "SET", "tls-cert-file", server.settings["tls_cert_file"]) == "OK"
    assert serial() != before and established("PING") == "PONG"


def test_a_missing_key_stops_the_start(new_server):
    server = new_server(tls_port=free_port())
    assert "tls-key-file" in server.refuses_to_start()


def test_replication_in_both_roles(server, client, start_brisk, start_peer, certificates):
    client("DEBUG", "POPULATE", 20000)
    client("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    chain = [server]
    for start in (lambda **settings: start_peer("valkey", **settings), start_brisk):
        chain.append(start(tls_port=free_port(), tls_replication="yes", repl_diskless_sync_delay=0,
                           **certificates.settings()))
        chain[-1].connect()("REPLICAOF", "127.0.0.1", chain[-2].settings["tls_port"])
    last = chain[-1].connect()
    wait_until(lambda: last("DBSIZE") == 20000)
    client("SET", "after", "sync")
    wait_until(lambda: last("GET", "after") == b"sync")
