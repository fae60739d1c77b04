"""SORT where it meets expiry, waiters and orders that Valkey leaves open."""
from tests.support.servers import wait_until


def test_patterns_do_not_see_what_has_expired(client):
    client("RPUSH", "ids", 1, 2)
    client.pipeline([["SET", "name:1", "old", "PX", 1], ["SET", "name:2", "new"],
                     ["HSET", "user:1", "age", 30, "town", "x"], ["HSET", "user:2", "age", 40],
                     ["HPEXPIRE", "user:1", 1, "FIELDS", 1, "age"]])
    wait_until(lambda: client("HGET", "user:1", "age") is None and not client("EXISTS", "name:1"))
    assert client("SORT", "ids", "GET", "name:*", "GET", "user:*->age") == [
        None, None, b"new", b"40"]


def test_a_stored_result_wakes_a_waiter_and_has_no_deadline(server, client):
    reader = server.connect()
    reader.send("BLPOP", "other", "sorted", 0)
    wait_until(lambda: client.info("clients")["blocked_clients"] == 1)
    client.pipeline([["SET", "sorted", "text", "EX", 1000], ["SADD", "numbers", 3, 1, 2]])
    assert client("SORT", "numbers", "DESC", "STORE", "sorted") == 3
    assert reader.read() == [b"sorted", b"3"]
    assert client("TTL", "sorted") == -1


def test_ties_do_not_depend_on_how_a_set_is_laid_out(client):
    members = [b"m%03d" % n for n in range(300)]
    client("SADD", "set", *reversed(members))
    assert client("SORT", "set", "BY", "missing:*", "ALPHA") == members


def test_patterns_need_the_right_to_read_every_key(client):
    client("RPUSH", "ids", 2, 1)
    assert client("ACL", "SETUSER", "narrow", "on", "nopass", "+@all", "~ids") == "OK"
    assert client("AUTH", "narrow", "any") == "OK"
    assert client("SORT", "ids", "BY", "nosort") == [b"2", b"1"]
    for option in ("BY", "GET"):
        assert client("SORT", "ids", option, "secret:*") == (
            f"ERR {option} option of SORT denied due to insufficient ACL permissions.")
    assert client("SORT", "ids", "STORE", "ids", "STORE", "secret").startswith("NOPERM")
