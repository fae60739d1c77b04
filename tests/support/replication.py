"""Joins servers into primaries and replicas."""
from tests.support.servers import wait_until

AT_ONCE = {"repl_diskless_sync_delay": 0}


def info(server, *sections):
    client = server.connect()
    try:
        return client.info(*sections)
    finally:
        client.close()


def address(server):
    return f"127.0.0.1 {server.port}"


def caught_up(primary, *replicas):
    """Waits until each replica follows the primary's history, and has all of it."""
    watchers = [server.connect() for server in (primary, *replicas)]

    def agree():
        first, *rest = (watcher.info("replication") for watcher in watchers)
        assert not any("unable to" in other.get("master_link_error", "") for other in rest), rest
        return all(other.get("master_link_status") == "up"
                   and other["master_replid"] == first["master_replid"]
                   and other["slave_repl_offset"] == first["master_repl_offset"] for other in rest)
    wait_until(agree)


def follow(replica, primary):
    assert replica.connect()("REPLICAOF", "127.0.0.1", primary.port) == "OK"
    caught_up(primary, replica)


def syncs(server):
    """How many (full, partial) syncs it has served."""
    stats = info(server, "stats")
    return stats["sync_full"], stats["sync_partial_ok"]
