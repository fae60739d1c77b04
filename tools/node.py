"""The npm packages that the application tests and the benchmark run."""
import fcntl
import subprocess
from pathlib import Path

APPS = Path(__file__).resolve().parent.parent / "tests/apps"


def install_packages() -> None:
    """Installs the pinned versions if they are missing. Callers take turns: npm starts afresh."""
    pinned, installed = APPS / "package-lock.json", APPS / "node_modules/.package-lock.json"
    with open(pinned) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists() or installed.stat().st_mtime < pinned.stat().st_mtime:
            subprocess.run(["npm", "ci", "--loglevel=error"], cwd=APPS, check=True, timeout=300,
                           stdout=subprocess.DEVNULL)
