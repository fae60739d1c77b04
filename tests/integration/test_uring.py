"""What the io_uring back end asks of the kernel."""
import os
import re
import resource
import signal
from pathlib import Path

from tests.support.servers import wait_until


def submissions(server):
    rings = [path.read_text() for path in Path(f"/proc/{server.process.pid}/fdinfo").iterdir()]
    return sum(int(count) for count in re.findall(r"^SqTail:\s*(\d+)", "".join(rings), re.M))


def test_a_crowd_that_exhausts_the_buffers_costs_each_client_the_same(new_server):
    crowd = 3000
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    server = new_server(io_backend="io_uring", io_threads=1, tcp_backlog=crowd).start()
    clients, observer = [server.connect() for _ in range(crowd)], server.connect()
    wait_until(lambda: observer.info("clients")["connected_clients"] == crowd + 1)
    before = submissions(server)
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.process.pid, os.WSTOPPED)
        for client in clients:
            client.send("INCR", "n")
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert sorted(client.read() for client in clients) == list(range(1, crowd + 1))
    assert crowd <= submissions(server) - before < 4 * crowd
