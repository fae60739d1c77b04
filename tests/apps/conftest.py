"""Real client libraries and job queues, unchanged, against Brisk with four workers."""
import functools
import json
import shutil
import subprocess

import pytest

from tests.support.servers import skip
from tools.node import APPS, install_packages


@pytest.fixture
def variant():
    return {"io_threads": 4}


@pytest.fixture(scope="session")
def node_modules():
    if not shutil.which("npm"):
        skip("npm is not installed")
    install_packages()


@pytest.fixture
def run_node_at(node_modules):
    """Runs a program of this folder against a port, and returns the JSON that it prints."""
    def run(port, program, *arguments):
        done = subprocess.run(["node", APPS / program, str(port), *arguments],
                              capture_output=True, text=True, timeout=120)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return json.loads(done.stdout)
    return run


@pytest.fixture
def run_node(run_node_at, server):
    return functools.partial(run_node_at, server.port)
