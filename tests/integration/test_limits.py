"""The limits on connections, and life after running out of something."""
import resource
from pathlib import Path

from tests.support.resp import encode
from tests.support.servers import wait_until


def test_maxclients(start_brisk):
    server = start_brisk(maxclients=3)
    clients = [server.connect() for _ in range(3)]
    assert [each("PING") for each in clients] == ["PONG"] * 3
    refused = server.connect()
    assert refused.read() == "ERR max number of clients reached" and refused.is_closed()
    assert clients[0]("QUIT") == "OK" and clients[0].is_closed()
    assert server.connect()("PING") == "PONG"
    assert clients[1].info("stats")["rejected_connections"] == 1


def test_running_out_of_file_descriptors(server, client):
    assert client("PING") == "PONG"
    former = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (40, former[1]))
    crowd = [server.connect() for _ in range(60)]
    assert crowd[-1].read() == "ERR max number of clients reached"
    assert crowd[0]("PING") == client("PING") == "PONG"
    for each in crowd:
        each.close()
    wait_until(lambda: client.info("clients")["connected_clients"] == 1)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, former)
    assert server.connect()("PING") == "PONG"


def test_proto_max_bulk_len(start_brisk):
    client = start_brisk(proto_max_bulk_len="1mb").connect()
    assert client("SET", "key", "x" * 2**20) == "OK"
    assert "proto-max-bulk-len" in client("APPEND", "key", "x")
    client.socket.sendall(b"*2\r\n$4\r\nECHO\r\n$1048577\r\n")
    assert client.read() == "ERR Protocol error: invalid bulk length"


def test_query_buffer_limit_counts_unfinished_requests_and_transactions(start_brisk):
    server = start_brisk(client_query_buffer_limit="1mb")
    for request in (encode("SET", "key", "x" * 3_000_000)[:-9],
                    encode("MULTI") + encode("SET", "key", "x" * 100_000) * 20):
        try:
            server.connect().socket.sendall(request)
        except ConnectionError:
            pass
    client = server.connect()
    wait_until(lambda: client.info("stats")["client_query_buffer_limit_disconnections"] == 2)
    assert client("EXISTS", "key") == 0


def test_hard_output_limit_counts_copied_and_referenced_bytes(start_brisk):
    server = start_brisk(client_output_buffer_limit="normal 2mb 0 0")
    client = server.connect()
    for number, size in enumerate((10_000, 1_000_000), 1):
        client("SET", "key", "x" * size)
        server.connect().send("MGET", *["key"] * 5000)
        wait_until(lambda: client.info("stats")["client_output_buffer_limit_disconnections"] == number)
    assert client.info("memory")["used_memory_peak"] < 30_000_000
    wait_until(lambda: client.info("clients")["connected_clients"] == 1)


def test_soft_output_limit_and_idle_timeout(start_brisk):
    server = start_brisk(client_output_buffer_limit="pubsub 0 1mb 1", timeout=1)
    idle, laggard, listener, client = (server.connect() for _ in range(4))
    laggard("SUBSCRIBE", "flood")
    listener("SUBSCRIBE", "quiet")
    assert client.pipeline([("PUBLISH", "flood", "x" * 1_000_000)] * 20) == [1] * 20
    wait_until(lambda: client.info("clients")["connected_clients"] == 2)
    assert idle.is_closed()
    assert client.info("stats")["client_output_buffer_limit_disconnections"] == 1
    assert client("PUBLISH", "quiet", "still here") == 1


def test_tcp_keepalive_is_armed(start_brisk):
    server = start_brisk(tcp_keepalive=77)
    assert server.connect()("PING") == "PONG"

    def seconds_to_first_probe():
        rows = Path("/proc/net/tcp").read_text().splitlines()
        timers = [row.split()[5] for row in rows if row.split()[1].endswith(f":{server.port:04X}")]
        return [int(timer[3:], 16) / 100 for timer in timers if timer.startswith("02:")]

    assert 50 < wait_until(seconds_to_first_probe)[0] <= 77
