"""What this installation can do."""

from typing import Any, TypedDict

from hearsim import _native
from hearsim.engines import ENGINES
from hearsim.results import FORMAT
from hearsim.scenario_files import bundled_scenarios


class EngineInfo(TypedDict):
    name: str
    available: bool
    version: str | None
    remedy: str | None
    library: str | None


class Info(TypedDict):
    format: int
    version: str
    cpu_path: str
    engines: list[EngineInfo]
    schemes: list[str]
    algorithms: list[str]
    dtypes: list[str]
    ops: list[str]
    scenarios: list[str]
    settings: list[dict[str, Any]]


def _engine_info(name: str) -> EngineInfo:
    version = ENGINES[name].version()
    library = ENGINES[name].library
    return {
        "name": name,
        "available": bool(version),
        "version": version,
        "remedy": None if version else ENGINES[name].remedy,
        "library": str(library) if version and library else None,
    }


def info() -> Info:
    """Return what `hear info --json` prints."""
    return {
        "format": FORMAT,
        "version": _native.version,
        "cpu_path": _native.cpu_path(),
        "engines": [_engine_info(name) for name in ENGINES],
        "schemes": list(_native.schemes),
        "algorithms": list(_native.algorithms),
        "dtypes": list(_native.dtypes),
        "ops": list(_native.ops),
        "scenarios": list(bundled_scenarios()),
        "settings": [dict(setting) for setting in _native.settings()],
    }
