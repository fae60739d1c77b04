"""No connection starves another. These count commands and bytes, never time."""
import itertools
import select
import signal
import threading

import pytest

from tests.support.resp import encode
from tests.support.servers import wait_until

SLOW = ("DEBUG", "SLEEP", 0.0005)


def on_one_worker(server, count):
    """Connections are dealt out in turn, so every so many share a worker."""
    workers = server.settings["io_threads"]
    return [server.connect() for _ in range(count * workers)][::workers]


def send_in_background(client, data):
    thread = threading.Thread(target=client.socket.sendall, args=[data])
    thread.start()
    return thread


def test_pipelines_of_slow_commands_take_turns(server):
    clients = on_one_worker(server, 2)
    assert all(client("PING") == "PONG" for client in clients)
    # Both arrive whole and together, so only a bound in time can split them.
    server.process.send_signal(signal.SIGSTOP)
    for name, client in enumerate(clients):
        client.socket.sendall((encode(*SLOW) + encode("RPUSH", "order", name)) * 40)
    server.process.send_signal(signal.SIGCONT)
    for client in clients:
        lengths = [client.read() for _ in range(80)][1::2]
        assert lengths == sorted(lengths)
    runs = [len(list(run)) for _, run in itertools.groupby(client("LRANGE", "order", 0, -1))]
    assert sum(runs) == 80 and max(runs[:-1]) <= 6


def test_a_client_that_yields_and_hangs_up_is_still_served_to_the_end(server):
    greedy, other = on_one_worker(server, 2)
    greedy.socket.sendall((encode(*SLOW) + encode("INCR", "done")) * 30)
    greedy.socket.shutdown(1)
    assert [greedy.read() for _ in range(60)][-1] == 30 and greedy.is_closed()
    assert other("GET", "done") == b"30"


def test_input_that_outruns_its_commands_waits_in_the_socket(start_brisk):
    greedy = start_brisk(client_query_buffer_limit="12mb").connect()
    sender = send_in_background(
        greedy, encode("DEBUG", "SLEEP", 0.001) * 400 + encode("SET", "k", "x" * 200_000) * 150)
    assert [greedy.read() for _ in range(550)] == ["OK"] * 550
    sender.join()


@pytest.mark.parametrize("ending", [b"", encode("BLPOP", "never", 0), encode("QUIT") * 2],
                         ids=["plain", "blocking", "quitting"])
def test_a_client_that_yields_and_reads_no_reply_still_has_its_commands_run(server, ending):
    hasty, other = on_one_worker(server, 2)
    identity = hasty("CLIENT", "ID")
    hasty.socket.sendall((encode(*SLOW) + encode("INCR", "done")) * 30 + ending)
    hasty.close()
    wait_until(lambda: not other("CLIENT", "LIST", "ID", identity))
    assert other("GET", "done") == b"30"


def test_input_that_waits_for_its_turn_is_not_held_against_the_client(start_brisk):
    server = start_brisk(client_query_buffer_limit="1mb")
    greedy = server.connect()
    # The socket fills during the first sleep, so that one turn reads much.
    batch = encode("DEBUG", "SLEEP", 0.001) + encode("SET", "k", "x" * 10_000) * 5
    sender = send_in_background(greedy, (encode("DEBUG", "SLEEP", 0.02) + batch * 50) * 3)
    assert [greedy.read() for _ in range(903)] == ["OK"] * 903
    sender.join()


def test_a_client_with_commands_left_to_run_is_not_idle(new_server):
    client = new_server(timeout=1).start().connect()
    client.socket.sendall(encode("CLIENT", "REPLY", "OFF") + encode("DEBUG", "SLEEP", 0.05) * 48 +
                          encode("CLIENT", "REPLY", "ON"))
    assert client.read() == "OK"


def test_a_prompt_subscriber_outlasts_a_long_command_on_its_worker(new_server):
    server = new_server(io_threads=2, client_output_buffer_limit="pubsub 8mb 0 0").start()
    subscriber, publisher, stuck = (server.connect() for _ in range(3))
    subscriber("SUBSCRIBE", "news")
    assert stuck("SETBIT", "bits", 64_000_000, 1) == 0
    stuck.socket.sendall(encode("MULTI") + encode("BITCOUNT", "bits") * 400 + encode("EXEC"))
    message, unread, flowing = b"x" * 1_000_000, 0, False
    for _ in range(12):
        assert publisher("PUBLISH", "news", message) == 1
        unread += 1
        # Once anything reaches it, it reads all that has been published.
        flowing = flowing or select.select([subscriber.socket], [], [], 0)[0]
        for _ in range(unread if flowing else 0):
            assert subscriber.read()[2] == message
            unread -= 1
    assert [subscriber.read()[2] for _ in range(unread)] == [message] * unread
    assert publisher.info("stats")["client_output_buffer_limit_disconnections"] == 0
