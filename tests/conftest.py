"""Fixtures. Whatever uses `variant` runs with one worker and four, on both back ends.

BRISK_SERVER names the binary. BRISK_VARIANTS narrows the variants, as in "1-epoll,4-io_uring".
With BRISK_ROTATE set, each test runs in just one of them, chosen by its name. BRISK_PORTS gives
the ports to use, as in "12000-31999".
"""
import contextlib
import itertools
import os
import zlib

import pytest

from tests.support.replication import AT_ONCE
from tests.support.servers import BRISK, Server, build_preload, peer_program

VARIANTS = os.environ.get("BRISK_VARIANTS", "1-io_uring,1-epoll,4-io_uring,4-epoll").split(",")

# TSan holds each exit for a second to catch races with it, and the tests stop hundreds of servers.
os.environ.setdefault("TSAN_OPTIONS", "atexit_sleep_ms=50")


def pytest_collection_modifyitems(items):
    def has_its_turn(item):
        variant = getattr(item, "callspec", None) and item.callspec.params.get("variant")
        if variant not in VARIANTS:
            return True
        turn = zlib.crc32(item.nodeid.replace(variant, "").encode())
        return variant == VARIANTS[turn % len(VARIANTS)]

    if os.environ.get("BRISK_ROTATE"):
        items[:] = filter(has_its_turn, items)


@pytest.fixture(autouse=True)
def allocator(request, monkeypatch):
    """Under ASan half of the tests check the slabs, and the others, without them, find leaks."""
    if zlib.adler32(request.node.nodeid.encode()) % 2 and "slabs" not in request.fixturenames:
        monkeypatch.setenv("BRISK_NO_SLABS", "1")


@pytest.fixture
def slabs():
    """For a test that needs them."""


@pytest.fixture(params=VARIANTS)
def variant(request):
    workers, backend = request.param.split("-")
    return {"io_threads": int(workers), "io_backend": backend}


@pytest.fixture
def new_server(tmp_path):
    """Makes a server that is not yet started, and checks on it when the test ends."""
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        def make(program=BRISK, folder=None, config_file=None, launcher=(), **settings):
            server = Server(program, folder or tmp_path / f"server{next(numbers)}",
                            {"save": "", "enable_debug_command": "yes", **settings},
                            config_file, launcher)
            stack.callback(server.finish)
            return server
        yield make


@pytest.fixture
def start_brisk(new_server, variant):
    return lambda **settings: new_server(**{**variant, **settings}).start()


@pytest.fixture
def start_peer(new_server):
    return lambda peer, **settings: new_server(peer_program(peer), **settings).start()


@pytest.fixture
def server(start_brisk):
    return start_brisk()


@pytest.fixture
def client(server):
    return server.connect()


@pytest.fixture
def valkey(start_peer):
    return start_peer("valkey")


@pytest.fixture
def start(new_server, start_peer):
    """For replication that depends on the other end rather than on the variant."""
    def start_one(kind="brisk", **settings):
        settings = {**AT_ONCE, "hz": 100, **settings}
        if kind == "brisk":
            return new_server(io_threads=2, **settings).start()
        return start_peer(kind, **settings)
    return start_one


@pytest.fixture(scope="session")
def fault_library(tmp_path_factory):
    return build_preload("faults", tmp_path_factory.mktemp("faults"))


@pytest.fixture
def start_faulty(new_server, variant, fault_library):
    def start(**settings):
        server = new_server(**{"appendonly": "yes", "hz": 100, **variant, **settings})
        server.environment = {
            "LD_PRELOAD": str(fault_library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        return server.start()
    return start
