"""The library's examples, and the C API as it is installed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "host-lib/api/example"
SUMS = [f"rank {rank}: 1.5 ... 397.5" for rank in range(4)]


def run(*command, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, capture_output=True, text=True, env=variables, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python_blocks(page):
    return re.findall("```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_readme():
    (code,) = [block for block in python_blocks("README.md") if "hearsim.Plan" in block]
    assert len(code.splitlines()) <= 10
    assert run(sys.executable, "-c", code) == "[18. 22. 26.]\n"


def test_manual():
    code = "\n".join(python_blocks("docs/python-api.md"))
    assert run(sys.executable, "-c", code).splitlines() == re.findall(r"print\(.*  # (.*)", code)


def test_variance(tmp_path):
    samples = [np.random.default_rng(size).normal(1e6, 2, size) for size in (10, 0, 333)]
    paths = [tmp_path / f"{rank}.npy" for rank in range(3)]
    for path, own in zip(paths, samples, strict=True):
        np.save(path, own)
    printed = run(sys.executable, ROOT / "examples/variance.py", *paths)
    assert float(printed) == pytest.approx(np.concatenate(samples).var(), rel=1e-12)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Installed in one place and then moved to another."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build/native", "--prefix", folder / "first")
    (found,) = (folder / "first").rename(folder / "moved").rglob("libhearsim.so")
    return found


def test_exports_are_the_headers_functions(library):
    header = (ROOT / "host-lib/api/include/hear/hear.h").read_text()
    declared = re.findall(r"^\w.* (hear_\w+)\(", header, re.MULTILINE)
    exported = [
        line.split()[-1] for line in run("nm", "-D", "--defined-only", library).splitlines()
    ]
    assert sorted(exported) == sorted(declared)


def test_cmake_package(library, tmp_path):
    run("cmake", "-S", EXAMPLE, "-B", tmp_path, "-GNinja", CMAKE_PREFIX_PATH=library.parents[1])
    run("cmake", "--build", tmp_path)
    lines = run(tmp_path / "allreduce").splitlines()
    assert lines == ["scheme aligned, the network learns nothing", *SUMS]


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -std=c++11 -x c++"])
def test_pkg_config(library, tmp_path, compiler):
    folder, program = library.parent, tmp_path / "allreduce"
    flags = run("pkg-config", "--cflags", "--libs", "hearsim", PKG_CONFIG_PATH=folder / "pkgconfig")
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(*compiler.split(), *strict, EXAMPLE / "allreduce.c", "-o", program, *shlex.split(flags))
    for scheme in ("exact", "scaled", "sealed"):
        assert run(program, scheme, LD_LIBRARY_PATH=folder).splitlines()[1:] == SUMS
