"""The XML of a platform file: its elements, their attributes and SimGrid's units."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.parsers import expat

from hearsim._base.units import PS_PER_S
from hearsim.errors import InputError, nearest
from hearsim.scenario.fabric.wiring import MAX_NAME_LENGTH

_MAX_DEPTH = 64
_MAX_LATENCY_S = 1000
_OLD_TAGS = {"AS": "zone", "ASroute": "zoneRoute", "process": "actor"}
_NUMBER_AND_UNIT = re.compile(
    r"\s*(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\s*(\S*)\s*"
)
_WORDS = ("", "kilo", "mega", "giga", "tera", "peta", "exa", "zeta", "yotta")
_DECIMAL = {prefix: 1000.0**power for power, prefix in enumerate(("", *"kMGTPEZY"))}
_BINARY = {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPEZY", start=1)}

# A number without a unit is in bytes per second, seconds or flop/s.
_BYTES_PER_S = {"": 1.0} | {
    prefix + unit: scale / divisor
    for prefix, scale in (_DECIMAL | _BINARY).items()
    for unit, divisor in (("Bps", 1), ("bps", 8))
}
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "": 1}
_FRACTIONS_OF_SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}
_FLOPS = (
    {"": 1.0, "zettaflops": 1e21}
    | {f"{prefix}f": scale for prefix, scale in _DECIMAL.items()}
    | {f"{word}flops": 1000.0**power for power, word in enumerate(_WORDS)}
)


@dataclass(eq=False, slots=True)
class Element:
    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)

    def error(self, problem: str) -> InputError:
        name = f' id="{self.attributes["id"][:80]}"' if "id" in self.attributes else ""
        return InputError(f"line {self.line}: <{self.tag[:80]}{name}>: {problem}")

    def allow(self, names: str) -> None:
        """Refuse attributes other than these, which spaces separate."""
        known = names.split()
        for name in self.attributes:
            if name not in known:
                close = nearest(name, known)
                remedy = f"is it {close}?" if close else f"it takes {', '.join(known)}"
                raise self.error(f"unknown attribute {name[:80]}; {remedy}")

    def has(self, name: str) -> bool:
        return bool(self.attributes.get(name))

    def text(self, name: str, default: str | None = None) -> str:
        value = self.attributes.get(name, default)
        if value is None:
            raise self.error(f"the attribute {name} is missing")
        return value

    def name(self, attribute: str = "id") -> str:
        if len(name := self.text(attribute)) > MAX_NAME_LENGTH:
            raise self.error(f"{attribute} is over {MAX_NAME_LENGTH} characters long")
        return name

    def choice(self, name: str, choices: str) -> str:
        """One of `choices`, which spaces separate, in upper case. The first is the default."""
        known = choices.split()
        value = self.text(name, known[0])
        if value.upper() not in choices.upper().split():
            raise self.error(f'{name}="{value[:80]}" is not one of {", ".join(known)}')
        return value.upper()

    def integer(self, name: str, text: str, least: int = 1) -> int:
        """`text` is all or part of the attribute `name`."""
        if not re.fullmatch(r"\s*[0-9]{1,10}\s*", text) or not least <= int(text) < 2**31:
            raise self.error(
                f'{name}: "{text[:40]}" is not a whole number from {least} to {2**31 - 1:,}'
            )
        return int(text)

    def _quantity(self, name: str, text: str, units: Mapping[str, float], like: str) -> float:
        match = _NUMBER_AND_UNIT.fullmatch(text) if len(text) < 100 else None
        if not match or match[2] not in units or not math.isfinite(float(match[1])):
            raise self.error(f'{name}="{text[:40]}" is not in SimGrid\'s units, such as {like}')
        return float(match[1]) * units[match[2]]

    def bytes_per_s(self, name: str, *, is_optional: bool = False) -> float:
        """An optional bandwidth that is missing or 0 is no limit, and is returned as infinite."""
        text = (self.text(name, "") or "0") if is_optional else self.text(name)
        rate = self._quantity(name, text, _BYTES_PER_S, '"125MBps" or "100Gbps"')
        if is_optional and rate == 0:
            return math.inf
        if not 1 <= rate <= 1e30:
            raise self.error(f"{name} must be from 1Bps to 1e30Bps")
        return rate

    def latency_ps(self, name: str, default: str | None = None) -> int:
        text = self.text(name, default) or "0"
        seconds = self._quantity(name, text, _SECONDS | _FRACTIONS_OF_SECONDS, '"50us"')
        if seconds > _MAX_LATENCY_S:
            raise self.error(f"{name} must be at most {_MAX_LATENCY_S}s")
        return round(seconds * PS_PER_S)

    def flops(self) -> float:
        """The speed in the power state that the host starts in."""
        speeds = self.text("speed").split(",")
        state = self.integer("pstate", self.text("pstate", "0").removesuffix(".0"), least=0)
        if state >= len(speeds):
            raise self.error(f"pstate is {state}, but speed lists only {len(speeds)}")
        flops = self._quantity("speed", speeds[state], _FLOPS, '"1Gf"')
        if not 1 <= flops <= 1e30:
            raise self.error("speed must be from 1f to 1e30f")
        return flops


def parse_document(text: str) -> Element:
    """The root element. The DTD that a DOCTYPE names is never opened."""
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, 0)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(_OLD_TAGS.get(tag, tag), attributes, parser.CurrentLineNumber)
        if len(open_elements) > _MAX_DEPTH:
            raise element.error(f"elements are nested more than {_MAX_DEPTH} deep")
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise InputError(
            f"line {parser.CurrentLineNumber}: entities are not expanded; "
            f"write out what &{name[:80]}; stands for"
        )

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(
            f"line {error.lineno}: not valid XML: {expat.ErrorString(error.code)}"
        ) from None
    return open_elements[0].children[0]
