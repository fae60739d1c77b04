"""LATENCY STALLS names each cause. A loaded machine adds stalls of its own and may get the blame
for one of ours, so each is provoked until it has been recorded."""
import time

from tests.support.servers import wait_until


def provoke(client, act, **wanted):
    def recorded():
        act()
        for stall in client("LATENCY", "STALLS", "COUNT", 1000):
            if all(stall.get(name.encode()) == value for name, value in wanted.items()):
                return stall
    return wait_until(recorded, timeout=60)


def slow_read(client, name):
    """Makes a list, and returns a command that takes several milliseconds over it."""
    client("RPUSH", name, *(f"{i * 7919 % 50_000}" for i in range(50_000)))
    return ["SORT", name, "ALPHA", "LIMIT", 25_000, 1]


def test_a_slow_command_is_named_with_nothing_turned_on(new_server):
    client = new_server().start().connect(3)
    client("CLIENT", "SETNAME", "culprit")
    before = time.time()
    stall = provoke(client, lambda: client("DEBUG", "SLEEP", 0.03), cause=b"command",
                    command=b"debug")
    assert stall[b"duration-us"] >= stall[b"cause-us"] >= 30_000
    assert before - 1 <= stall[b"time-unix-ms"] / 1000 <= time.time() + 1
    assert stall[b"client"] == b"%s:%d" % (b"127.0.0.1", client.socket.getsockname()[1])
    assert (stall[b"client-name"], stall[b"worker"], b"key" in stall) == (b"culprit", 0, False)
    ids = [each[b"id"] for each in client("LATENCY", "STALLS")]
    assert ids == sorted(set(ids), reverse=True)

    client.pipeline([["CONFIG", "SET", "latency-stall-threshold", 0], ["LATENCY", "RESET"]])
    client("DEBUG", "SLEEP", 0.03)
    assert client("LATENCY", "STALLS") == []
    assert "syntax" in client("LATENCY", "STALLS", 5)


def test_the_slow_part_of_a_transaction_is_named_with_its_key(new_server):
    client = new_server(latency_stall_threshold=1).start().connect(3)
    name = b"k" * 1000
    client("SELECT", 3)
    steps = [["MULTI"], ["GET", "other"], slow_read(client, name), ["EXEC"]]
    provoke(client, lambda: client.pipeline(steps), cause=b"command", command=b"sort", db=3,
            key=b"k" * 128 + b"... (872 more bytes)")


def test_a_background_job_is_named(new_server):
    client = new_server(latency_stall_threshold=1, lazyfree_lazy_expire="no",
                        hz=100).start().connect(3)
    for first in range(0, 200_000, 50_000):
        client("SADD", "model", *(f"m{i}" for i in range(first, first + 50_000)))

    def expire_a_copy():
        client.pipeline([["COPY", "model", "copy"], ["PEXPIRE", "copy", 20]])
        wait_until(lambda: client("DBSIZE") == 1)

    provoke(client, expire_a_copy, cause=b"job", job=b"expire-cycle")


def test_a_slow_disk_is_named(start_faulty):
    server = start_faulty(appendfsync="always")
    client = server.connect(3)

    def write_while_the_disk_hangs():
        (server.folder / "hold-sync").touch()
        client.send("INCR", "key")
        time.sleep(0.05)
        (server.folder / "hold-sync").unlink()
        client.read()

    provoke(client, write_while_the_disk_hangs, cause=b"disk", job=b"append-only-file")


def test_waits_for_other_workers_are_named(new_server):
    server = new_server(io_threads=2, latency_stall_threshold=1, hz=100).start()
    client, others = server.connect(3), [server.connect() for _ in range(4)]
    provoke(client, lambda: client("DEBUG", "SLEEP", 0.05), cause=b"gate")
    steps = [["MULTI"], ["LSET", "key", 0, "x"], slow_read(client, "key"), ["EXEC"]]

    def contend():
        for other in others:
            for step in steps:
                other.send(*step)
        for other in others * 4:
            other.read()

    provoke(client, contend, cause=b"lock")
