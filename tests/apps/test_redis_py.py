from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from tests.support.servers import wait_until


@pytest.fixture
def store(server):
    with redis.Redis("127.0.0.1", server.port, decode_responses=True, socket_timeout=30) as store:
        yield store


def test_a_lock_keeps_updates_apart(store):
    def add_one(_):
        with store.lock("guard", timeout=60, sleep=0.001) as lock:
            value = int(store.get("count") or 0)
            assert lock.extend(10)
            store.set("count", value + 1)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(200)))
    assert store.get("count") == "200"


def test_a_lock_that_has_expired_is_anothers(store):
    lapsed = store.lock("guard", timeout=0.01)
    assert lapsed.acquire() and store.lock("guard").acquire(blocking_timeout=30)
    with pytest.raises(redis.exceptions.LockNotOwnedError):
        lapsed.release()


def test_a_consumer_group_shares_the_work(store):
    def consume(name):
        numbers = []
        while True:
            [(_, [(id, fields)])] = store.xreadgroup("team", name, {"work": ">"}, count=1, block=0)
            if "number" not in fields:
                return numbers
            numbers.append(int(fields["number"]))
            store.xack("work", "team", id)

    store.xgroup_create("work", "team", mkstream=True)
    with ThreadPoolExecutor(3) as pool:
        shares = pool.map(consume, "abc")
        for fields in [{"number": n} for n in range(300)] + [{"stop": 1}] * 3:
            store.xadd("work", fields)
        assert sorted(sum(shares, [])) == list(range(300))
    assert store.xpending("work", "team")["pending"] == 3
    assert len(store.xautoclaim("work", "team", "heir", 0, justid=True)) == 3
    assert store.xpending("work", "team")["consumers"] == [{"name": "heir", "pending": 3}]


def test_expiry_events_arrive(store):
    store.config_set("notify-keyspace-events", "Ex")
    with store.pubsub() as events:
        events.subscribe("__keyevent@0__:expired")
        assert wait_until(events.get_message)["type"] == "subscribe"
        sessions = {f"session:{n}" for n in range(50)}
        for session in sessions:
            store.set(session, "x", px=20)
        assert {wait_until(events.get_message)["data"] for _ in sessions} == sessions
