"""INFO and the metrics port as two views of the same figures, and the probes."""
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import pytest

from tests.support.certificates import Certificates
from tests.support.resp import Error, encode
from tests.support.servers import ROOT, free_port, wait_until

LEFT_OUT = {"valkey_release_stage", "mem_overhead_db_hashtable_rehashing", "reply_buffer_shrinks",
            "reply_buffer_expands", "expired_keys_with_volatile_items_stale_perc", "module",
            "engines_count", "engines_total_used_memory", "engines_total_memory_overhead",
            "engine_0"}
ADDED = {"brisk_version", "redis_mode"}
SAMPLE = re.compile(r'(redis_\w+)(\{(?:\w+="(?:[^"\\]|\\["\\])*",?)+\})? (\S+)')


@pytest.fixture
def start(new_server):
    return lambda **settings: new_server(io_threads=2, metrics_port=free_port(), **settings).start()


def get(server, path):
    connection = HTTPConnection("127.0.0.1", server.settings["metrics_port"], timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(server):
    """Also checks that nothing comes twice, and that each sample stands under its own type."""
    families, samples = [], {}
    for line in get(server, "/metrics")[1].splitlines():
        if line.startswith("# TYPE "):
            assert line.split()[2] not in families
            families.append(line.split()[2])
            continue
        name, labels, value = SAMPLE.fullmatch(line).groups("")
        assert name.removeprefix(families[-1]) in ("", "_sum", "_count")
        assert name + labels not in samples
        samples[name + labels] = float(value)
    return samples


def readiness(server):
    status, body = get(server, "/readyz")
    assert get(server, "/healthz") == (200, "alive\n")
    return status, re.match(r"\w+", body)[0]


def pose_as_replica(server):
    replica = server.connect()
    replica("REPLCONF", "listening-port", 7)
    replica.socket.sendall(encode("PSYNC", "?", -1))
    return replica


def test_info_has_valkeys_fields_in_its_order_and_form(start, start_peer):
    def fields(server):
        client = server.connect()
        client.pipeline([["SET", "a", 1, "EX", 100], ["SET", "a", 1, "EX"]])
        lines = client("INFO", "everything").decode().splitlines()
        pairs = [line.split(":", 1) for line in lines if ":" in line]
        return [(name, re.findall(r"\w+=|(?<=\.)\d+(?=[%,]|$)", re.sub(r"\d", "0", value)))
                for name, value in pairs if name not in LEFT_OUT | ADDED
                and not name.endswith("config|get") and name not in ("os", "mem_allocator")]

    assert fields(start()) == fields(start_peer("valkey"))


def test_info_names_the_commit_or_says_that_there_is_none(start):
    info = start().connect()("INFO", "server").decode()
    commit = re.search(r"\nredis_git_sha1:([0-9a-f]{8})\r", info)[1]
    if (ROOT / ".git").exists():
        subprocess.run(["git", "cat-file", "-e", commit + "^{commit}"], cwd=ROOT, check=True)
    else:
        assert commit == "00000000"


def test_sizes_are_rounded_as_printf_rounds_them(start):
    client = start(maxmemory_policy="noeviction").connect()
    for size, text in [(0, "0B"), (1023, "1023B"), (1024, "1.00K"), (1152, "1.12K"),
                       (1408, "1.38K"), (1075, "1.05K"), (2**20 - 1, "1024.00K"), (2**60, "1.00E")]:
        client("CONFIG", "SET", "maxmemory", size)
        assert f"maxmemory_human:{text}\r\n".encode() in client("INFO", "memory")


def test_no_series_comes_twice(start):
    server = start(repl_diskless_sync_delay=0, shutdown_timeout=0)
    client = server.connect()
    for code in (b"A\xff", b"A\xfe", b"A\t", b"A_", b"A_"):
        client("EVAL", "return redis.error_reply(ARGV[1])", 0, code + b" x")
    client("CONFIG", "SET", "latency-tracking-info-percentiles", "50 50.0 99 0 -0")
    pose_as_replica(server)
    pose_as_replica(server)
    wait_until(lambda: client("INFO", "replication").count(b"state=online") == 2)
    samples = scrape(server)
    assert samples['redis_errors_total{err="A_"}'] == 5
    assert samples["redis_connected_slaves"] == 2
    assert len([name for name in samples if "connected_slave_lag_seconds" in name]) == 1
    assert [name.split('"')[3] for name in samples
            if name.startswith('redis_latency_percentiles_usec{cmd="eval"')] == ["50", "99", "0"]


def test_a_busy_or_paused_server_is_alive_but_not_ready(start):
    server = start(busy_reply_threshold=1)
    runner, client = server.connect(), server.connect()
    assert readiness(server) == (200, "ready")
    runner.socket.sendall(encode("EVAL", "while true do end", 0))
    wait_until(lambda: readiness(server) == (503, "busy"))
    assert client("SCRIPT", "KILL") == "OK" and isinstance(runner.read(), Error)
    client("CLIENT", "PAUSE", 100000, "WRITE")
    assert readiness(server) == (200, "ready")
    client("CLIENT", "PAUSE", 100000, "ALL")
    assert readiness(server) == (503, "paused")


def test_a_replica_is_ready_while_it_answers_reads(start):
    primary, replica = start(repl_diskless_sync_delay=0), start()
    client = replica.connect()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", free_port()))
        client("REPLICAOF", *silent.getsockname())
        assert readiness(replica) == (200, "ready")
        client("CONFIG", "SET", "replica-serve-stale-data", "no")
        assert readiness(replica) == (503, "stale")
    client("REPLICAOF", "127.0.0.1", primary.port)
    wait_until(lambda: readiness(replica) == (200, "ready"))
    labels = f'{{master_host="127.0.0.1",master_port="{primary.port}"}}'
    assert scrape(replica)["redis_master_link_up" + labels] == 1


def test_a_server_that_waits_to_stop_is_not_ready(start):
    server = start(repl_diskless_sync_delay=0, shutdown_timeout=100)
    client, stopper = server.connect(), server.connect()
    replica = pose_as_replica(server)
    wait_until(lambda: b"state=online" in client("INFO", "replication"))
    client("SET", "a", 1)
    stopper.socket.sendall(encode("SHUTDOWN"))
    wait_until(lambda: readiness(server) == (503, "stopping"))
    assert client("SHUTDOWN", "ABORT") == "OK"
    assert readiness(server) == (200, "ready")
    replica.close()
    wait_until(lambda: client.info("replication")["connected_slaves"] == 0)


def test_a_loading_server_is_not_ready(new_server):
    """Its dump is a pipe, which carries fields of no meaning until the probes are answered."""
    server = new_server(io_threads=2, metrics_port=free_port())
    os.mkfifo(server.folder / "dump.rdb")
    server.launch()
    with open(server.folder / "dump.rdb", "wb", buffering=0) as pipe, ThreadPoolExecutor() as pool:
        pipe.write(b"REDIS0011")
        answers = pool.submit(lambda: (readiness(server), scrape(server)))
        wait_until(lambda: pipe.write(b"\xfa\x01a\x01b" * 20000) and answers.done())
        pipe.write(b"\xff" + bytes(8))
    during, samples = answers.result()
    assert during == (503, "loading") and samples["redis_loading_dump_file"] == 1
    wait_until(lambda: readiness(server) == (200, "ready"))


def test_a_long_round_of_expiry_is_a_latency_event(start):
    client = start(latency_monitor_threshold=1).connect()

    def expire_many():
        client("EVAL", "for i = 1, 30000 do redis.call('SET', i, 1, 'PX', 1) end", 0)
        wait_until(lambda: client("DBSIZE") == 0)
        return client("LATENCY", "HISTORY", "expire-cycle")

    assert wait_until(expire_many)[0][1] >= 1


def test_keys_whose_loss_would_wake_a_client_are_counted_once(start):
    server = start()
    client = server.connect()
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    in_group = ["XREADGROUP", "GROUP", "g", "c", "BLOCK", 0, "STREAMS", "s", ">"]
    for command in (in_group, in_group, ["XREAD", "BLOCK", 0, "STREAMS", "s", "t", "$", "$"]):
        server.connect().send(*command)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 3)
    assert client.info("clients")["total_blocking_keys_on_nokey"] == 1
    client("DEL", "s")
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
    info = client.info("clients")
    assert (info["total_blocking_keys"], info["total_blocking_keys_on_nokey"]) == (2, 0)


def test_a_full_server_still_answers_probes(start):
    server = start(maxclients=1)
    assert server.connect()("PING") == "PONG"
    assert get(server, "/healthz") == (200, "alive\n")
    assert server.connect().read() == "ERR max number of clients reached"


def test_info_tells_of_the_certificates_in_use_as_valkey_does(start, start_peer, tmp_path):
    certificates = Certificates(tmp_path)
    (tmp_path / "folder").mkdir()
    subprocess.run(["openssl", "req", "-x509", "-key", "server.key", "-subj", "/CN=soon", "-days",
                    "2", "-set_serial", "0xabc", "-out", "folder/soon.crt"],
                   cwd=tmp_path, check=True)
    ours = start(tls_port=free_port(), **certificates.settings()).connect()
    theirs = start_peer("valkey", tls_port=free_port(), **certificates.settings()).connect()

    def after(*change):
        sections = []
        for client in (ours, theirs):
            client("CONFIG", "SET", *change)
            pairs = re.findall(r"(\w+):(\w+)", client("INFO", "tls").decode())
            sections.append({name: round(int(value) / 3600) if "seconds" in name else value
                             for name, value in pairs})
        assert sections[0] == sections[1]
        return list(sections[0].values())

    first = after("tls-session-cache-size", 10)
    assert first[1:4] == [30 * 24, "none", 0]
    assert after("tls-cert-file", tmp_path / "authority.crt") == first  # its key is another
    assert after("tls-ca-cert-dir", tmp_path / "folder")[4:] == ["0ABC", 48]
    assert after("tls-client-cert-file", tmp_path / "folder/soon.crt",
                 "tls-client-key-file", tmp_path / "server.key")[2:4] == ["0ABC", 48]
    assert after("tls-port", 0) == ["none", 0] * 3
