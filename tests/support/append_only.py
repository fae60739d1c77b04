"""For tests of the append-only file."""
from tests.support.servers import wait_until

FOLDER = "appendonlydir"
MANIFEST = "appendonly.aof.manifest"


def parts(server):
    """The paths that the manifest lists."""
    folder = server.folder / FOLDER
    return [folder / line.split()[1] for line in (folder / MANIFEST).read_text().splitlines()]


def has_only_listed_files(server):
    folder = server.folder / FOLDER
    return set(folder.iterdir()) == {*parts(server), folder / MANIFEST}


def wait_for_rewrite(client):
    def is_done():
        info = client.info("persistence")
        return not info["aof_rewrite_in_progress"] and not info["aof_rewrite_scheduled"]

    wait_until(is_done)
    assert client.info("persistence")["aof_last_bgrewrite_status"] == "ok"


def crash_and_restart(server):
    """Returns a new client."""
    server.kill()
    return server.start().connect()
