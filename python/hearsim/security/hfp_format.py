"""The HFP format under study: a float type, its ciphertext's width, and the kind of noise."""

import math
import re
from dataclasses import dataclass

from hearsim import _native
from hearsim.data import REAL_TYPES
from hearsim.errors import InputError
from hearsim.security.work import Report

NOISES = ("uniform", "log-uniform")


@dataclass(frozen=True)
class HfpFormat:
    dtype: str
    exponent_bits: int
    plain_bits: int
    cipher_bits: int
    gamma: int
    delta: int
    noise: str

    @classmethod
    def parse(cls, dtype: str, gamma: int, delta: int, noise: str) -> "HfpFormat":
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
        """Whether the format is narrow enough to compute P(ciphertext | plaintext) exactly."""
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
    """How far log-uniform noise can be from hiding everything; docs/leakage.md derives it."""
    return math.ldexp(2 * 0.6 / math.log(2), -_native.log_noise_extra_bits)
