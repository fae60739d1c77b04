"""What lets many workers run side by side: an open gate, and connections that are spread out."""
import contextlib
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from tests.support.certificates import Certificates
from tests.support.replication import AT_ONCE, caught_up, follow
from tests.support.resp import Client, encode
from tests.support.servers import free_port, wait_until

QUEUES = [f"queue:{number}" for number in range(40)]


def members(client, prefix, field):
    """One field of each of INFO's lines such as worker0:clients=1,busy_usec=2."""
    return {name.removeprefix(prefix): int(dict(p.split("=") for p in line.split(","))[field])
            for name, line in client.info("workers").items() if name.startswith(prefix)}


def closings(client):
    return members(client, "gatestat_", "closings")


def clients_of_each(client):
    return list(members(client, "worker", "clients").values())


def page(server, path):
    with urlopen(f"http://127.0.0.1:{server.settings['metrics_port']}{path}", timeout=30) as answer:
        return answer.read().decode()


@contextlib.contextmanager
def running(*loads):
    """Calls each load with 0, 1, 2... in a thread of its own, and yields how far each has come."""
    rounds, stop = [0] * len(loads), threading.Event()

    def repeat(index):
        while not stop.is_set():
            loads[index](rounds[index])
            rounds[index] += 1

    def progress():
        for future in filter(lambda future: future.done(), futures):
            future.result()
        return list(rounds)

    with ThreadPoolExecutor(len(loads)) as pool:
        futures = [pool.submit(repeat, index) for index in range(len(loads))]
        try:
            yield progress
        finally:
            stop.set()
    progress()


def mixed_load(server, replica):
    cache, producer, popper, mover, reader, publisher = (server.connect() for _ in range(6))
    watcher, beyond = server.connect(), replica.connect()

    def use_cache(turn):
        keys = [f"key:{turn}:{number}" for number in range(20)]
        replies = cache.pipeline([*(("SET", key, "v" * 4000, "EX", 600) for key in keys),
                                  ("PSETEX", f"brief:{turn}", 1, "v"), ("GET", f"brief:{turn - 1}"),
                                  ("MGET", *keys)])
        assert replies[:21] == ["OK"] * 21

    def produce(turn):
        producer.pipeline([("LPUSH", QUEUES[turn % len(QUEUES)], turn), ("MULTI",),
                           ("LPUSH", "waiting", turn),
                           ("XADD", "events:1", "MAXLEN", 9, "*", "n", 1), ("EXEC",),
                           ("LTRIM", "waiting", 0, 9), ("WAIT", 1, 5)])

    def subscribe(turn):
        passing = server.connect(protocol=3, track=False)
        assert passing.pipeline([("AUTH", "default", "any"), ("CLIENT", "SETNAME", "passing"),
                                 ("CLIENT", "SETINFO", "lib-name", "test"),
                                 ("SELECT", 1)]) == ["OK"] * 4
        for command in ["SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE"]:
            for word in [command, command.replace("SUBSCRIBE", "UNSUBSCRIBE")][:1 + turn % 2]:
                passing.send(word, "news")
                while passing.read()[0] != word.lower().encode():
                    continue
        passing.send("BRPOP", "never:1", "never:2", 0)
        passing.close()

    def observe(turn):
        assert watcher.info("everything")["connected_slaves"] == 1
        assert beyond.info()["master_link_status"] == "up"
        assert "redis_up 1" in page(server, "/metrics") and page(server, "/readyz") == "ready\n"

    return [use_cache, produce, subscribe, observe,
            lambda _: popper("BRPOP", *QUEUES, "active", 0.05),
            lambda _: mover("BLMOVE", "waiting", "active", "RIGHT", "LEFT", 0.05),
            lambda _: reader("XREADGROUP", "GROUP", "all", "one", "NOACK", "BLOCK", 50, "STREAMS",
                             "events:0", "events:1", ">", ">"),
            lambda turn: publisher.pipeline([("PUBLISH", "news", turn), ("PUBSUB", "NUMPAT"),
                                             ("BLPOP", "never:1", 0.005)])]


def test_a_mixed_load_never_closes_the_gate(new_server):
    server = new_server(io_threads=16, metrics_port=free_port(), maxmemory_policy="volatile-lru",
                        maxmemory_clients="1gb", notify_keyspace_events="Ex",
                        repl_ping_replica_period=1, repl_backlog_size="64kb", **AT_ONCE).start()
    replica = new_server(io_threads=2).start()
    admin, replicas_admin = server.connect(), replica.connect()
    for stream in ["events:0", "events:1"]:
        assert admin("XGROUP", "CREATE", stream, "all", "$", "MKSTREAM") == "OK"
    follow(replica, server)
    assert admin("CONFIG", "SET", "maxmemory", admin.info()["used_memory"] + (8 << 20)) == "OK"
    assert admin("SET", "ready", 1) == "OK" and admin("WAIT", 1, 0) == 1
    wait_until(lambda: not admin.info()["current_save_keys_total"])
    offset = admin.info()["master_repl_offset"]
    wait_until(lambda: admin.info()["master_repl_offset"] > offset)  # a ping, from a later tick
    caught_up(server, replica)
    before = closings(admin), closings(replicas_admin)

    with running(*mixed_load(server, replica)) as progress:
        until = admin.info()["uptime_in_seconds"] + 3  # by when each periodic task has had its turn

        def has_seen_all():
            info = admin.info()
            return (min(progress()) >= 10 and info["evicted_keys"] and info["expired_keys"]
                    and info["uptime_in_seconds"] >= until)
        wait_until(has_seen_all, timeout=120)
    caught_up(server, replica)
    assert (closings(admin), closings(replicas_admin)) == before

    admin("DBSIZE")
    assert closings(admin) == {**before[0], "dbsize": 1}
    assert admin.info("workers")["gate_closings"] == sum(before[0].values()) + 1
    assert 'redis_gate_closings_total{cause="dbsize"} 1\n' in page(server, "/metrics")
    assert all(members(admin, "worker", "busy_usec").values())


def test_closings_between_commands_have_their_cause(new_server):
    server = new_server(io_threads=2, maxmemory_clients="1mb").start()
    admin, monitor, hoarder = (server.connect() for _ in range(3))
    assert admin("CONFIG", "RESETSTAT") == "OK" and closings(admin) == {}
    assert monitor("MONITOR") == "OK"
    monitor.close()
    wait_until(lambda: closings(admin) == {"monitor": 1, "disconnect": 1})
    with contextlib.suppress(ConnectionError):
        hoarder.socket.sendall(encode("SET", "k", "v" * (2 << 20))[:-2])
    wait_until(lambda: "memory" in closings(admin))


def test_waits_for_a_key_are_counted(new_server):
    server = new_server(io_threads=2).start()
    first, second = server.connect(), server.connect()
    first("RPUSH", "long", *range(50000))
    watcher = server.connect()
    with running(*(lambda _, each=each: each.pipeline([("LREM", "long", 0, "absent")] * 20)
                   for each in (first, second))):
        wait_until(lambda: watcher.info("workers")["lock_wait_usec"], timeout=60)
    assert watcher.info("workers")["lock_waits"] > 0


def test_the_keyspace_section_follows_every_kind_of_change(server, client):
    """Outside a transaction too, where its sums are kept from one report to the next."""
    def expect(keys, expires, timed):
        line = client.info("keyspace")["db0"].split(",")
        assert line[:2] + line[3:] == [f"keys={keys}", f"expires={expires}",
                                       f"keys_with_volatile_items={timed}"]
        return int(line[2].removeprefix("avg_ttl="))

    client.pipeline(("SET", number, "v") for number in range(3000))
    for command, counts in [
        (("HSET", "hash", "a", 1, "b", 2), (3001, 0, 0)), (("DEL", 0, 1), (2999, 0, 0)),
        (("EXPIRE", 2, 9000), (2999, 1, 0)), (("SET", 3, "v", "EX", 9000), (2999, 2, 0)),
        (("SET", 3, "v"), (2999, 1, 0)),
        (("HEXPIRE", "hash", 9000, "FIELDS", 1, "a"), (2999, 1, 1)),
        (("HPERSIST", "hash", "FIELDS", 1, "a"), (2999, 1, 0)), (("MOVE", 4, 1), (2998, 1, 0)),
        (("DEBUG", "RELOAD"), (2998, 1, 0)), (("SWAPDB", 0, 1), (1, 0, 0)),
        (("SWAPDB", 0, 1), (2998, 1, 0)),
    ]:
        client(*command)
        expect(*counts)
    client("EXPIRE", 2, 90000)
    assert expect(2998, 1, 0) > 80_000_000
    client.pipeline([("FLUSHALL",), ("SET", 5, "v")])
    assert expect(1, 0, 0) == 0


def test_new_connections_go_to_the_worker_that_has_lost_its_own(new_server):
    server = new_server(io_threads=4).start()
    admin = server.connect()

    def refills():
        """It may take another try if a stall of the machine has made a worker seem busy."""
        wait_until(lambda: sum(clients_of_each(admin)) == 1)
        opened = [server.connect() for _ in range(15)]
        for client in opened[1::4]:
            client.close()
        assert opened[-1]("PING") == "PONG"
        wait_until(lambda: sum(clients_of_each(admin)) == 12)
        uneven = clients_of_each(admin)
        opened += [server.connect() for _ in range(4)]
        assert all(client("PING") == "PONG" for client in opened[-4:])
        even = clients_of_each(admin)
        for client in opened:
            client.close()
        return sorted(uneven) == [0, 4, 4, 4] and even == [4, 4, 4, 4]
    wait_until(refills, timeout=60)


@pytest.mark.parametrize("backend, secure", [("io_uring", False), ("epoll", True),
                                             ("io_uring", True)])
def test_busy_connections_that_landed_together_are_spread(new_server, tmp_path, backend, secure):
    certificates = Certificates(tmp_path)
    server = new_server(io_threads=2, io_backend=backend, tls_port=free_port(),
                        **certificates.settings()).start()

    def connect():
        if not secure:
            return server.connect()
        plain = socket.create_connection(("127.0.0.1", server.settings["tls_port"]))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.clients.append(Client(certificates.context().wrap_socket(plain)))
        return server.clients[-1]

    first, admin, second, idle = connect(), server.connect(), connect(), server.connect()
    assert admin("RPUSH", "long", *range(20000)) == 20000 and idle("PING") == "PONG"
    identities = [each("CLIENT", "ID") for each in (first, second)]
    assert clients_of_each(admin) == [2, 2]

    def work(client, name):
        """Its requests straddle reads, so part of one is usually waiting when it moves, and it
        is usually watching a key or in a transaction."""
        counts = itertools.count(1)

        def load(turn):
            filler = ("EXISTS", "x" * 1500)
            step = [("LPOS", "long", "absent")] * 4 + [
                ("WATCH", name), filler, ("MULTI",), ("INCR", name), filler, ("EXEC",)]
            expected = [reply for _ in range(30) for reply in [None] * 4 + [
                "OK", 0, "OK", "QUEUED", "QUEUED", [next(counts), 0]]]
            assert client.pipeline(step * 30) == expected
        return load

    with running(work(first, "first"), work(second, "second")) as progress:
        def is_spread():
            progress()
            assert admin.info("clients")["connected_clients"] == 4
            return clients_of_each(admin) == [1, 3]
        wait_until(is_spread, timeout=60)
        reached = progress()
        wait_until(lambda: all(now > then + 1 for now, then in zip(progress(), reached)), 60)
    wait_until(lambda: admin.info("workers")["moved_connections"])
    for client, identity in zip((first, second), identities):
        assert client("CLIENT", "ID") == identity
        assert admin("CLIENT", "KILL", "ID", identity) == 1
    wait_until(lambda: sum(clients_of_each(admin)) == 2)
