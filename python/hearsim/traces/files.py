"""Finding the files that `workload.trace` names, and unpacking them within limits."""

import glob
import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hearsim._base.text_files import natural_order
from hearsim.errors import InputError

MAX_FILES = 65_536
MAX_FILE_BYTES = 2**30
"""The largest file, after decompression."""
MAX_EXPANSION = 200
"""The largest factor by which a compressed file may expand. Real traces reach about 30."""
_ALWAYS_ALLOWED_BYTES = 16 * 2**20
_PIECE_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_TAR_MAGIC, _TAR_MAGIC_AT = b"ustar", 257


def find_files(path: Path) -> list[Path]:
    """The file itself, the visible files in a folder, or those that match a pattern."""
    try:
        if path.is_file():
            return [path]
        if path.is_dir():
            found = [each for each in path.iterdir() if not each.name.startswith(".")]
        else:
            # Leading folders that exist are taken literally, even if their names hold wildcards.
            folder = next(parent for parent in path.absolute().parents if parent.is_dir())
            pattern = str(path.absolute().relative_to(folder))
            found = [folder / name for name in glob.iglob(pattern, root_dir=folder)]  # noqa: PTH207
        files = [each for each in found if each.is_file()]
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    if not files:
        problem = "the folder holds no files" if path.is_dir() else "there is no such file"
        raise InputError(f'{problem}; name a file, a folder, or a pattern such as "rank-*.json"')
    if len(files) > MAX_FILES:
        raise InputError(f"it names over {MAX_FILES:,} files; name those of fewer ranks")
    return sorted(files, key=lambda file: natural_order(str(file)))


def _read_at_most(stream: IO[bytes] | gzip.GzipFile, most_bytes: int) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(_PIECE_BYTES):
        content.write(piece)
        if content.tell() > MAX_FILE_BYTES:
            raise InputError(f"it holds over {MAX_FILE_BYTES >> 30} GiB; record a shorter run")
        if content.tell() > most_bytes:
            raise InputError(f"it expands over {MAX_EXPANSION} times; decompress it first")
    return content.getvalue()


def _decompressed(data: bytes, most_bytes: int) -> bytes:
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return _read_at_most(gzip.GzipFile(fileobj=io.BytesIO(data)), most_bytes)
    except (OSError, EOFError, zlib.error):
        raise InputError("this gzip file is cut off or damaged; copy it again") from None


def _archived(data: bytes, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Nothing is written to disk. `most_bytes` holds for all the members together."""
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                name = member.name.rpartition("/")[2]
                if not member.isreg() or member.issparse() or name.startswith("."):
                    continue
                stored = data[member.offset_data : member.offset_data + member.size]
                if len(stored) < member.size:
                    raise tarfile.ReadError
                content = _decompressed(stored, most_bytes)
                most_bytes -= len(content)
                yield name, content
            if data[archive.offset : archive.offset + tarfile.BLOCKSIZE] != bytes(
                tarfile.BLOCKSIZE
            ):
                raise tarfile.ReadError
    except InputError:
        raise
    except (tarfile.TarError, ValueError, OverflowError, RecursionError):
        raise InputError("this tar archive is cut off or damaged; copy it again") from None


def contents(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the plain content of a file, or of each file in a tar archive."""
    try:
        with path.open("rb") as file:
            data = _read_at_most(file, MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    most_bytes = max(MAX_EXPANSION * len(data), _ALWAYS_ALLOWED_BYTES)
    data = _decompressed(data, most_bytes)
    if data.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
        yield from _archived(data, most_bytes)
    else:
        yield path.name, data
