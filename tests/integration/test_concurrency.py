"""Many clients at once must see one serial server."""
import random
from concurrent.futures import ThreadPoolExecutor

from tests.support.resp import Push

KEYS = [f"key{n}" for n in range(12)]


def together(server, *jobs):
    """Runs each job(client, rng) on a connection and a thread of its own."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        futures = [
            pool.submit(job, server.connect(), random.Random(n)) for n, job in enumerate(jobs)
        ]
        return [future.result() for future in futures]


def test_multi_key_writes_never_look_torn(server):
    def write(client, rng):
        def one():
            keys, value = rng.sample(KEYS, len(KEYS)), rng.randbytes(2) * rng.choice([1, 30, 7000])
            return rng.choice([["MSET", *(word for key in keys for word in (key, value))]] * 5
                              + [["DEL", *keys], ["FLUSHALL"], ["SWAPDB", 0, 1]])
        for _ in range(20):
            client.pipeline(one() for _ in range(20))

    def read(client, rng):
        seen = set()
        for _ in range(25):
            assert set(client.pipeline([["DBSIZE"], ["EXISTS", *KEYS]] * 10)) <= {0, len(KEYS)}
            for values in client.pipeline([["MGET", *rng.sample(KEYS, len(KEYS))]] * 20):
                assert len(set(values)) == 1
                seen.add(values[0])
        return seen

    assert len(set().union(*together(server, *[write] * 6, *[read] * 6)[6:])) > 3


def test_no_increment_is_lost_or_repeated(server):
    def count(client, rng):
        return [n for _ in range(20) for n in client.pipeline([["INCR", "counter"]] * 100)]

    assert sorted(sum(together(server, *[count] * 8), [])) == list(range(1, 16001))


def test_pipelines_of_one_key_commands_keep_their_order_across_keys(server):
    """Each write moves its object, so a lookup made ahead of it would be stale."""
    def write(client, rng):
        for _ in range(40):
            client.pipeline([["APPEND", key, "xxxxxxxx"] for key in KEYS] * 4)

    def read(client, rng):
        for _ in range(60):
            lengths = client.pipeline([["STRLEN", key] for key in reversed(KEYS)])
            assert lengths == sorted(lengths)

    together(server, *[write] * 4, *[read] * 4)
    assert server.connect()("MGET", *KEYS) == [b"x" * 8 * 40 * 4 * 4] * len(KEYS)


def test_racing_writes_reach_the_journal_in_the_order_they_ran(start_brisk):
    def write(client, rng):
        for _ in range(40):
            client.pipeline(["APPEND", rng.choice(KEYS), rng.randbytes(2)] for _ in range(50))

    server = start_brisk(appendonly="yes")
    together(server, *[write] * 8)
    written = server.connect()("MGET", *KEYS)
    server.kill()
    assert server.start().connect()("MGET", *KEYS) == written


def test_transfers_keep_the_total(server):
    def transfer(client, rng):
        for _ in range(30):
            client.pipeline(command for _ in range(10)
                            for command in (["MULTI"], ["DECRBY", rng.choice(KEYS), 5],
                                            ["INCRBY", rng.choice(KEYS), 5], ["EXEC"]))

    def audit(client, rng):
        for _ in range(30):
            for values in client.pipeline([["MGET", *KEYS]] * 10):
                assert sum(int(value or 0) for value in values) == 0

    together(server, *[transfer] * 5, *[audit] * 3)


def test_watch_lets_exactly_one_writer_win(server, client):
    def increment(client, rng):
        done = 0
        while done < 40:
            value = int(client.pipeline([["WATCH", "n"], ["GET", "n"]])[1] or 0)
            done += client.pipeline([["MULTI"], ["SET", "n", value + 1], ["EXEC"]])[2] is not None

    together(server, *[increment] * 6)
    assert client("GET", "n") == b"240"


def test_all_subscribers_see_one_order_with_transactions_whole(server):
    listeners = [server.connect() for _ in range(4)]
    for listener in listeners:
        listener("PSUBSCRIBE", "*")

    def publish(client, rng):
        for _ in range(10):
            client.pipeline(command for tag in [rng.random() for _ in range(15)] for command in (
                ["MULTI"], ["PUBLISH", "a", tag], ["PUBLISH", "b", tag], ["EXEC"]))

    together(server, *[publish] * 4)
    orders = [[listener.read()[3] for _ in range(1200)] for listener in listeners]
    assert orders[0][::2] == orders[0][1::2]
    assert all(order == orders[0] for order in orders)


def test_scan_finds_a_key_that_transactions_delete_and_set_again(server):
    writer, reader = server.connect(), server.connect()
    writer("SET", "key", 1)
    block = [("MULTI",), ("DEL", "key"), *[("EXISTS", "key")] * 2000, ("SET", "key", 1), ("EXEC",)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [writer.pipeline(block) for _ in range(30)])
        while not writing.done():
            assert reader.pipeline([("SCAN", 0)] * 200) == [[b"0", [b"key"]]] * 200
        writing.result()


def test_an_invalidation_comes_before_any_reply_that_shows_the_change(server):
    def write(client, rng):
        for _ in range(150):
            client.pipeline([["INCR", "n"]] * 5)

    def cache(client, rng):
        client.pipeline([["HELLO", 3], ["CLIENT", "TRACKING", "ON"]])
        cached = client("GET", "n")
        while cached != b"1500":
            reply, invalidated = client("GET", "n"), False
            while isinstance(reply, Push):
                reply, invalidated = client.read(), True
            assert invalidated == (reply != cached)
            cached = reply

    together(server, cache, cache, write, write)
