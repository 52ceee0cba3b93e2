"""What this installation can do."""

from typing import Any, TypedDict

from hearsim import _native
from hearsim.engines import ENGINES
from hearsim.engines.launch import remedy_for_fabric
from hearsim.engines.smpi.build import is_built
from hearsim.engines.smpi.program import most_ranks
from hearsim.scenario.files import bundled_scenarios
from hearsim.scenario.merlin import FABRIC_NAMES
from hearsim.shim.libraries import MPIS, installed_shim, remedy
from hearsim.sim.results import FORMAT


class EngineInfo(TypedDict):
    name: str
    available: bool
    version: str | None
    remedy: str | None
    library: str | None


class FabricInfo(TypedDict):
    name: str
    available: bool
    remedy: str | None


class ShimInfo(TypedDict):
    mpi: str
    available: bool
    path: str | None
    remedy: str | None


class Info(TypedDict):
    format: int
    version: str
    cpu_path: str
    engines: list[EngineInfo]
    fabrics: list[FabricInfo]
    most_program_ranks: int  # 0 if this build cannot simulate programs
    shims: list[ShimInfo]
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


def _fabric_info(name: str) -> FabricInfo:
    missing = remedy_for_fabric(name)
    return {"name": name, "available": missing is None, "remedy": missing}


def _shim_info(mpi: str) -> ShimInfo:
    path = installed_shim(mpi)
    return {
        "mpi": mpi,
        "available": path is not None,
        "path": str(path) if path else None,
        "remedy": None if path else remedy(mpi),
    }


def info() -> Info:
    """Return what `hear info --json` prints."""
    return {
        "format": FORMAT,
        "version": _native.version,
        "cpu_path": _native.cpu_path(),
        "engines": [_engine_info(name) for name in ENGINES],
        "fabrics": [_fabric_info(name) for name in FABRIC_NAMES],
        "most_program_ranks": most_ranks() if is_built() else 0,
        "shims": [_shim_info(mpi) for mpi in MPIS],
        "schemes": list(_native.schemes),
        "algorithms": list(_native.algorithms),
        "dtypes": list(_native.dtypes),
        "ops": list(_native.ops),
        "scenarios": list(bundled_scenarios()),
        "settings": [dict(setting) for setting in _native.settings()],
    }
