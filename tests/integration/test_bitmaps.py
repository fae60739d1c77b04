"""The operations that only Redis has, and strings that are shared or being sent."""
import random


def test_the_further_operations_agree_with_redis(client, start_peer):
    redis = start_peer("redis").connect()
    choose = random.Random(1)
    commands = []
    for _ in range(60):
        length = choose.choice([0, 1, 15, 16, 17, 4095, 4096, 4097, 13000])
        commands.append(["SET", choose.choice("abcd"), choose.randbytes(length)])
        for operation in ("DIFF", "DIFF1", "ANDOR", "one"):
            destination = choose.choice("axyz")
            sources = choose.choices("abcde", k=choose.randint(1, 5))
            commands += [["BITOP", operation, destination, *sources], ["GET", destination]]
    for command in commands:
        assert client(*command) == redis(*command), command[:2]


def test_a_write_changes_neither_a_copy_nor_an_unsent_reply(client):
    zeros = bytes(100_000)
    client("SET", "bits", zeros)
    client("COPY", "bits", "copy")
    replies = client.pipeline([["GET", "bits"], ["SETBIT", "bits", 0, 1], ["GET", "bits"],
                               ["BITFIELD", "bits", "SET", "u8", 0, 7], ["GET", "copy"]])
    assert replies == [zeros, 0, b"\x80" + zeros[1:], [128], zeros]


def test_a_large_result_over_one_of_its_size_is_as_if_stored_anew(client, valkey):
    reference = valkey.connect()
    choose = random.Random(1)
    commands = [["SET", key, choose.randbytes(20_001)] for key in "abc"]
    commands.append(["SET", "short", choose.randbytes(9000)])
    for _ in range(40):
        destination, operation = choose.choice("abc"), choose.choice(["AND", "OR", "XOR", "NOT"])
        sources = [choose.choice("abc"), *choose.choices([*"abc", "short"], k=choose.randint(0, 3))]
        commands += [choose.choice([["EXPIRE", destination, 1000], ["GET", destination], ["PING"],
                                    ["COPY", destination, "copy", "REPLACE"],
                                    ["SET", destination, choose.randbytes(20_001)]]),
                     ["BITOP", operation, destination, *sources[:1 if operation == "NOT" else 4]],
                     ["TTL", destination], ["BITCOUNT", "copy"], ["BITCOUNT", destination, 3, -5]]
    commands += [["GET", key] for key in "abc"]
    assert client.pipeline(commands) == reference.pipeline(commands)


def test_a_failed_field_write_that_grows_the_string_is_seen_by_watchers(server, client):
    client("WATCH", "bits")
    assert server.connect()("BITFIELD", "bits", "OVERFLOW", "FAIL", "SET", "u1", 0, 2) == [None]
    assert client.pipeline([["MULTI"], ["PING"], ["EXEC"]])[-1] is None
