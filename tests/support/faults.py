"""Makes the disk of a server from `start_faulty` fail or stall."""
import contextlib


@contextlib.contextmanager
def fault(server, name):
    """The names are in support/faults.c."""
    (server.folder / name).touch()
    try:
        yield
    finally:
        (server.folder / name).unlink()
