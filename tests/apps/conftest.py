"""Real client libraries and job queues, unchanged, against Brisk with four workers."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import skip

HERE = Path(__file__).parent


@pytest.fixture
def variant():
    return {"io_threads": 4}


@pytest.fixture(scope="session")
def node_modules():
    """Installs the pinned packages, unless they are there already."""
    if not shutil.which("npm"):
        skip("npm is not installed")
    pinned, installed = HERE / "package-lock.json", HERE / "node_modules" / ".package-lock.json"
    if not installed.exists() or installed.stat().st_mtime < pinned.stat().st_mtime:
        subprocess.run(["npm", "ci"], cwd=HERE, check=True, timeout=300)


@pytest.fixture
def run_node(node_modules, server):
    """Runs a program of this folder against the server, and returns the JSON that it prints."""
    def run(program):
        done = subprocess.run(["node", HERE / program, str(server.port)], capture_output=True,
                              text=True, timeout=120)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return json.loads(done.stdout)
    return run
