"""What idle connections cost."""
import resource
import socket

from tests.support.servers import SANITIZED

CONNECTIONS = 10000


def test_ten_thousand_idle_connections_cost_under_2_kb_each(start_brisk):
    highest = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest, highest))
    count = min(CONNECTIONS // 10 if SANITIZED else CONNECTIONS, highest - 200)
    server = start_brisk(maxclients=count + 1)
    client = server.connect()
    before = client.info("memory")["used_memory"]
    crowd = []
    try:
        for _ in range(count):
            crowd.append(socket.create_connection(("127.0.0.1", server.port)))
            crowd[-1].sendall(b"PING\r\n")
            assert crowd[-1].recv(7) == b"+PONG\r\n"
        info = client.info()
        assert info["connected_clients"] == count + 1
        assert (info["used_memory"] - before) / count < 2000
    finally:
        for each in crowd:
            each.close()
