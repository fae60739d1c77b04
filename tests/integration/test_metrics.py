import re
import socket
import subprocess
import urllib.request

import pytest

from tests.support.servers import free_port, wait_until

ONLY_THE_EXPORTER_KNOWS = ("redis_exporter_", "redis_target_", "redis_last_key_groups",
                           "redis_db_keys_cached", "redis_module_fork")


@pytest.fixture
def server(start_brisk):
    return start_brisk(metrics_port=free_port())


def scrape(port):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        lines = opener.open(f"http://127.0.0.1:{port}/metrics",
                            timeout=30).read().decode().splitlines()
    except OSError:
        return None
    return {name: float(value) for name, value in
            (line.rsplit(" ", 1) for line in lines if line.startswith("redis_"))}


def test_the_metrics_port_agrees_with_the_stock_exporter(server, client):
    client.pipeline([["SET", "a", 1, "EX", 1000], ["SET", "b", "x"], ["INCR", "b"], ["GET",
                                                                                     "none"]])
    port = free_port()
    exporter = subprocess.Popen([
        "prometheus-redis-exporter", "-redis.addr", f"127.0.0.1:{server.port}",
        "-web.listen-address", f"127.0.0.1:{port}"
    ], stderr=subprocess.DEVNULL)
    try:
        theirs = wait_until(lambda: scrape(port))
    finally:
        exporter.kill()
        exporter.wait()
    ours = scrape(server.settings["metrics_port"])
    expected = {
        "redis_up": 1, 'redis_commands_total{cmd="set"}': 2, 'redis_db_keys{db="db0"}': 2,
        'redis_db_keys_expiring{db="db0"}': 1, "redis_keyspace_misses_total": 1,
        'redis_commands_failed_calls_total{cmd="incr"}': 1, "redis_config_maxclients": 10000,
        'redis_errors_total{err="ERR"}': 1, "redis_rdb_last_bgsave_status": 1
    }
    assert {name: ours[name]
            for name in expected} == expected == {name: theirs[name]
                                                  for name in expected}
    missing = {name.split("{")[0] for name in theirs} - {name.split("{")[0] for name in ours}
    assert not [name for name in missing if not name.startswith(ONLY_THE_EXPORTER_KNOWS)]


def test_a_scripts_error_code_stays_text(server, client):
    client("EVAL", "return redis.error_reply(ARGV[1])", 0, b'A"}\\\xff x')
    assert scrape(server.settings["metrics_port"])[r'redis_errors_total{err="A\"}\\_"}'] == 1


def test_other_requests_are_refused_and_run_nothing(server, client):
    for request, status in [(b"GET / HTTP/1.1\r\n\r\n", 404),
                            (b"POST /metrics HTTP/1.1\r\n\r\n", 405), (b"SET a 1\r\n\r\n", 400),
                            (b"x" * 16384, 431), (b"HEAD /metrics?a HTTP/1.0\n\n", 200)]:
        with socket.create_connection(("127.0.0.1", server.settings["metrics_port"])) as connection:
            connection.sendall(request)
            assert re.match(rb"HTTP/1.1 (\d+) ",
                            connection.makefile("rb").read())[1] == b"%d" % status
    assert client("DBSIZE") == 0
