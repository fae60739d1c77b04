"""How TLS sessions begin, resume and end. test_tls.py has what passes through them."""
import socket
import ssl
import subprocess
import time

import pytest

from tests.support.certificates import Certificates
from tests.support.resp import Client
from tests.support.servers import free_port

V12, V13 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path)


@pytest.fixture
def start(new_server, certificates):
    return lambda **settings: new_server(tls_port=free_port(), **certificates.settings(),
                                         **settings).start()


def connect(server, context, session=None):
    plain = socket.create_connection(("127.0.0.1", server.settings["tls_port"]))
    server.clients.append(
        Client(context.wrap_socket(plain, session=session, suppress_ragged_eofs=False)))
    return server.clients[-1]


class Visitor:
    """A client that has been here once."""

    def __init__(self, server, certificates, version, tickets):
        self.server, self.context, self.session = server, certificates.context(), None
        self.context.maximum_version = version
        if not tickets:
            self.context.options |= ssl.OP_NO_TICKET
        self.session = self.visit().session

    def visit(self):
        client = connect(self.server, self.context, self.session)
        assert client("PING") == "PONG"
        return client.socket

    def resumes(self):
        return self.visit().session_reused


def visitors(server, certificates):
    return [Visitor(server, certificates, *way) for way in ((V13, True), (V12, True), (V12, False))]


def test_sessions_outlive_a_certificate_but_not_their_authority(start, certificates):
    server = start()
    client, earlier = server.connect(), visitors(server, certificates)
    certificates.issue("server")
    assert client("CONFIG", "SET", "tls-cert-file", server.settings["tls_cert_file"]) == "OK"
    assert [visitor.resumes() for visitor in earlier] == [True] * 3
    certificates.issue("authority", signed=False)
    assert client("CONFIG", "SET", "tls-ca-cert-file", server.settings["tls_ca_cert_file"]) == "OK"
    for visitor in earlier:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            visitor.visit()


def test_the_settings_of_the_session_cache(start, certificates):
    server = start(tls_session_cache_size=1)
    client = server.connect()
    first, second = (Visitor(server, certificates, V12, False) for _ in range(2))
    assert second.resumes() and not first.resumes()
    earlier = visitors(server, certificates)
    client("CONFIG", "SET", "tls-session-caching", "no")
    assert not any(visitor.resumes() for visitor in earlier + visitors(server, certificates))
    client("CONFIG", "SET", "tls-session-caching", "yes", "tls-session-cache-timeout", 1)
    earlier = visitors(server, certificates)
    time.sleep(2.1)  # OpenSSL counts whole seconds
    assert not any(visitor.resumes() for visitor in earlier)


def test_the_server_says_close_notify(start_brisk, certificates):
    server = start_brisk(tls_port=free_port(), **certificates.settings())
    context = certificates.context()
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    leaving, killed = connect(server, context), connect(server, context)
    value = b"x" * 3_000_000
    assert leaving.pipeline([["SET", "a", value], ["GET", "a"], ["QUIT"]]) == ["OK", value, "OK"]
    assert leaving.file.read() == b""
    assert server.connect()("CLIENT", "KILL", "ID", killed("CLIENT", "ID")) == 1
    assert killed.file.read() == b""


def test_the_hosts_minimum_protocol_stands(new_server, certificates, tmp_path):
    policy = tmp_path / "openssl.cnf"
    policy.write_text("openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n"
                      "[c]\nMinProtocol = TLSv1.3\n")
    server = new_server(tls_port=free_port(), **certificates.settings())
    server.environment = {"OPENSSL_CONF": str(policy)}
    client = server.start().connect()
    for protocols in ("", "TLSv1.2 TLSv1.3"):
        assert client("CONFIG", "SET", "tls-protocols", protocols) == "OK"
        assert Visitor(server, certificates, V13, True).resumes()
        with pytest.raises(ssl.SSLError):
            Visitor(server, certificates, V12, True)
    assert "allows none" in client("CONFIG", "SET", "tls-protocols", "TLSv1.2")


def test_migrate_follows_tls_cluster(start, start_peer, certificates):
    target = start_peer("valkey", tls_port=free_port(), **certificates.settings())
    client = start().connect()

    def migrate(key, port):
        client("SET", key, 1)
        return client("MIGRATE", "127.0.0.1", port, key, 0, 1000 if key == "leak" else 20000)

    assert migrate("plain", target.port) == "OK"
    assert client("CONFIG", "SET", "tls-cluster", "yes") == "OK"
    assert migrate("leak", target.port).startswith("IOERR")
    assert migrate("secure", target.settings["tls_port"]) == "OK"
    assert sorted(target.connect()("KEYS", "*")) == [b"plain", b"secure"]


@pytest.mark.parametrize("host, name", [("localhost", "localhost"), ("127.0.0.1", None)])
def test_outgoing_links_name_their_host_and_end_properly(new_server, certificates, host, name):
    files, names = certificates.settings(), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files["tls_cert_file"], files["tls_key_file"])
    context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    context.sni_callback = lambda link, name, context: names.append(name)
    client = new_server(tls_replication="yes", **files).start().connect()
    with socket.create_server(("127.0.0.1", free_port())) as listener:
        listener.settimeout(30)
        client("REPLICAOF", host, listener.getsockname()[1])
        link = Client(context.wrap_socket(listener.accept()[0], server_side=True,
                                          suppress_ragged_eofs=False))
        assert link.file.peek().startswith(b"*") and names == [name]
        client("REPLICAOF", "NO", "ONE")
        assert link.file.read().endswith(b"\r\n")  # an end without close_notify raises
        link.close()


def test_a_certificate_logs_in_as_in_valkey(start, start_peer, certificates):
    holders = {"alice": "/CN=alice", "off": "/CN=off", "unknown": "/CN=unknown", "bare": "/O=x"}
    for name, subject in holders.items():
        uris = ["-addext", f"subjectAltName=DNS:alice,URI:id://off,URI:id://{name}"]
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", subject,
                        "-keyout", f"{name}.key", "-out", f"{name}.crt", "-CA", "authority.crt",
                        "-CAkey", "authority.key", *(uris if name != "bare" else [])],
                       cwd=certificates.folder, check=True, capture_output=True)

    def outcomes(server):
        admin = server.connect()
        for user, state in [("alice", "on"), ("id://alice", "on"), ("off", "off"),
                            ("id://off", "off")]:
            admin("ACL", "SETUSER", user, state, "+acl")
        admin("CONFIG", "SET", "requirepass", "secret")
        for field in ("off", "CN", "URI"):
            assert admin("CONFIG", "SET", "tls-auth-clients-user", field) == "OK"
            for name in holders:
                client = connect(server, certificates.context(name))
                yield (client("ACL", "WHOAMI"), client("GET", "a")[:6],
                       [entry[:10] for entry in admin("ACL", "LOG")],
                       admin.info("stats")["acl_access_denied_tls_cert"])
                admin("ACL", "LOG", "RESET")

    ours = list(outcomes(start()))
    assert ours == list(outcomes(start_peer("valkey", tls_port=free_port(),
                                            **certificates.settings())))
    assert [user for user, *_ in ours if isinstance(user, bytes)] == [b"alice", b"id://alice"]
