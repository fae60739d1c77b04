import gc
import subprocess
import sys

import pytest
from celery import chain, chord, group

from tests.apps.celery_tasks import add, app, flaky, total
from tests.support.servers import ROOT

PATIENCE = 60


@pytest.fixture
def worker(server, monkeypatch):
    """Two processes, with Brisk as broker and as result backend."""
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{server.port}/0")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", f"redis://127.0.0.1:{server.port}/1")
    process = subprocess.Popen(
        [sys.executable, "-m", "celery", "-A", "tests.apps.celery_tasks", "worker",
         "--concurrency", "2", "--without-mingle", "--hostname", "worker@test"], cwd=ROOT)
    yield
    # A result unsubscribes when it is collected, which needs the server.
    gc.collect()
    app.close()
    process.terminate()
    assert process.wait(PATIENCE) == 0


def test_celery(worker):
    assert group(add.s(n, n) for n in range(100))().get(PATIENCE) == list(range(0, 200, 2))
    assert chain(add.s(1, 2), add.s(30), add.s(400))().get(PATIENCE) == 433
    assert chord(add.s(n, 1) for n in range(20))(total.s()).get(PATIENCE) == 210
    assert add.apply_async((1, 1), countdown=0.2, priority=6).get(PATIENCE) == 2
    assert flaky.delay(2).get(PATIENCE) == 2
    with pytest.raises(ValueError, match="not yet"):
        flaky.delay(3).get(PATIENCE)
    assert app.control.ping(["worker@test"], timeout=PATIENCE) == [{"worker@test": {"ok": "pong"}}]
