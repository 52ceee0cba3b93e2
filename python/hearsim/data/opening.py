"""Finding the files that a path names, and which of their arrays are which rank's."""

import glob
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import prod
from pathlib import Path

from hearsim._base.labels import listing, printable
from hearsim._base.text_files import NotTextError, natural_order
from hearsim.data import binary, formats, table
from hearsim.data.array import InputArray, Part, Tensor
from hearsim.data.tensors import Tensors, parts_by_rank
from hearsim.errors import InputError, located

# A rank's only array, or with a second group one of its tensors.
_RANK_NAME = re.compile(r"((?:rank|host|worker|gpu|arr)[ _-]?\d+)(?:[./](.+))?", re.IGNORECASE)
_READERS = {
    ".npy": binary.read_npy,
    ".npz": binary.read_npz,
    ".safetensors": binary.read_safetensors,
}


def _read_text(path: Path, dtype: str) -> Tensor:
    try:
        values = table.read_table(path, dtype)
    except InputError as error:
        if kind := formats.unsupported_by_suffix(path):
            raise kind.error() from None
        if isinstance(error, NotTextError):
            raise InputError(
                "this is neither text nor a known binary format; "
                "save it with numpy.save, as safetensors or as CSV"
            ) from None
        raise
    return Tensor(values.shape, dtype, lambda: values)


def _read(path: Path, name: str | None, text_dtype: str) -> tuple[dict[str, Tensor], bool]:
    """The arrays that `name` selects, in the order of their names, and whether the file is text."""
    found = formats.detect(path)
    stored = {"": _read_text(path, text_dtype)} if found == "text" else _READERS[found](path)
    if not stored:
        raise InputError("it holds no array; save it again")
    tensors = _selected({key: stored[key] for key in sorted(stored, key=natural_order)}, name)
    for key, tensor in tensors.items():
        if tensor.refusal:
            raise InputError(
                f'array "{printable(key)}": {tensor.refusal}' if key else tensor.refusal
            )
    return tensors, found == "text"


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
    tensors, is_text = _read(path, name, text_dtype)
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
        raise InputError(f"it names no data file ({', '.join(formats.SUFFIXES)})")
    files.sort(key=lambda file: natural_order(str(file)))
    folder = os.path.commonpath([file.parent for file in files])
    ranks, any_text = {}, False
    for file in files:
        label = str(file.relative_to(folder))
        with located(label):
            ranks[label], is_text = _read(file, name, text_dtype)
        any_text |= is_text
    return Tensors(tuple(files), len(ranks), parts_by_rank(ranks), _text_note(any_text, text_dtype))


def _refuse_unsupported(files: list[Path]) -> None:
    """Raises InputError with the cause, for the commonest suffix among these files."""
    if not files:
        return
    ((suffix, _),) = Counter(file.suffix for file in files).most_common(1)
    alike = [file for file in files if file.suffix == suffix]
    with located(f"its {suffix} files cannot be read: {printable(alike[0].name)}"):
        _read(alike[0], None, "float64")
    raise InputError(
        f"its {suffix} files count as data only if a pattern names them; add /*{suffix} to the path"
    )


def _folder(path: Path, name: str | None, text_dtype: str) -> Tensors:
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    files = [entry for entry in entries if entry.suffix.lower() in formats.SUFFIXES]
    others = [
        entry
        for entry in entries
        if entry.suffix.lower() not in formats.SUFFIXES and entry.is_file()
    ]
    unsupported = [file for file in others if formats.unsupported_by_suffix(file)]
    # JSON beside data is its metadata, unless there is nothing else.
    skipped = [file for file in unsupported if file.suffix.lower() != ".json"]
    if not files:
        _refuse_unsupported(skipped or unsupported or [file for file in others if file.suffix])
        if entries:
            raise InputError(
                f"it holds no data file ({', '.join(formats.SUFFIXES)}), only "
                f"{listing([entry.name for entry in entries])}; name a subfolder, or a pattern"
            )
    try:
        tensors = _many_files(files, name, text_dtype)
    except InputError:
        if not any(file.suffix.lower() in formats.BINARY_SUFFIXES for file in files):
            _refuse_unsupported(skipped)  # the text is more likely a log than the data
        raise
    return replace(tensors, skipped_files=[file.name for file in skipped])


def _matching_files(path: Path) -> list[Path]:
    return [Path(file) for file in glob.glob(str(path))]  # noqa: PTH207


def _split_name(path: Path) -> tuple[Path, str | None]:
    """Split PATH:NAME at the first colon that follows an existing path. NAME may hold slashes."""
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
            return _folder(path, name, text_dtype)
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
