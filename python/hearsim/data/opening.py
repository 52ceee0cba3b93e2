"""Finding the files that a path names, and which of their arrays are which rank's."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from hearsim.data import binary, table
from hearsim.data.array import InputArray, Tensor
from hearsim.errors import InputError, located
from hearsim.scenario_files import natural_order

_SUFFIXES = (".npy", ".npz", ".safetensors", ".csv", ".tsv", ".txt")
_RANK_NAME = re.compile(r"(rank|host|worker|gpu|arr)[ _-]?\d+", re.IGNORECASE)
_LISTED = 6


def _listing(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (", ..." if len(names) > _LISTED else "")


def _tensors(path: Path, name: str | None, text_dtype: str) -> tuple[dict[str, Tensor], bool]:
    """A file's arrays or the named one, and whether the file is text."""
    with path.open("rb") as file:
        start = file.read(10)
    suffix, is_text = path.suffix.lower(), False
    if start.startswith(b"PK"):
        tensors = binary.read_npz(path)
    elif start[8:9] == b"{" and start[5:8] == bytes(3):
        tensors = binary.read_safetensors(path)
    elif start.startswith(b"\x80"):
        raise InputError("this is a pickle, which is never loaded; save it with numpy.save")
    elif start.startswith(b"\x93NUMPY") or (suffix == ".npy" and b"\x93NUMPY".startswith(start)):
        tensors = binary.read_npy(path)
    elif suffix in _SUFFIXES[:3]:
        raise InputError(f"this is not a {suffix} file; save it again, or rename it if it is CSV")
    else:
        values, is_text = table.read_table(path, text_dtype), True
        tensors = {"": Tensor(values.shape, text_dtype, lambda: values)}
    names = sorted(tensors, key=natural_order)
    if not names:
        raise InputError("it holds no array; save it again")
    if name is not None and name not in tensors:
        raise InputError(
            f'it has no array "{name}"; it has {_listing(names) or "only an unnamed one"}'
        )
    return {key: tensors[key] for key in names if name in (None, key)}, is_text


def _require_no_gap(names: Sequence[str]) -> None:
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    if len({len(found) for found in numbers}) > 1:
        raise InputError(f"these are not numbered alike: {_listing(names)}; name only the ranks'")
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    if len(varying) != 1:
        return
    for expected, (number, name) in enumerate(
        zip(varying[0], names, strict=True), min(varying[0][0], 1)
    ):
        if number != expected:
            raise InputError(
                f"{name} stands where rank {expected} should; one is missing or there twice"
            )


def _by_rank(files: Sequence[Path], ranks: dict[str, list[Tensor]], note: str | None) -> InputArray:
    _require_no_gap(list(ranks))
    held = {
        name: (sum(t.size for t in row), sorted({t.dtype for t in row}))
        for name, row in ranks.items()
    }
    first, (count, dtypes) = next(iter(held.items()))
    if len(dtypes) > 1:
        raise InputError(
            f"{first} mixes {' and '.join(dtypes)}; add :NAME to the path to take one array"
        )
    for name, (own_count, own_dtypes) in held.items():
        if (own_count, own_dtypes) != (count, dtypes):
            raise InputError(
                f"{name} holds {own_count:,} of {', '.join(own_dtypes)}, but {first} holds "
                f"{count:,} of {dtypes[0]}; every rank needs the same"
            )
    return InputArray(tuple(files), len(ranks), count, dtypes[0], list(ranks.values()), note)


def _text_note(is_text: bool, dtype: str) -> str | None:
    return f"Text has no type, so the input was read as {dtype}." if is_text else None


def _one_file(path: Path, name: str | None, text_dtype: str) -> InputArray:
    tensors, is_text = _tensors(path, name, text_dtype)
    if len(tensors) > 1 and all(map(_RANK_NAME.fullmatch, tensors)):
        return _by_rank([path], {key: [tensor] for key, tensor in tensors.items()}, None)
    if len(tensors) > 1:
        names = list(tensors)
        raise InputError(
            f"it holds several arrays ({_listing(names)}); choose one as {path.name}:{names[0]}"
        )
    (matrix,) = tensors.values()
    if len(matrix.shape) != 2:
        raise InputError(f"its shape is {matrix.shape}; reshape it to (ranks, elements)")
    ranks, count = matrix.shape
    return InputArray((path,), ranks, count, matrix.dtype, matrix, _text_note(is_text, text_dtype))


def _many_files(files: list[Path], name: str | None, text_dtype: str) -> InputArray:
    if not files:
        raise InputError(f"it names no data file ({', '.join(_SUFFIXES)})")
    files.sort(key=lambda file: natural_order(str(file)))
    folder = os.path.commonpath([file.parent for file in files])
    ranks, any_text, arrays = {}, False, None
    for file in files:
        label = str(file.relative_to(folder))
        with located(label):
            tensors, is_text = _tensors(file, name, text_dtype)
            if arrays not in (None, list(tensors)) and len(tensors) > 1:
                raise InputError(f"its arrays are not named as those of {files[0].name}")
        ranks[label], arrays = list(tensors.values()), list(tensors)
        any_text |= is_text
    return _by_rank(files, ranks, _text_note(any_text, text_dtype))


def open_input(path: Path, text_dtype: str = "float32") -> InputArray:
    """A file, or a folder or pattern of one file per rank. `:NAME` picks an array."""
    try:
        name = None
        if not path.exists() and (found := re.fullmatch(r"(.+?):(.+)", path.name)):
            path, name = path.with_name(found[1]), found[2]
        if path.is_dir():
            files = [
                f for f in path.iterdir() if f.suffix.lower() in _SUFFIXES and f.name[0] != "."
            ]
            return _many_files(files, name, text_dtype)
        if not path.exists() and re.search(r"[*?[]", str(path)):
            return _many_files([Path(f) for f in glob.glob(str(path))], name, text_dtype)  # noqa: PTH207
        if path.exists() and not path.is_file():
            raise InputError("this is not a regular file; save the data in one")
        return _one_file(path, name, text_dtype)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from None
