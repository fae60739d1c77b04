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


def test_a_client_past_its_output_limit_runs_no_more_commands(server):
    client, other = server.connect(), server.connect()
    other("RPUSH", "jobs", *["x" * 5000] * 1000)
    other("CONFIG", "SET", "client-output-buffer-limit", "normal 100kb 0 0")
    client.socket.sendall(encode("LPOP", "jobs") * 1000)
    wait_until(lambda: other("CLIENT", "LIST").count(b"\n") == 1)
    # A slow server runs them in several turns, and sends what stays under the limit in between.
    sent = other.info("stats")["total_net_output_bytes"] // 5000
    lost = 1000 - other("LLEN", "jobs") - sent
    assert sent < 900 and lost <= 100 * 1024 // 5000 + 64  # the limit, and the rest of a window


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


def test_a_raised_output_limit_reaches_a_silent_subscriber(server):
    subscriber, client = server.connect(), server.connect()
    client("CONFIG", "SET", "client-output-buffer-limit", "pubsub 100kb 0 0")
    subscriber("SUBSCRIBE", "news")
    subscriber("PING")
    client("CONFIG", "SET", "client-output-buffer-limit", "pubsub 0 0 0")
    client("PUBLISH", "news", "x" * 200_000)
    assert len(subscriber.read()[2]) == 200_000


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
        wait_until(
            lambda: client.info("stats")["client_output_buffer_limit_disconnections"] == number)
    assert client.info("memory")["used_memory_peak"] < 30_000_000
    wait_until(lambda: client.info("clients")["connected_clients"] == 1)


def test_soft_output_limit_and_idle_timeout(start_brisk):
    server = start_brisk(client_output_buffer_limit="pubsub 0 1mb 1", timeout=1)
    idle, laggard, listener, client = (server.connect() for _ in range(4))
    laggard("SUBSCRIBE", "flood")
    listener("SUBSCRIBE", "quiet")
    flood = [("PUBLISH", "flood", "x" * 1_000_000)] * 20
    assert client.pipeline([("MULTI",), *flood, ("EXEC",)])[-1] == [1] * 20
    wait_until(lambda: client.info("clients")["connected_clients"] == 2)
    assert idle.is_closed()
    assert client.info("stats")["client_output_buffer_limit_disconnections"] == 1
    assert client("PUBLISH", "quiet", "still here") == 1


def test_the_input_limit_holds_while_the_clients_own_script_runs(start_brisk):
    server = start_brisk(busy_reply_threshold=10, client_query_buffer_limit="1mb")
    runner, other = server.connect(), server.connect()
    runner.send("EVAL", "while true do end", 0)
    wait_until(lambda: other("PING") != "PONG")
    runner.socket.sendall(encode("ECHO", "x" * 1000) * 40_000)
    assert other("SCRIPT", "KILL") == "OK"
    wait_until(lambda: other("PING") == "PONG")
    assert other.info("memory")["used_memory_peak"] < 20_000_000


def test_tcp_keepalive_is_armed(start_brisk):
    server = start_brisk(tcp_keepalive=77)
    assert server.connect()("PING") == "PONG"

    def seconds_to_first_probe():
        rows = Path("/proc/net/tcp").read_text().splitlines()
        timers = [row.split()[5] for row in rows if row.split()[1].endswith(f":{server.port:04X}")]
        return [int(timer[3:], 16) / 100 for timer in timers if timer.startswith("02:")]

    assert 50 < wait_until(seconds_to_first_probe)[0] <= 77


def test_messages_count_toward_the_output_limit_while_still_in_the_mail(start_brisk):
    server = start_brisk(client_output_buffer_limit="pubsub 1mb 0 0")
    listener, client = server.connect(), server.connect()
    listener("SUBSCRIBE", "flood")
    script = ("for i = 1, 10000 do redis.call('PUBLISH', 'flood', ARGV[1]) end "
              "return redis.call('INFO', 'memory'):match('used_memory:(%d+)')")
    assert int(client("EVAL", script, 0, "x" * 4000)) < 15_000_000
    wait_until(lambda: client.info("stats")["client_output_buffer_limit_disconnections"] == 1)
