"""What each scheme costs a simulated host, unless the scenario says otherwise."""

import tomllib
from pathlib import Path
from typing import Any

DEFAULTS_FILE = Path(__file__).with_name("host_rates.toml")
DEFAULT_RATES: dict[str, dict[str, Any]] = tomllib.loads(DEFAULTS_FILE.read_text())["host"]["rates"]


def kernels_of(scheme: str) -> list[str]:
    """The types and variants that have rates of their own."""
    return [name for name, value in DEFAULT_RATES[scheme].items() if isinstance(value, dict)]


def with_default_rates(scheme: str, given: dict[str, Any]) -> dict[str, Any]:
    """A kernel has its own given rate, or else the scheme's given rate, or else its default."""
    defaults = DEFAULT_RATES[scheme]
    for_all = {step: given[step] for step in ("encrypt", "decrypt") if step in given}
    kernels = {name: defaults[name] | for_all | given.get(name, {}) for name in kernels_of(scheme)}
    return defaults | given | kernels
