"""One process at a time, also on shared file systems that have no locks."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from distneuro.errors import UserError

LEASE_SECONDS = 15.0
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def acquire(path: Path, seconds: float) -> filelock.BaseFileLock:
    """A held lock, which ends with its process; `filelock.Timeout` if another holds it for `seconds`."""
    lock: filelock.BaseFileLock = filelock.FileLock(path, fallback_to_soft=False, thread_local=False)
    try:
        lock.acquire(timeout=seconds)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        lock = filelock.SoftFileLease(f"{path}.lease", lease_duration=LEASE_SECONDS, thread_local=False)
        lock.acquire(timeout=seconds + LEASE_SECONDS)
    return lock


def claim(folder: Path) -> filelock.BaseFileLock:
    """Create a run's or a sweep's folder if need be, and hold it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return acquire(folder / ".lock", 1.0)
    except filelock.Timeout:
        raise UserError(f"The run in {folder} is still going. Wait for it, or stop it first.") from None
    except OSError as error:
        raise UserError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    lock = claim(folder)
    try:
        yield
    finally:
        lock.release()
