"""The lock that keeps two commands from writing to one `--out` at the same time."""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hearsim.errors import InputError

_log = logging.getLogger(__name__)


def _is_still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


def _acquire(lock_file: Path, out: Path) -> int | None:
    """The descriptor that holds the lock, or None if the file system has no locks."""
    while True:
        try:
            descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise InputError(f"--out: cannot open {lock_file}: {error.strerror}") from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InputError(
                f"--out: another command is writing to {out}; "
                "wait for it to end, or name another --out"
            ) from None
        except OSError as error:  # as on Lustre, if it is mounted with noflock
            os.close(descriptor)
            _log.warning(
                "hear: cannot lock %s (%s); make sure that no other command writes there",
                out,
                error.strerror,
            )
            return None
        if _is_still_at(lock_file, descriptor):
            return descriptor
        os.close(descriptor)  # its last holder removed this file after we opened it


@contextmanager
def locked(lock_file: Path, out: Path) -> Iterator[None]:
    """Raises InputError at once if another command holds the lock.

    The kernel releases it when its holder dies, so a file that is left behind locks nothing.
    The lock is on a file because NFS does not show a folder's lock to other hosts.
    """
    descriptor = _acquire(lock_file, out)
    try:
        yield
    finally:
        with suppress(OSError):
            lock_file.unlink()
        if descriptor is not None:
            os.close(descriptor)
