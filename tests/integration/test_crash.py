import signal

import pytest

from tests.support.servers import BRISK, Server, wait_until


@pytest.fixture
def doomed(tmp_path, variant):
    settings = {**variant, "save": "", "enable_debug_command": "yes"}
    server = Server(BRISK, tmp_path, settings, launcher=["prlimit", "--core=0"]).start()
    yield server
    server.kill()


def test_a_failed_check_names_the_version_the_command_and_the_stack(doomed):
    doomed.connect().send("DEBUG", "PANIC")
    assert doomed.process.wait(30) != 0
    log = doomed.log()
    assert "cannot go on: DEBUG PANIC" in log
    assert "crashed on signal 6, running the command debug" in log
    assert "Brisk 0." in log and log.count("brisk-server(") >= 3


def test_a_fatal_signal_is_explained(doomed):
    doomed.process.send_signal(signal.SIGSEGV)
    wait_until(lambda: doomed.process.poll() is not None)
    assert "crashed on signal 11, running no command" in doomed.log()
