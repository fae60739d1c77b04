"""HyperLogLogs at their usual size, and damaged ones, beside Valkey's."""
import random

STALE_SPARSE = b"HYLL\x01" + bytes(10) + b"\x80"


def test_bytes_and_estimates_agree_from_sparse_to_dense(client, valkey):
    reference = valkey.connect()
    added = 0
    for count in [1, 10, *[200] * 10, 5000, 30000]:
        commands = [["PFADD", "h", *range(added, added + count)], ["GET", "h"], ["PFCOUNT", "h"],
                    ["GET", "h"], ["PFMERGE", "m", "h"], ["GET", "m"], ["PFCOUNT", "h", "m"]]
        added += count
        assert client.pipeline(commands) == reference.pipeline(commands)
    assert client("STRLEN", "h") == 12304
    assert abs(client("PFCOUNT", "h") - added) < added * 0.03


def test_unions_of_many_dense_and_sparse_ones_agree(client, valkey):
    reference = valkey.connect()
    choose = random.Random(1)
    commands = [["PFADD", key, *range(key * 5000, key * 5000 + (4000 if key % 4 else 50))]
                for key in range(14)]
    for count in (1, 2, 7, 8, 9, 10, 20, 40):
        # The destination is also a source, and shares its bytes with a copy.
        destination, sources = choose.randrange(14), choose.choices(range(15), k=count)
        commands += [["PFCOUNT", destination, *sources], ["COPY", destination, "sum", "REPLACE"],
                     ["PFMERGE", "sum", *sources, "sum"], ["GET", "sum"], ["GET", destination]]
    assert client.pipeline(commands) == reference.pipeline(commands)


def test_damaged_ones_get_the_same_answers(client, valkey):
    reference = valkey.connect()
    client("PFADD", "whole", *range(100))
    whole = client("GET", "whole")
    choose = random.Random(1)
    damaged = [STALE_SPARSE, whole + b"\x00", whole + b"\x80", whole[:-2],
               STALE_SPARSE + b"\x7f\xff" * 140_000, STALE_SPARSE + b"\xff" * 5000,
               b"HYLL\x00" + STALE_SPARSE[5:] + choose.randbytes(12288)]
    for _ in range(100):
        at = choose.randrange(16, len(whole) - 4)
        damaged.append(whole[:at] + choose.randbytes(choose.randint(1, 2)) + whole[at + 1:])
    errors = 0
    for number, content in enumerate(damaged):
        commands = [["SET", "h", content], ["PFCOUNT", "h"], ["PFCOUNT", "h", "h"],
                    ["PFMERGE", number, "h"], ["PFADD", "h", number], ["GET", "h"]]
        replies = client.pipeline(commands)
        assert replies == reference.pipeline(commands), content[:300]
        errors += replies[1] == "INVALIDOBJ Corrupted HLL object detected"
    assert errors > 50


def test_one_cut_short_within_a_run_is_corrupt(client):
    client("SET", "h", STALE_SPARSE + b"\x7f")
    for command in (["PFCOUNT", "h"], ["PFADD", "h", "a"], ["PFMERGE", "m", "h"]):
        assert client(*command) == "INVALIDOBJ Corrupted HLL object detected"


def test_filling_the_cache_is_a_write_but_reading_it_is_not(server, client):
    client("PFADD", "h", "a")
    watcher = server.connect()
    for outcome in (None, ["PONG"]):
        watcher("WATCH", "h")
        assert client("PFCOUNT", "h") == 1
        assert watcher.pipeline([["MULTI"], ["PING"], ["EXEC"]])[-1] == outcome
