"""Data for slots that move, a client that writes to them meanwhile, and the two ways to move."""
import itertools
import random
import threading
from binascii import crc_hqx

from tests.support.cluster import SLOTS
from tests.support.resp import Error
from tests.support.servers import wait_until

MOVING = (100, 103)
FAR_OFF = 4102444800000


def slot_of(tag):
    return crc_hqx(tag.encode(), 0) % SLOTS


def tag_in(slot):
    return next("{%d}" % n for n in itertools.count() if slot_of(str(n)) == slot)


TAGS = [tag_in(slot) for slot in range(MOVING[0], MOVING[1] + 1)]
STAYING = tag_in(MOVING[1] + 1)


def fill(node, databases, field_deadlines=True):
    """Every type, small and large, with and without deadlines."""
    client, noise = node.server.connect(), random.Random(1)
    for db, (tag, size) in itertools.product(databases, zip(TAGS, (1, 64, 129, 4500))):
        names = [f"element-{db}-{n:020}" for n in range(size)]
        pairs = [word for n, name in enumerate(names) for word in (n / 3, name)]
        commands = [
            ("SELECT", db), ("SET", tag + "string", noise.randbytes(size * 100)),
            ("SET", tag + "empty", "", "PXAT", FAR_OFF), ("RPUSH", tag + "list", *names),
            ("SADD", tag + "set", *names), ("SADD", tag + "numbers", *range(size)),
            ("ZADD", tag + "zset", "-inf", "least", *pairs), ("HSET", tag + "hash", *pairs),
            *(("XADD", tag + "stream", f"{n + 1}-1", "f", n) for n in range(min(size, 200))),
            ("XGROUP", "CREATE", tag + "stream", "group", 0),
            ("XREADGROUP", "GROUP", "group", "reader", "COUNT", 2, "STREAMS", tag + "stream", ">"),
            *(("PEXPIREAT", tag + name, FAR_OFF + size) for name in ("list", "stream", "string"))]
        if field_deadlines:
            commands.append(("HPEXPIREAT", tag + "hash", FAR_OFF, "FIELDS", 1, "0.0"))
        assert not any(isinstance(reply, Error) for reply in client.pipeline(commands))


class Writer:
    """For a `with` block: counts up in slots that move and one that stays, following redirects.
    Each reply must be one more than the last, so no write is lost or applied twice."""

    def __init__(self, nodes, databases=(0,)):
        self.servers = {node.port: node.server for node in nodes}
        self.first_port, self.clients = nodes[0].port, {}
        self.counts = {(db, f"{tag}count{n}"): 0
                       for db in databases for tag in (*TAGS, STAYING) for n in range(4)}
        self.rounds, self.failure, self.stopping = 0, None, False
        self.thread = threading.Thread(target=self.run)

    def call(self, db, *command):
        port, asking = self.first_port, []
        while True:
            if port not in self.clients:
                self.clients[port] = self.servers[port].connect()
            reply = self.clients[port].pipeline([("SELECT", db), *asking, command])[-1]
            if not isinstance(reply, Error):
                return reply
            kind, _, address = reply.split(" ", 2)
            assert kind in ("MOVED", "ASK"), reply
            port, asking = int(address.split(":")[1]), [("ASKING",)] * (kind == "ASK")

    def run(self):
        try:
            while not self.stopping:
                for (db, key), count in self.counts.items():
                    reply = self.call(db, "INCR", key)
                    assert reply == count + 1, (db, key, reply, count)
                    self.counts[db, key] += 1
                self.rounds += 1
        except Exception as failure:
            self.failure = failure

    def see_a_round(self):
        wanted = self.rounds + 2
        wait_until(lambda: self.failure or self.rounds >= wanted)
        assert not self.failure, repr(self.failure)

    def __enter__(self):
        self.thread.start()
        self.see_a_round()
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.see_a_round()
        finally:
            self.stopping = True
            self.thread.join()
        for (db, key), count in () if failure else self.counts.items():
            assert self.call(db, "GET", key) == b"%d" % count


def migrations(node):
    return [{name.decode(): value.decode() if isinstance(value, bytes) else value
             for name, value in zip(flat[::2], flat[1::2])}
            for flat in node("CLUSTER", "GETSLOTMIGRATIONS")]


def outcome(node):
    """Waits for the end of its newest migration, and gives the state and the message."""
    def ended():
        newest = migrations(node)[0]
        return newest["state"] in ("success", "failed", "cancelled") and newest
    newest = wait_until(ended, 40)
    return newest["state"], newest["message"]


def start_export(source, target, slots=MOVING):
    assert source("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", *slots, "NODE", target.id) == "OK"


def move_atomically(source, target, databases=None):
    start_export(source, target)
    assert outcome(source) == outcome(target) == ("success", "")


def move_key_by_key(source, target, databases):
    for slot in range(MOVING[0], MOVING[1] + 1):
        assert target("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id) == "OK"
        assert source("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id) == "OK"
        for db in reversed(databases):
            assert source("SELECT", db) == "OK"
            while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 3):
                assert source("MIGRATE", "127.0.0.1", target.port, "", db, 20000,
                              "KEYS", *keys) == "OK"
        for node in (target, source):
            assert node("CLUSTER", "SETSLOT", slot, "NODE", target.id) == "OK"
