"""Lines for the user, and files whose loss must not fail a job."""

import os
import sys
from pathlib import Path


def say(text: str) -> None:
    sys.stderr.write(f"hear: {text}\n")
    sys.stderr.flush()


def write_whole(path: Path, text: str) -> bool:
    """Writes all of the file, or else leaves it as it was and returns False."""
    draft = Path(f"{path}.{os.getpid()}.part")
    try:
        # The renaming would put a file in the place of a pipe, or of a device such as /dev/null.
        if path.exists() and not path.is_file():
            return False
        try:
            draft.write_text(text, "utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError:
        return False
    return True
