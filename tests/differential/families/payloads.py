"""RESTORE and FUNCTION RESTORE. What DUMP gives differs in its bytes, so only its shape counts."""
import struct

from tests.differential.generator import Family, shape
from tests.support import rdb
from tests.support.resp import as_bytes
from tests.support.samples import FAR, LIBRARY

family = Family({"set_max_intset_entries": 6, "set_max_listpack_entries": 4,
                 "zset_max_listpack_entries": 4, "hash_max_listpack_entries": 4,
                 "list_max_listpack_size": 4})


def value(g):
    words = list(dict.fromkeys(map(as_bytes, g.some(g.word, 8))))

    def collection(kind, after):
        return kind, rdb.length(len(words)) + b"".join(rdb.string(word) + after() for word in words)

    return g.choice([(0, rdb.string(words[0])), collection(1, bytes), collection(2, bytes),
                     collection(4, lambda: rdb.string(as_bytes(g.word()))),
                     collection(5, lambda: struct.pack("<d", g.randint(-9, 9) / 2))])


def restore(g):
    time = g.choice([[0], [0, "ABSTTL"], [10**8], [FAR, "ABSTTL"], [5, "ABSTTL"], [-1], ["x"]])
    payload = rdb.payload(*value(g))
    return [g.key(), time[0], payload[:-1] if g.chance(0.05) else payload, time[1:],
            g.options("REPLACE", chance=0.8),
            g.options(["IDLETIME", g.integer(-1, 99)], ["FREQ", g.integer(-1, 300)], chance=0.1)]


family.add("restore", restore, weight=6, garble=False)
family.add("restore-asking", restore, garble=False)
family.add("dump", lambda g: [g.key()], compare=shape)
family.add("del", lambda g: [g.key()])
family.add("function|restore", lambda g: [rdb.payload(245, rdb.string(LIBRARY)),
                                          g.choice(["FLUSH", "replace", "x"])], garble=False)
