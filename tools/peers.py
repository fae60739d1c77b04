"""Finds the reference servers, fetching them from conda-forge where micromamba exists."""
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

PACKAGES = {"valkey": "valkey-server=9.1.0", "redis": "redis-server=8.8.0"}


class PeerUnavailable(Exception):
    pass


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "brisk" / "peers"


def fetch(peer: str, prefix: Path) -> None:
    if not shutil.which("micromamba"):
        raise PeerUnavailable(f"{PACKAGES[peer]} is needed: install micromamba, or set "
                              f"{peer.upper()}_SERVER to the server's path")
    result = subprocess.run(
        ["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge",
         PACKAGES[peer]], capture_output=True, text=True)
    if result.returncode:
        raise PeerUnavailable(f"micromamba could not fetch {PACKAGES[peer]}: {result.stderr}")


def program(peer: str, name: str = "server") -> Path:
    """The path of, say, valkey-server or valkey-cli. Each peer has a prefix of its own."""
    named = os.environ.get(f"{peer.upper()}_SERVER")
    if named:
        return Path(named) if name == "server" else Path(named).parent / f"{peer}-{name}"
    prefix = cache_folder() / peer
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(prefix.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "bin" / f"{peer}-server").exists():
            fetch(peer, prefix)
    return prefix / "bin" / f"{peer}-{name}"
