"""What is decided once for a window of pipelined commands still holds for each of them."""
import itertools

import pytest

from tests.support.resp import Error
from tests.support.servers import free_port

PATTERNS = ["~a*", "~session:* ~k*", "~longer:than:a:word:*", "%R~r* %W~w* ~rw*", "%R~*",
            "~exact ~g?ob*", "~a* (~b* +get)", "~a* db=1", "~a* -set"]
KEYS = ["", "a", "ab", "b", "k1", "session", "session:", "session:1", "longer:t", "longer:than:1",
        "longer:than:a:word:", "longer:than:a:word:1", "r1", "w1", "rw1", "exact", "exact1", "glob"]


def refusals(replies):
    return [reply.split()[0] if isinstance(reply, Error) else None for reply in replies]


def test_a_users_compiled_rules_agree_with_valkey(new_server, valkey):
    commands = [(name, key, *rest) for key, (name, *rest) in itertools.product(KEYS, [
        ("GET",), ("SET", 1), ("SET", 1, "GET"), ("INCR",), ("STRLEN",), ("EXPIRE", 100),
        ("BITFIELD", "GET", "u1", 0), ("GETDEL",)])]
    servers = new_server(io_threads=4).start(), valkey
    for rules in PATTERNS:
        verdicts = []
        for server in servers:
            client = server.connect()
            assert client("ACL", "SETUSER", "app", "reset", "on", "nopass", "+@all",
                          *rules.split()) == "OK"
            verdicts.append(refusals(client.pipeline([("AUTH", "app", "x"), *commands])))
        assert verdicts[0] == verdicts[1] and "NOPERM" in verdicts[0], rules


def test_a_write_that_passes_the_limit_ends_its_streak(start_brisk):
    client = start_brisk(maxmemory="20mb").connect()
    replies = client.pipeline([("SET", "a", 1), ("SETRANGE", "large", 30_000_000, "x"),
                               ("SET", "b", 1), ("GET", "a"), ("DEL", "large"), ("SET", "c", 1)])
    assert refusals(replies) == [None, None, "OOM", None, None, None]


@pytest.mark.parametrize("change, code", [
    (("CONFIG", "SET", "maxmemory", 1), "OOM"),
    (("CONFIG", "SET", "min-replicas-to-write", 1), "NOREPLICAS"),
    (("ACL", "SETUSER", "default", "resetkeys", "%R~*"), "NOPERM"),
    (("REPLICAOF", "127.0.0.1", None), "READONLY"),
])
def test_a_change_holds_for_the_rest_of_its_pipeline(client, change, code):
    change = [free_port() if word is None else word for word in change]
    replies = client.pipeline(
        [("SET", "k", 1), change, ("GET", "k"), ("SET", "k", 2), ("GET", "k")])
    assert refusals(replies) == [None, None, None, code, None] and replies[-1] == b"1"


def test_pipelined_reads_raise_a_keys_frequency_by_its_logarithm(new_server):
    client = new_server(maxmemory_policy="allkeys-lfu", lfu_decay_time=0).start().connect()
    client("SET", "k", 1)
    client.pipeline([("GET", "k")] * 5000)
    # From 5, step n takes 10n + 1 reads on average: 5,000 make about 32 steps, give or take 3.
    assert 5 + 18 < client("OBJECT", "FREQ", "k") < 5 + 50
