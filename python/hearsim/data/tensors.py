"""Every rank's named tensors, which may differ in type, and the vectors that they make."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hearsim import _native
from hearsim._base.labels import listing, printable
from hearsim.data.array import InputArray, Part, Tensor
from hearsim.errors import InputError

REAL_TYPES = ("float16", "bfloat16", "float32", "float64")
PART_TYPES = {"complex64": "float32", "complex128": "float64"}
COMPLEX_NOTE = (
    "A complex sum is a real sum of twice as many elements, so each part counts as one element."
)


def _in_parts(part: Part) -> Part:
    if (real := PART_TYPES.get(part.dtype)) is None:
        return part
    if isinstance(part.stored, Tensor):
        return Part(part.name, real, 2 * part.count, part.stored.in_parts(real))
    return Part(part.name, real, 2 * part.count, [each.in_parts(real) for each in part.stored])


@dataclass(frozen=True)
class Tensors:
    files: tuple[Path, ...]
    ranks: int
    parts: Sequence[Part]
    note: str | None = None  # tells the user what was assumed
    skipped_files: Sequence[str] = ()  # in their folder, but of a format that is not read

    @property
    def dtypes(self) -> list[str]:
        """The type with the most elements comes first."""
        counts: dict[str, int] = {}
        for part in self.parts:
            counts[part.dtype] = counts.get(part.dtype, 0) + part.count
        return sorted(counts, key=lambda dtype: -counts[dtype])

    @property
    def real_dtypes(self) -> list[str]:
        held = {part.dtype for part in self.parts if part.count}
        return [dtype for dtype in self.dtypes if dtype in REAL_TYPES and dtype in held]

    @property
    def has_complex(self) -> bool:
        return any(part.dtype in PART_TYPES for part in self.parts)

    def in_parts(self) -> "Tensors":
        """With each complex value as two real ones, which is how the schemes sum it."""
        return replace(self, parts=[_in_parts(part) for part in self.parts])

    def note_on_others(self, taken: Collection[str]) -> str | None:
        """Names the tensors that are of none of these types, and the skipped files."""
        others = [f"{p.name} ({p.dtype})" for p in self.parts if p.dtype not in taken and p.count]
        note = f"Left out for their type: {listing(others)}." if others else None
        return self._with_skipped_files(note)

    def _with_skipped_files(self, note: str | None) -> str | None:
        if not self.skipped_files:
            return note
        return f"{note or ''} Left out for their format: {listing(self.skipped_files)}.".lstrip()

    def vector(self, dtype: str, stored_as: Collection[str] = ()) -> InputArray:
        """The tensors of `dtype`, or those of the types `stored_as` rounded to it, end to end."""
        parts = [part for part in self.parts if part.dtype in (stored_as or [dtype])]
        if dtype not in _native.dtypes:
            name = printable(parts[0].name)
            raise InputError(f'"{name}" holds {dtype}; convert it to float16 or wider')
        return InputArray(self.files, self.ranks, dtype, parts, self._with_skipped_files(self.note))


def _require_no_gap(names: Sequence[str]) -> None:
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    if len({len(found) for found in numbers}) > 1:
        raise InputError(f"these are not numbered alike: {listing(names)}; name only the ranks'")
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


def parts_by_rank(ranks: Mapping[str, Mapping[str, Tensor]]) -> list[Part]:
    """`ranks` maps each rank's label to its tensors. A rank's only tensor may have any name."""
    _require_no_gap(list(ranks))
    first, model = next(iter(ranks.items()))
    for label, own in ranks.items():
        if list(own) != list(model) and max(len(own), len(model)) > 1:
            raise InputError(f"{label}: its arrays are not named as those of {first}")
        for (name, expected), tensor in zip(model.items(), own.values(), strict=True):
            if (tensor.size, tensor.dtype) != (expected.size, expected.dtype):
                where = f' in "{printable(name)}"' if len(model) > 1 else ""
                raise InputError(
                    f"{label} holds {tensor.size:,} of {tensor.dtype}{where}, but {first} holds "
                    f"{expected.size:,} of {expected.dtype}; every rank needs the same"
                )
    by_name = zip(model, zip(*(own.values() for own in ranks.values()), strict=True), strict=True)
    return [Part(name, each[0].dtype, each[0].size, each) for name, each in by_name]
