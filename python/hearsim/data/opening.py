"""Finding the files that a path names, and which of their arrays are which rank's."""

import glob
import os
import re
from collections.abc import Mapping
from math import prod
from pathlib import Path

from hearsim._base.labels import printable
from hearsim._base.text_files import natural_order
from hearsim.data import binary, table
from hearsim.data.array import InputArray, Part, Tensor
from hearsim.data.tensors import Tensors, listing, parts_by_rank
from hearsim.errors import InputError, located

_SUFFIXES = (".npy", ".npz", ".safetensors", ".csv", ".tsv", ".txt")
# A rank's only array, or with a second group one of its tensors.
_RANK_NAME = re.compile(r"((?:rank|host|worker|gpu|arr)[ _-]?\d+)(?:[./](.+))?", re.IGNORECASE)
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")


def _is_safetensors(start: bytes) -> bool:
    """It opens with its header's length in 8 bytes, so the first few can spell anything."""
    return start[8:9] == b"{" and start[4:8] == bytes(4)


def _read(path: Path, text_dtype: str) -> tuple[dict[str, Tensor], bool]:
    """A file's arrays in the order of their names, and whether the file is text."""
    with path.open("rb") as file:
        start = file.read(10)
    suffix, is_text = path.suffix.lower(), False
    if _is_safetensors(start):
        tensors = binary.read_safetensors(path)
    elif start.startswith(_ZIP_STARTS) or (suffix == ".npz" and start.startswith(b"PK")):
        tensors = binary.read_npz(path)
    elif start.startswith(b"\x80"):
        raise InputError("this is a pickle, which is never loaded; save it with numpy.save")
    elif start.startswith(b"\x93NUMPY") or (suffix == ".npy" and b"\x93NUMPY".startswith(start)):
        tensors = binary.read_npy(path)
    elif suffix in _SUFFIXES[:3]:
        raise InputError(f"this is not a {suffix} file; save it again, or rename it if it is CSV")
    else:
        values, is_text = table.read_table(path, text_dtype), True
        tensors = {"": Tensor(values.shape, text_dtype, lambda: values)}
    if not tensors:
        raise InputError("it holds no array; save it again")
    return {name: tensors[name] for name in sorted(tensors, key=natural_order)}, is_text


def _selected(tensors: Mapping[str, Tensor], name: str | None) -> dict[str, Tensor]:
    """The tensor of this name, or else all that it matches with `*` for any text."""
    if name is None:
        return dict(tensors)
    if name in tensors:
        return {name: tensors[name]}
    pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.DOTALL)

    def matches(key: str) -> bool:
        of_rank = _RANK_NAME.fullmatch(key)
        return any(pattern.fullmatch(n) for n in (key, (of_rank and of_rank[2]) or key))

    if found := {key: tensor for key, tensor in tensors.items() if matches(key)}:
        return found
    held = listing(list(tensors)) or "only an unnamed one"
    raise InputError(f'it has no array "{name}"; it has {held}')


def _text_note(is_text: bool, dtype: str) -> str | None:
    return f"Text has no type, so the input was read as {dtype}." if is_text else None


def _several(path: Path, names: list[str]) -> str:
    choice = printable(names[0])
    return f"it holds several arrays ({listing(names)}); choose one as {path.name}:{choice}"


def _one_file(path: Path, name: str | None, text_dtype: str, *, take_all: bool) -> Tensors:
    stored, is_text = _read(path, text_dtype)
    tensors = _selected(stored, name)
    names = list(tensors)
    of_ranks = [found for key in names if (found := _RANK_NAME.fullmatch(key))]
    if len(names) > 1 and len(of_ranks) == len(names):
        ranks: dict[str, dict[str, Tensor]] = {}
        for found in of_ranks:
            ranks.setdefault(found[1], {})[found[2] or ""] = tensors[found[0]]
        return Tensors((path,), len(ranks), parts_by_rank(ranks))

    shapes = [tensor.shape for tensor in tensors.values()]
    note = _text_note(is_text, text_dtype)
    if len(names) > 1:
        if name is None and not take_all:
            raise InputError(f"{_several(path, names)}, or all as {path.name}:*")
        if len({shape[:1] for shape in shapes}) > 1 or max(map(len, shapes)) < 2:
            raise InputError(
                f"{_several(path, names)}; together they need the ranks as their first axis, "
                "or one file for each rank"
            )
        note = f"The first axis of each of the {len(names):,} arrays was taken for the ranks."
    elif len(shapes[0]) < 2 or (len(shapes[0]) > 2 and name is None):
        raise InputError(f"its shape is {shapes[0]}; reshape it to (ranks, elements)")
    parts = [Part(key, each.dtype, prod(each.shape[1:]), each) for key, each in tensors.items()]
    return Tensors((path,), shapes[0][0], parts, note)


def _many_files(files: list[Path], name: str | None, text_dtype: str) -> Tensors:
    if not files:
        raise InputError(f"it names no data file ({', '.join(_SUFFIXES)})")
    files.sort(key=lambda file: natural_order(str(file)))
    folder = os.path.commonpath([file.parent for file in files])
    ranks, any_text = {}, False
    for file in files:
        label = str(file.relative_to(folder))
        with located(label):
            tensors, is_text = _read(file, text_dtype)
            ranks[label] = _selected(tensors, name)
        any_text |= is_text
    return Tensors(tuple(files), len(ranks), parts_by_rank(ranks), _text_note(any_text, text_dtype))


def _matching_files(path: Path) -> list[Path]:
    return [Path(file) for file in glob.glob(str(path))]  # noqa: PTH207


def _split_name(path: Path) -> tuple[Path, str | None]:
    """At the first colon that follows the name of something. A tensor's may hold slashes."""
    text = str(path)
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return path, None
    for colon in re.finditer(r"(?<=.):(?=.)", text):
        before, name = Path(text[: colon.start()]), text[colon.end() :]
        if before.is_file() or (not _matching_files(path) and _matching_files(before)):
            return before, name
    if found := re.fullmatch(r"(.+?):(.+)", path.name):
        return path.with_name(found[1]), found[2]
    return path, None


def _open(path: Path, text_dtype: str, *, take_all: bool) -> Tensors:
    try:
        path, name = _split_name(path)
        if path.is_dir():
            files = [
                f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and f.name[0] != "."
            ]
            return _many_files(files, name, text_dtype)
        if not path.exists() and re.search(r"[*?[]", str(path)):
            return _many_files(_matching_files(path), name, text_dtype)
        if path.exists() and not path.is_file():
            raise InputError("this is not a regular file; save the data in one")
        return _one_file(path, name, text_dtype, take_all=take_all)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from None


def open_tensors(path: Path, text_dtype: str = "float32") -> Tensors:
    """A file, or a folder or pattern of one file per rank. `:NAME` or `:PREFIX*` picks tensors."""
    return _open(path, text_dtype, take_all=True)


def open_input(path: Path, text_dtype: str = "float32") -> InputArray:
    """As `open_tensors`, for one call: the tensors must have one type."""
    tensors = _open(path, text_dtype, take_all=False)
    if len(tensors.dtypes) > 1:
        raise InputError(
            f"it mixes {' and '.join(sorted(tensors.dtypes))}; "
            "add :NAME or :PREFIX* to the path to take arrays of one type"
        )
    return tensors.vector(tensors.dtypes[0])
