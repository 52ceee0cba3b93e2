"""How one kind of reduction is encrypted."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (teaches NumPy the name bfloat16)
import numpy as np
from numpy.typing import DTypeLike

from hearsim import _native
from hearsim.errors import InputError
from hearsim.host.arguments import integer, rank_number


class Round(NamedTuple):
    """One exchange. The network combines it, unless it is sealed: then only a key holder can."""

    sealed: bool
    granule: int


class Plane(NamedTuple):
    """Lanes that the network combines with one operation, and their place in a ciphertext."""

    lane_op: str
    lane_bits: int
    lanes: int
    offset: int
    nbytes: int


def _small(name: str, value: int) -> int:
    return integer(name, value, -(2**31), 2**31)


class Plan:
    """A scheme, resolved for a dtype, shape, rank count and operation. It holds no key.

    Every rank must make its plan from the same arguments.
    """

    def __init__(
        self,
        dtype: DTypeLike,
        shape: int | Sequence[int],
        ranks: int,
        *,
        op: str = "sum",
        scheme: str = "auto",
        verify: bool = False,
        prefix: bool = False,
        gamma: int = 0,
        delta: int | None = None,
        noise: str | None = None,
        input_range: tuple[float, float] = (0.0, math.inf),
        scale_bits: int | None = None,
        exponent_block: int = 1,
        scale_block: int | None = None,
    ) -> None:
        try:
            is_of_torch = type(dtype).__module__ == "torch"
            named = str(dtype).removeprefix("torch.") if is_of_torch else dtype
            self._dtype: np.dtype[Any] = np.dtype(named)
        except TypeError:
            raise InputError(f"dtype: use one of {', '.join(_native.dtypes)}") from None
        if not self._dtype.isnative:
            raise InputError(f"dtype: it is byte-swapped; use {self._dtype.name}")
        sides = shape if isinstance(shape, Sequence) else (shape,)
        self._shape = tuple(integer("shape", side) for side in sides)
        self._ranks = rank_number("ranks", ranks)
        self._op = op
        self._dtype_name = self._dtype.name
        request = (
            self._dtype_name,
            str(op),
            self._ranks,
            integer("shape", self.count),
            _small("gamma", gamma),
            None if delta is None else _small("delta", delta),
            (float(input_range[0]), float(input_range[1])),
            None if noise is None else str(noise),
            None if scale_bits is None else _small("scale_bits", scale_bits),
            integer("exponent_block", exponent_block),
            bool(verify),
            bool(prefix),
        )
        block = None if scale_block is None else integer("scale_block", scale_block)
        self._native_arguments = (str(scheme), *request, block)
        self._native = _native.PublicPlan.make(*self._native_arguments)
        self._scheme, self._leak, notes, rounds, self._input_range = self._native.describe()
        self._notes = tuple(notes)
        self._rounds = tuple(Round(*fields) for fields in rounds)
        # Stored ciphertexts hold this id. To keep the ids of the first release, `scale_block` is
        # hashed only if it is given.
        identity = (str(scheme), self._shape, request if block is None else (*request, block))
        self._id = hashlib.sha256(repr(identity).encode()).digest()[:16]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def count(self) -> int:
        return math.prod(self._shape)

    @property
    def ranks(self) -> int:
        return self._ranks

    @property
    def op(self) -> str:
        return self._op

    @property
    def scheme(self) -> str:
        """The scheme in use, which is never `auto`."""
        return self._scheme

    @property
    def leak(self) -> str:
        """What the network learns, beyond sizes, types and timing."""
        return self._leak

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes

    @property
    def input_range(self) -> tuple[float, float]:
        """The magnitudes of the nonzero floats that a sum admits."""
        return self._input_range

    @property
    def scale_block(self) -> int | None:
        """How many elements share a quantum under `scaled`."""
        return self._native.scale_block() or None

    @property
    def rounds(self) -> tuple[Round, ...]:
        return self._rounds

    def wire_bytes(self, round: int = 0, count: int | None = None) -> int:
        """The size of one rank's ciphertext of `count` elements, by default all."""
        return self._native.wire_bytes(integer("round", round), self._or_all(count))

    def planes(self, round: int = 0, count: int | None = None) -> list[Plane]:
        """The layout of that ciphertext. A sealed round has no planes."""
        rows = self._native.planes(integer("round", round), self._or_all(count))
        return [Plane(*row) for row in rows]

    def _or_all(self, count: int | None) -> int:
        return self.count if count is None else integer("count", count)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = _native.PublicPlan.make(*self._native_arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<Plan {self.scheme} {self.op} of {self.dtype} {self.shape}, {self.ranks} ranks>"
