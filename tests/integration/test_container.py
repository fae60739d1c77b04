"""The image's entry point, as a script and with the Dockerfile's variables."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.servers import ROOT, skip

ENTRY_POINT = ROOT / "packaging/container/entrypoint.sh"
IMAGE = dict(word.split("=") for word in
             re.search("^ENV (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1].split())


@pytest.fixture
def image():
    """Programs that say how they were started, and a volume, where any user can reach them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "data").mkdir()
        shutil.copy(ENTRY_POINT, folder)
        for program in ("brisk-server", "redis-server", "valkey-server", "redis-cli"):
            (folder / program).write_text(
                '#!/bin/sh\nprintf "%s\\n" "$(id -u):$(id -G)" "$(umask)" "${0##*/}" "$@"\n')
            (folder / program).chmod(0o755)
        yield folder


def enter(image, *arguments, user=None, umask=0o022, **variables):
    environment = {**IMAGE, "BRISK_DATA": str(image / "data"),
                   "PATH": f"{image}:/usr/bin:/bin", **variables}
    return subprocess.run([image / ENTRY_POINT.name, *arguments], env=environment, cwd=image,
                          user=user, umask=umask, check=True, capture_output=True,
                          text=True).stdout.splitlines()


def test_what_arguments_start(image):
    for arguments in ([], ["--save", "", "--requirepass", "a b *"], ["/my.conf", "--port", "1"]):
        assert enter(image, *arguments)[1:] == ["0077", "brisk-server", *arguments]
    assert enter(image, "redis-server", "a.conf", umask=0o027)[1:] == [
        "0027", "redis-server", "a.conf"]
    flags = {"VALKEY_EXTRA_FLAGS": "--bind *"}
    assert enter(image, "valkey-server", **flags)[2:] == ["valkey-server", "--bind", "*"]
    assert enter(image, "redis-cli", "ping", **flags)[1:] == ["0022", "redis-cli", "ping"]


def test_root_hands_the_volume_over_and_steps_down(image):
    if os.geteuid():
        skip("changing users needs root")
    dump, outside = image / "data/dump.rdb", image / "outside"
    dump.touch()
    outside.touch()
    (image / "data/link").symlink_to(outside)
    assert enter(image, "redis-cli")[0].startswith("0:")
    assert enter(image, SKIP_DROP_PRIVS="1")[0].startswith("0:")
    assert enter(image, user=1234)[0].startswith("1234:")
    assert enter(image, SKIP_FIX_PERMS="1")[0] == "999:999" and dump.stat().st_uid == 0
    assert enter(image, image / "redis-server")[0] == "999:999"
    assert [path.stat().st_uid for path in (dump.parent, dump, outside)] == [999, 999, 0]


@pytest.mark.parametrize("line, expected", [("", b"no"), ("protected-mode yes", b"yes")])
def test_protected_mode_is_off_unless_asked_for(new_server, tmp_path, line, expected):
    file = tmp_path / "redis.conf"
    file.write_text(line)
    server = new_server(config_file=file, launcher=[ENTRY_POINT])
    server.environment = {**IMAGE, "SKIP_DROP_PRIVS": "1"}
    assert server.start().connect()("CONFIG", "GET", "protected-mode")[1] == expected


def test_a_bad_default_stops_the_start(new_server):
    server = new_server()
    server.environment = {"BRISK_PROTECTED_MODE": "off"}
    assert "BRISK_PROTECTED_MODE: argument must be 'yes' or 'no'" in server.refuses_to_start()
