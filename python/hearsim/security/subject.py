"""The HFP format under study, and averages over its ciphertexts."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hearsim import _native
from hearsim.data import REAL_TYPES
from hearsim.errors import InputError
from hearsim.host.arguments import Array
from hearsim.security import work
from hearsim.security.work import Progress, Report

NOISES = ("uniform", "log-uniform")

# In likelihoods evaluated, which take some tens of nanoseconds each.
_DEFAULT_BUDGET = 2**29
_EXHAUSTIVE_BUDGET = 2**37
_PIECE_COST = 2**18
_MAX_SAMPLES = 2**22


@dataclass(frozen=True)
class Subject:
    dtype: str
    exponent_bits: int
    plain_bits: int
    cipher_bits: int
    gamma: int
    delta: int
    noise: str

    @classmethod
    def parse(cls, dtype: str, gamma: int, delta: int, noise: str) -> "Subject":
        """`dtype` is a real type, or a custom one such as e5m14."""
        if custom := re.fullmatch(r"e([0-9]{1,3})m([0-9]{1,3})", dtype):
            exponent_bits, plain_bits = map(int, custom.groups())
        elif dtype in REAL_TYPES:
            exponent_bits, plain_bits = _native.ieee_fields(dtype)
        else:
            raise InputError(
                f'--dtype: "{dtype}" has no HFP form; use {", ".join(REAL_TYPES)}, '
                "or exponent and fraction bits as in e5m14"
            )
        if noise not in NOISES:
            raise InputError(f'--noise: "{noise}" is unknown; use {" or ".join(NOISES)}')
        try:
            cipher_bits = _native.hfp_fraction_bits(exponent_bits, plain_bits, gamma, delta)
        except TypeError:
            raise InputError("--gamma and --delta: give small whole numbers of bits") from None
        except ValueError as error:
            option = "--" if str(error).startswith(("gamma", "delta")) else "--dtype: "
            raise InputError(f"{option}{error}") from None
        return cls(dtype, exponent_bits, plain_bits, cipher_bits, gamma, delta, noise)

    @property
    def is_uniform(self) -> bool:
        return self.noise == "uniform"

    @property
    def has_channel(self) -> bool:
        widest = _native.max_uniform_bits if self.is_uniform else _native.max_log_uniform_bits
        return self.cipher_bits <= widest

    def channel(self) -> _native.Channel:
        fields = (self.exponent_bits, self.plain_bits, self.gamma, self.delta, self.noise)
        return _native.Channel(*fields)

    def describe(self) -> Report:
        return {
            "dtype": self.dtype,
            "gamma": self.gamma,
            "delta": self.delta,
            "noise": self.noise,
            "plaintext_fraction_bits": self.plain_bits,
            "ciphertext_fraction_bits": self.cipher_bits,
        }


def log_uniform_slack() -> float:
    """How far log-uniform noise can be from hiding everything; docs/security.md derives it."""
    return math.ldexp(2 * 0.6 / math.log(2), -_native.log_noise_extra_bits)


@dataclass(frozen=True)
class Average:
    method: str
    mean: float
    minimum: float
    maximum: float
    standard_error: float | None
    ciphertexts: int


def affordable(subject: Subject, cost: int, *, exhaustive: bool) -> bool:
    """Whether to visit every ciphertext, at `cost` likelihoods each."""
    total = cost << subject.cipher_bits
    if exhaustive and (total > _EXHAUSTIVE_BUDGET or not subject.has_channel):
        raise InputError(
            "--exhaustive: this format is too wide to count; drop the flag for an estimate or a "
            "bound, or choose fewer fraction bits"
        )
    return subject.has_channel and (exhaustive or total <= _DEFAULT_BUDGET)


def average(
    score: Callable[[Array], Array],
    subject: Subject,
    cost: int,
    *,
    exhaustive: bool,
    seed: int,
    progress: Progress,
) -> Average:
    """Of `score` over all ciphertext fractions or, if that is too slow, over a uniform sample."""
    counted = affordable(subject, cost, exhaustive=exhaustive)
    total = 2**subject.cipher_bits
    count = total if counted else min(_MAX_SAMPLES, max(_DEFAULT_BUDGET // cost, 64))

    def summarise(piece: range) -> tuple[float, float, float, float]:
        if counted:
            ciphers = np.arange(piece.start, piece.stop, dtype=np.uint64)
        else:
            random = work.generator(seed, piece.start)
            ciphers = random.integers(total, size=len(piece), dtype=np.uint64)
        scores = score(ciphers)
        return scores.sum(), np.square(scores).sum(), scores.min(), scores.max()

    pieces = work.split(count, max(_PIECE_COST // cost, 1))
    label = f"{'Counting' if counted else 'Sampling'} {subject.noise} noise"
    sums, squares, lows, highs = zip(
        *work.on_all_cores(summarise, pieces, label, progress), strict=True
    )
    mean = math.fsum(sums) / count
    variance = max(math.fsum(squares) / count - mean**2, 0)
    error = None if counted else math.sqrt(variance / (count - 1))
    method = "counted" if counted else "estimated"
    return Average(method, mean, float(min(lows)), float(max(highs)), error, count)
