"""Imports run one way through the package, and includes through the shim."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import hearsim
from hearsim.engines import ENGINES
from hearsim.scenario.model import ENGINE_NAMES

PACKAGE = Path(hearsim.__file__).parent
# Each may import those on its own line and on the lines below.
LAYERS = [
    "__main__ cli",
    "__init__",
    "calibration",
    "simulation installation",
    "torch precision security benchmarks shim",
    "report",
    "sim",
    "engines traces",
    "scenario",
    "host data",
    "_base errors _native",
]
DEPTH = {group: depth for depth, line in enumerate(LAYERS) for group in line.split()}
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path
    for path in PACKAGE.rglob("*.py*")
    if path.suffix in (".py", ".pyi")
}


def imports_of(path):
    """The package's modules that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                top, *parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if top == "hearsim":
                    choices = (parts, [*parts, "__init__"], parts[:-1], [*parts[:-1], "__init__"])
                    yield next(name for name in map(".".join, choices) if name in FILES)


IMPORTS = {module: set(imports_of(path)) for module, path in FILES.items() if path.suffix == ".py"}


def test_no_group_imports_one_above_it():
    def depth(module):
        return DEPTH[module.partition(".")[0]]

    assert "sim.preparation" in IMPORTS["simulation"]
    pairs = [(module, used) for module, all_used in IMPORTS.items() for used in all_used]
    assert [(module, used) for module, used in pairs if depth(used) < depth(module)] == []


def test_no_modules_import_one_another():
    TopologicalSorter(IMPORTS).prepare()  # raises CycleError, which names them


def test_no_module_hides_a_released_name():
    assert not {module.partition(".")[0] for module in FILES} & set(hearsim.__all__)


def test_a_scenario_can_name_every_engine():
    assert tuple(ENGINES) == ENGINE_NAMES


def test_no_folder_of_the_shim_includes_one_above_it():
    root = Path(__file__).resolve().parents[2]
    _, _, section = (root / "docs/architecture.md").read_text("utf-8").partition("### The MPI shim")
    layers = re.findall(r"^\| (`\w+/`.*?) \|", section, re.MULTILINE)
    depth = {name: at for at, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    sources = list(root.glob("libhear-compat/src/*/*.?pp"))
    assert {source.parent.name for source in sources} == set(depth)
    upward = [
        (source.name, folder)
        for source in sources
        for folder in re.findall(r'#include "(\w+)/', source.read_text("utf-8"))
        if folder != "hear" and depth[folder] < depth[source.parent.name]
    ]
    assert upward == []
