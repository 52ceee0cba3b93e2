"""Sizes, times and rates as people write them.

Parsers return bytes, picoseconds and bytes per second, and raise ValueError rather than guess.
`write_*` is exact and parses back to the same value; `show_*` rounds, for reading.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

PS_PER_S = 10**12
_LARGEST = 2**62

_DECIMAL = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_PREFIXES = _DECIMAL | _BINARY
_TIMES = {"ps": 1, "ns": 10**3, "us": 10**6, "ms": 10**9, "s": PS_PER_S}

_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*(?P<unit>.*)"
)


@dataclass(frozen=True)
class _Kind:
    name: str
    example: str
    symbols: Mapping[str, Fraction]  # case matters: b is a bit and B a byte
    words: Mapping[str, Fraction]  # in lower case; unmistakable in any case


def _prefixed(suffixes: Mapping[str, Fraction]) -> dict[str, Fraction]:
    return {
        prefix + suffix: factor * scale
        for prefix, factor in _PREFIXES.items()
        for suffix, scale in suffixes.items()
    }


def _lowered(units: Mapping[str, Fraction]) -> dict[str, Fraction]:
    return {unit.lower(): scale for unit, scale in units.items()}


def _per_second(units: Mapping[str, Fraction]) -> dict[str, Fraction]:
    return {unit + per: scale for unit, scale in units.items() for per in ("/s", "ps", "/sec")}


_BIT, _BYTE = Fraction(1, 8), Fraction(1)
_BYTE_WORDS = {"byte": _BYTE, "bytes": _BYTE}
_SIZE = _Kind("size", "4 KiB", _prefixed({"B": _BYTE}), _lowered(_prefixed(_BYTE_WORDS)))
_RATE = _Kind(
    "rate",
    "100 Gb/s",
    _per_second(_prefixed({"b": _BIT, "B": _BYTE})),
    _lowered(_per_second(_prefixed({"bit": _BIT, "bits": _BIT} | _BYTE_WORDS))),
)
_TIME = _Kind(
    "time",
    "300 ns",
    {},
    {unit + tail: Fraction(ps) for unit, ps in _TIMES.items() for tail in ("", "ec")},
)


_FREQUENCY = _Kind(
    "frequency", "1 GHz", {}, {f"{p}hz".lower(): Fraction(n) for p, n in _DECIMAL.items()}
)


_FLOP_PREFIXES = _DECIMAL | {"P": 10**15}
_FLOP_RATE = _Kind(
    "rate of arithmetic",
    "400 TFLOP/s",
    {},
    {
        f"{prefix}{unit}".lower(): Fraction(scale)
        for prefix, scale in _FLOP_PREFIXES.items()
        for unit in ("flop/s", "flops", "flops/s")
    },
)


def _unknown_unit(text: str, number: str, unit: str, kind: _Kind) -> ValueError:
    if not unit:
        return ValueError(f'{text} has no unit; write a {kind.name} such as "{kind.example}"')
    stem = re.sub(r"i?b?(/s|ps|/sec)?$", "", unit.lower(), count=1)
    prefixes = [prefix for prefix in _PREFIXES if prefix.lower().removesuffix("i") == stem]
    if prefixes and kind is _RATE:
        prefix = prefixes[-1] if "i" in unit.lower() else prefixes[0]
        options = f'"{number} {prefix}b/s" for bits or "{number} {prefix}B/s" for bytes'
        return ValueError(f'"{text}" is ambiguous; write {options}')
    if prefixes and kind is _SIZE and not unit.endswith("s"):
        options = " or ".join(f'"{number} {prefix}B"' for prefix in reversed(prefixes))
        return ValueError(f'"{text}" is ambiguous; write {options}')
    return ValueError(f'"{unit}" is not a unit of {kind.name}; write it like "{kind.example}"')


def _parse(value: object, kind: _Kind) -> Fraction:
    text = str(value).strip()
    match = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    if not match:
        raise ValueError(f'"{text}" is not a {kind.name}; write it like "{kind.example}"')
    if match["unit"].startswith(","):
        raise ValueError(f'the comma in "{text}" is ambiguous; use a decimal point or no separator')
    number = Fraction(Decimal(match["number"]))
    unit = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", "".join(match["unit"].split()))
    if number < 0:
        raise ValueError(f'"{text}" is negative; a {kind.name} cannot be')
    if number == 0 and not unit:
        return number
    scale = kind.symbols.get(unit) or kind.words.get(unit.lower())
    if scale is None:
        raise _unknown_unit(text, match["number"], unit, kind)
    if number * scale > _LARGEST:
        raise ValueError(f'"{text}" is too large; check the unit')
    return number * scale


def parse_size(value: object) -> int:
    size = _parse(value, _SIZE)
    if size.denominator != 1:
        raise ValueError(f'"{value}" is not a whole number of bytes; write "{round(size)} B"')
    return int(size)


def parse_time(value: object) -> int:
    return round(_parse(value, _TIME))


def _parse_speed(value: object, kind: _Kind, limit: str) -> float:
    """A speed of at least 1 in its base unit. `limit` is the message's way to say that."""
    speed = _parse(value, kind)
    if speed < 1:
        raise ValueError(f'"{value}" is too slow; {limit}')
    return float(speed)


def parse_rate(value: object) -> float:
    return _parse_speed(value, _RATE, "a rate must be at least 1 B/s")


def parse_frequency(value: object) -> float:
    return _parse_speed(value, _FREQUENCY, "a clock must be at least 1 Hz")


def parse_flop_rate(value: object) -> float:
    return _parse_speed(value, _FLOP_RATE, "it must be at least 1 FLOP/s")


def parse_share(value: object) -> object:
    """A percentage as a fraction. Anything else is left as it is."""
    text = str(value).strip()
    match = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    return float(Decimal(match["number"]) / 100) if match and match["unit"] == "%" else value


def _in_largest_unit(value: float | Decimal, units: Mapping[str, int]) -> tuple[Decimal, str]:
    fitting = [unit for unit, scale in units.items() if scale <= value]
    unit = fitting[-1] if fitting else next(iter(units))
    return Decimal(str(value)) / units[unit], unit


def _exact(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _rounded(number: Decimal) -> str:
    return f"{float(number):.4g}" if number < 1000 else f"{number:.0f}"


def write_size(size: int) -> str:
    whole = [prefix for prefix, scale in _PREFIXES.items() if size and size % scale == 0]
    prefix = max(whole, key=_PREFIXES.__getitem__, default="")
    return f"{size // _PREFIXES[prefix]} {prefix}B"


def write_time(time_ps: int) -> str:
    number, unit = _in_largest_unit(time_ps, _TIMES)
    return f"{_exact(number)} {unit}" if time_ps else "0 ns"


def write_rate(bytes_per_s: float, *, bits: bool = False) -> str:
    number, prefix = _in_largest_unit(Decimal(str(bytes_per_s)) * (8 if bits else 1), _DECIMAL)
    return f"{_exact(number)} {prefix}{'b' if bits else 'B'}/s"


def write_frequency(hertz: float) -> str:
    number, prefix = _in_largest_unit(hertz, _DECIMAL)
    return f"{_exact(number)} {prefix}Hz"


def write_flop_rate(flops: float) -> str:
    number, prefix = _in_largest_unit(flops, _FLOP_PREFIXES)
    return f"{_exact(number)} {prefix}FLOP/s"


def show_size(size: float) -> str:
    number, prefix = _in_largest_unit(size, {"": 1} | _BINARY)
    return f"{_rounded(number)} {prefix}B"


def show_time(time_s: float) -> str:
    number, unit = _in_largest_unit(time_s * PS_PER_S, _TIMES)
    return f"{_rounded(number)} {unit}"


def show_bit_rate(bytes_per_s: float) -> str:
    number, prefix = _in_largest_unit(bytes_per_s * 8, _DECIMAL)
    return f"{_rounded(number)} {prefix}b/s"
