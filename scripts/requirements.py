"""Print one group of requirements from pyproject.toml, one a line."""

import sys
import tomllib
from pathlib import Path


def requirements(group: str) -> list[str]:
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    if group != "run":
        return project["dependency-groups"][group]
    # A checkout calls CMake itself, so it needs what a wheel build does except the backend.
    to_build = [r for r in project["build-system"]["requires"] if not r.startswith("scikit-build")]
    return project["project"]["dependencies"] + to_build


if __name__ == "__main__":
    print("\n".join(requirements(sys.argv[1])))
