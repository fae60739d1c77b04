"""Redirects and the commands on slots answer as Valkey's do, in two clusters of the same shape."""
import itertools
import re
import shlex

from tests.support.cluster import cluster_info, start_node
from tests.support.replication import caught_up
from tests.support.resp import Error
from tests.support.servers import wait_until

# The first node has the slots of b (3300), c (7365) and f, and the second that of d. Nobody has a.
SERVED = """
set b 1 | set c 1 | set {b}2 2 | get d | get a | mget b {b}2 | mget b c | mget a b | mget d b
del d {d}1 | rename b c | lmpop 3 b c left | eval x 5 a | xread streams b c 0 | blpop d 1
watch b c | watch d | watch b | watch c | multi | get f | ping | exec
multi | get b | get c | exec | exec | multi | get d | get b | exec | multi | exec
multi | spublish b x | get c | exec | ssubscribe b c | ssubscribe d | sunsubscribe d
spublish d x | spublish a x | spublish b x | publish d x | object encoding d | get
select 3 | get b | select 4 | select 0 | move c 7 | copy b {b}1 db 7 | copy b {b}1 db 1
swapdb 0 1 | replicaof no one | slaveof a b | failover | failover abort
rpush {b}l 2 | sort {b}l by x | sort {b}l by x* | sort {b}l by {b}* get {b}* get # | sort {b}l get x
sort {b}l by {b*} | sort_ro {b}l by *{b} | sort {b}l by {}{b}* | sort {b}l get {c}*
sort {b}l get b | sort {b}l store c | sort {b}l by {b}* store {b}s | del {b}l {b}s
cluster keyslot a{b}c | cluster countkeysinslot 3300 | cluster countkeysinslot 11298
cluster countkeysinslot -1 | cluster countkeysinslot x | cluster getkeysinslot 7365 10
cluster getkeysinslot 7365 0 | cluster getkeysinslot 1 -1 | cluster getkeysinslot 16384 1
cluster getkeysinslot x 1 | cluster flushslot x | cluster flushslot 1 x
cluster flushslot 1 async x | cluster flushslot 9000 | set f 1 | cluster flushslot 3168 sync
exists f | dbsize
cluster slot-stats slotsrange 1 | cluster slot-stats slotsrange 2 1 | cluster slot-stats x y
cluster slot-stats slotsrange x 1 | cluster slot-stats slotsrange 7999 8002
cluster slot-stats slotsrange 3300 3300 | cluster slot-stats orderby cpu-usec
cluster slot-stats orderby key-count | cluster slot-stats orderby key-count limit 2 asc
cluster slot-stats orderby key-count limit 0 | cluster slot-stats orderby key-count limit
cluster slot-stats orderby key-count asc desc
clusterscan 0 | clusterscan 0-{a}-0 | clusterscan 0-{b}-x | clusterscan 0-{b}
clusterscan 0-{b}-0 slot 5 | clusterscan 0-{c}-0 slot 7365 | clusterscan x-{c}-7 match {c}*
clusterscan 0-{c}-0 match {b}* | clusterscan 0-{c}-0 slot 1 slot 2 | clusterscan 0-{c}-0 slot x
clusterscan 0-{c}-0 count 0 | clusterscan 0-{c}-0 slot 7365 type list | scan 0 slot 1
eval "return redis.call('get', 'd')" 0 | eval "return redis.call('get', 'a')" 0
eval "return 1" 1 d | eval "return 1" 2 b c | eval "return redis.pcall('spublish', 'd', 1)" 0
eval "redis.call('get', 'b') return redis.call('get', 'c')" 0
eval "#!lua;redis.call('get', 'b') return redis.call('get', 'c')" 0
eval "#!lua;return redis.call('get', 'c')" 1 b | eval "#!lua flags=no-cluster;return 1" 0
eval "#!lua flags=allow-cross-slot-keys;return redis.call('get', 'c')" 1 b
"""
ON_REPLICA = """
get b | readonly | get b | mget b {b}2 | set b 2 | get d | multi | get b | exec
multi | get b | set b 1 | exec | eval "return redis.call('get', 'b')" 1 b
eval "return redis.call('set', 'b', 1)" 1 b | eval "#!lua;return 1" 1 b
eval "#!lua flags=no-writes;return 1" 1 b | flushall | readwrite | get b | spublish b x
readonly | reset | get b | dbsize | cluster slot-stats slotsrange 3300 3300
"""
ON_SOURCE = """
get b | get {b}x | set {b}x 1 | mget b {b}x | mget {b}y {b}x | mget b {b}2 | watch {b}x
move b 1 | copy b {b}2 | copy b {b}2 db 1 | copy b {b}2 db 0 | spublish {b}x 1
multi | get b | select 1 | get b | exec | multi | get b | get {b}x | exec
multi | del {b}2 | get {b}2 | exec | clusterscan 0-{b}-0 | migrate 127.0.0.1 1 {b}x 0 10
eval "return redis.call('get', '{b}x')" 1 b | eval "return 1" 1 {b}x
eval "return redis.call('get', 'b')" 1 b | get c
"""
ON_REPLICA_OF_SOURCE = "get b | get {b}x | readonly | get b | get {b}x | readwrite"
ON_TARGET = """
get b | asking | get b | get b | asking | mget b b | asking | mget b {b}x
asking | ping | get b | asking | nosuch | get b | asking | asking | set {b}t 1
asking | multi | set {b}t 2 | get {b}t | exec | get {b}t | asking | multi | get b | get {b}t | exec
multi | asking | get b | exec | asking | move {b}t 1 | asking | spublish b 1 | asking | reset
get b | restore-asking {b}r 0 x | multi | restore-asking {b}r 0 x | exec
migrate 127.0.0.1 1 {b}x 0 10 | asking | eval "return redis.call('get', '{b}t')" 1 {b}t
"""
WHILE_DOWN = """
get c | set c 1 | get a | get d | mget f c | spublish c 1 | multi | get c | exec | dbsize
eval "return redis.call('get', 'c')" 0 | eval "return redis.call('set', 'c', 1)" 0
eval "return 1" 1 c | eval "#!lua;return 1" 1 c | eval "#!lua;return 1" 0
eval "#!lua flags=no-writes;return 1" 1 c
"""


class Shape:
    """Two primaries, and a replica of the first."""

    def __init__(self, nodes):
        self.first, self.second, self.replica = self.nodes = nodes
        self.first("CLUSTER", "ADDSLOTSRANGE", 0, 8000)
        self.second("CLUSTER", "ADDSLOTSRANGE", 8001, 15000)
        for node, other in itertools.combinations(nodes, 2):
            node.meet(other)

    def settle(self):
        self.replica.follow(self.first)
        for node in self.nodes:
            wait_until(lambda: cluster_info(node)["cluster_slots_assigned"] == 15001
                       and cluster_info(node)["cluster_state"] == "ok")
        self.catch_up()

    def catch_up(self):
        caught_up(self.first.server, self.replica.server)

    def play(self, client, text):
        ports = {str(node.port): f"node{number}" for number, node in enumerate(self.nodes)}
        for line in filter(str.strip, re.split(r"[|\n]", text)):
            reply = client(*(word.replace(";", "\n") for word in shlex.split(line)))
            if isinstance(reply, Error):
                reply = re.sub(r"(?<=:)\d+$", lambda port: ports[port[0]], reply)
            yield line, reply

    def transcript(self):
        yield from self.play(self.first, SERVED)
        self.catch_up()
        yield from self.play(self.replica, ON_REPLICA)
        self.second("CLUSTER", "SETSLOT", 3300, "IMPORTING", self.first.id)
        self.first("CLUSTER", "SETSLOT", 3300, "MIGRATING", self.second.id, "TIMEOUT", 0)
        yield from self.play(self.first, ON_SOURCE)
        self.catch_up()
        yield from self.play(self.replica, ON_REPLICA_OF_SOURCE)
        yield from self.play(self.second, ON_TARGET)
        self.first("CONFIG", "SET", "cluster-require-full-coverage", "yes")
        self.first("CLUSTER", "DELSLOTS", 1)
        wait_until(lambda: cluster_info(self.first)["cluster_state"] == "fail")
        for reads, channels in ("no", "yes"), ("yes", "no"):
            self.first("CONFIG", "SET", "cluster-allow-reads-when-down", reads,
                       "cluster-allow-pubsubshard-when-down", channels)
            yield from self.play(self.first, WHILE_DOWN)


def test_routing_agrees_with_valkey(new_server):
    settings = {"cluster_databases": 4, "cluster_require_full_coverage": "no"}
    ours, theirs = (Shape([start_node(new_server, kind, **settings) for _ in range(3)])
                    for kind in ("brisk", "valkey"))
    ours.settle()
    theirs.settle()
    steps = list(zip(ours.transcript(), theirs.transcript(), strict=True))
    assert len(steps) > 250
    differences = [f"{line}: {reply!r}, not {expected!r}"
                   for (line, reply), (_, expected) in steps if reply != expected]
    assert not differences, "\n".join(differences)
