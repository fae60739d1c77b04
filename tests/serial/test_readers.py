"""Readers on several workers share a key: they change nothing, and keep no writer out."""
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.differential.generator import all_families, commands_of, groups
from tests.support.resp import encode
from tests.support.servers import wait_until

WORKERS = 4
FAMILIES = all_families()


def ask_all_at_once(clients, commands):
    for client in clients:
        client.socket.sendall(b"".join(encode(*command) for command in commands))
    return [[client.read_tree() for _ in commands] for client in clients]


def test_every_reading_command_can_run_beside_itself(new_server):
    """Under TSan, this finds a read that writes to its value, such as to a cached count."""
    server = new_server(io_threads=WORKERS, maxmemory="1gb", maxmemory_policy="allkeys-lfu").start()
    writer, *readers = [server.connect() for _ in range(WORKERS)]
    reading = {row[0].upper() for row in writer("COMMAND") if "readonly" in row[2]}
    defaults = {name: writer("CONFIG", "GET", name.replace("_", "-"))
                for family in FAMILIES.values() for name in family.settings}
    tried = set()
    for name, family in FAMILIES.items():
        for setting, (known_as, default) in defaults.items():
            assert writer("CONFIG", "SET", known_as, family.settings.get(setting, default)) == "OK"
        sequence = list(groups(family, f"readers {name}", 400))
        for start in range(0, len(sequence), 100):
            batch = sequence[start:start + 100]
            writer.pipeline(command for group in batch for command in commands_of(*group))
            reads = [step for steps, in_transaction in batch for step in steps
                     if step.argv[0].upper() in reading and not in_transaction]
            answers = ask_all_at_once(readers, [step.argv for step in reads])
            for step, *replies in zip(reads, *answers):
                assert len({marker for marker, _ in replies}) == 1, step
            tried |= {step.argv[0].upper() for step in reads}
    assert len(tried) > 0.7 * len(reading)


def test_a_key_that_several_readers_find_expired_is_deleted_once(new_server):
    server = new_server(io_threads=WORKERS, notify_keyspace_events="Ex").start()
    listener, *readers = [server.connect() for _ in range(WORKERS)]
    first, keys = readers[0], [b"key:%d" % number for number in range(500)]
    assert first("DEBUG", "SET-ACTIVE-EXPIRE", 0) == "OK"
    listener("SUBSCRIBE", "__keyevent@0__:expired")
    first.pipeline(("SET", key, "v", "PX", 1) for key in [*keys, "last"])
    wait_until(lambda: first("GET", "last") is None)

    answers = ask_all_at_once(readers, [("GET", key) for key in keys])
    assert {content for replies in answers for _, content in replies} == {None}
    assert (first("DBSIZE"), first.info("stats")["expired_keys"]) == (0, len(keys) + 1)
    first("PUBLISH", "__keyevent@0__:expired", "end")
    assert sorted(iter(lambda: listener.read()[2], b"end")) == sorted([*keys, b"last"])


LISTS = [f"list:{number}" for number in range(8)]


@pytest.mark.parametrize("commands", [
    [("RPUSH", LISTS[0], "x")],
    [("DEL", "absent", *(f"other:{number}" for number in range(3000)))],
    [("MULTI",), *(("RPUSH", key, "x") for key in LISTS), ("EXEC",)],
    [("EVAL", "for _, key in ipairs(ARGV) do redis.call('RPUSH', key, 'x') end", 0, *LISTS)],
], ids=["one key", "many keys", "transaction", "script"])
def test_a_stream_of_readers_starves_no_writer(new_server, commands):
    """The readers overlap, and stop only once the writer has finished."""
    server = new_server(io_threads=WORKERS).start()
    writer, *readers = [server.connect() for _ in range(WORKERS)]
    writer.pipeline(("RPUSH", key, *range(2000)) for key in LISTS)
    reading, finished = threading.Barrier(WORKERS, timeout=30), threading.Event()

    def read(client):
        searches = [("LPOS", key, "absent") for key in LISTS * 16]
        request = b"".join(encode(*search) for search in searches)
        client.socket.sendall(request)
        reading.wait()
        while not finished.is_set():
            client.socket.sendall(request)
            assert [client.read() for _ in searches] == [None] * len(searches)

    with ThreadPoolExecutor(len(readers)) as pool:
        streams = [pool.submit(read, client) for client in readers]
        try:
            reading.wait()
            for _ in range(20):
                writer.pipeline(commands)
        finally:
            finished.set()
        for stream in streams:
            stream.result()
    assert writer("LLEN", LISTS[0]) == (2000 if commands[0][0] == "DEL" else 2020)
