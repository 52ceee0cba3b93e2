"""The pre-shared key that authenticates the shim's key exchange."""

import os
import secrets
from pathlib import Path

from hearsim.errors import InputError, RunError

_KEY_BYTES = 32


def keygen(file: str | os.PathLike[str]) -> Path:
    """Write a new key that only its owner can read. An existing file or link is never touched."""
    path = Path(file)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(f"{path} exists; remove it first, or name another file") from None
    except OSError as error:
        raise InputError(f"{path} cannot be created: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "w", encoding="ascii") as stream:
            os.fchmod(descriptor, 0o600)  # whatever the umask took away
            stream.write(secrets.token_hex(_KEY_BYTES) + "\n")
            stream.flush()
            os.fsync(descriptor)
    except OSError as error:
        path.unlink()
        raise RunError(f"{path} cannot be written: {error.strerror}") from None
    except BaseException:  # an interrupt
        path.unlink()
        raise
    return path
