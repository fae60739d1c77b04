"""The existing tools work on Brisk: Sentinel for failover, and twemproxy for sharding."""
import shutil
import socket
import subprocess

from tests.support.replication import AT_ONCE, address, caught_up
from tests.support.resp import Client
from tests.support.servers import Server, free_port, peer_program, skip, wait_until


def test_sentinel_fails_over_and_brings_the_old_primary_back(new_server, tmp_path):
    def start(name, *lines):
        file = tmp_path / f"{name}.conf"
        file.write_text("".join(f"{line}\n" for line in lines))
        return new_server(config_file=file, io_threads=2, **AT_ONCE).start()

    old = start("old")
    heir = start("heir", f"replicaof {address(old)}", "replica-priority 1")
    other = start("other", f"replicaof {address(old)}")
    old.connect()("SET", "before", 1)
    caught_up(old, heir, other)

    file = tmp_path / "sentinel.conf"
    # Sentinel pings once a second; with no more patience than that it can fail a healthy primary.
    file.write_text(f"sentinel monitor group {address(old)} 1\n"
                    "sentinel down-after-milliseconds group 2500\n"
                    "sentinel failover-timeout group 5000\n")
    sentinel = Server(peer_program("valkey", "sentinel"), tmp_path / "sentinel", {}, file).launch()
    try:
        wait_until(lambda: sentinel.log().count("+slave") == 2)
        watcher = sentinel.connect()
        wait_until(lambda: str(watcher("SENTINEL", "REPLICAS", "group")).count("b'ok'") == 2)
        old.kill()
        wait_until(lambda: watcher("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "group")[1]
                   == b"%d" % heir.port, timeout=60)
        assert heir.connect()("SET", "after", 1) == "OK"
        old.start()
        # Sentinel disconnects the clients of a server that it demotes, so none is used to watch.
        wait_until(lambda: f"Following the primary 127.0.0.1:{heir.port}" in old.log(), timeout=60)
    finally:
        sentinel.finish()
    caught_up(heir, old, other)
    for server in old, other:
        assert server.connect()("MGET", "before", "after") == [b"1", b"1"]
        assert f"replicaof {address(heir)}" in server.config_file.read_text()
    assert "replicaof" not in heir.config_file.read_text()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_twemproxy_shards_over_several_servers(new_server, tmp_path):
    program = shutil.which("nutcracker") or shutil.which("/usr/sbin/nutcracker")
    if not program:
        skip("nutcracker is not installed")
    shards = [new_server().start() for _ in range(3)]
    port, file = free_port(), tmp_path / "nutcracker.yml"
    file.write_text(f"pool:\n  listen: 127.0.0.1:{port}\n  redis: true\n  hash: murmur\n"
                    "  distribution: ketama\n  servers:\n" + "".join(
                        f"    - 127.0.0.1:{shard.port}:1 shard{number}\n"
                        for number, shard in enumerate(shards)))
    proxy = subprocess.Popen([program, "-c", file, "-o", tmp_path / "nutcracker.log",
                              "-a", "127.0.0.1", "-s", str(free_port())])
    try:
        wait_until(lambda: listens(port))
        client = Client(("127.0.0.1", port))
        keys = [b"key:%d" % number for number in range(300)]
        assert client.pipeline(["SET", key, key] for key in keys) == ["OK"] * len(keys)
        assert client("MGET", *keys) == keys
        sizes = [shard.connect()("DBSIZE") for shard in shards]
        assert sum(sizes) == len(keys) and all(sizes)
        assert client("DEL", *keys) == len(keys)
        client.close()
    finally:
        proxy.kill()
        proxy.wait()
