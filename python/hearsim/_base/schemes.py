"""The host library's table of schemes. Every list of schemes in Python follows from it."""

from dataclasses import dataclass

from hearsim import _native


@dataclass(frozen=True)
class SchemeTraits:
    """One row. `scheme_table.hpp` says what each field means."""

    name: str
    covers: str
    parameters: tuple[str, ...]
    leak: str
    encrypts: bool
    homomorphic: bool
    needs_fpu: bool
    serves_prefixes: bool
    verifies: bool
    allows_local_first: bool
    keeps_infinities: bool
    block_relative: bool
    automatic: bool  # it stands for another scheme

    def fits(self, dtype: str, op: str = "sum") -> bool:
        """Whether the scheme covers this operation on this type."""
        return _native.scheme_fits(self.name, dtype, op)


SCHEMES = {row["name"]: SchemeTraits(**row) for row in _native.scheme_table()}
