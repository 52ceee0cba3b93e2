"""Typemaps against the library's packing, and datatypes that are too large to copy."""

import subprocess

import pytest

from mpi_jobs import BUILD, MPIS, ROOT, run_job
from mpi_programs import require
from test_shim_harness import passes

pytestmark = pytest.mark.parametrize("mpi", MPIS)

TYPEMAP_CASES = [
    "random_types_and_ranges",
    "contiguous_types",
    "basic_types_and_bounds",
    "damaged_typemaps",
    "checks_of_arguments",
]


def typemap_test(mpi, folder):
    require(f"mpicc.{mpi}")
    shim = ROOT / "libhear-compat"
    sources = [shim / "tests/typemap_test.cpp", shim / "tests/harness.cpp"]
    sources += sorted(shim.glob("src/datatype/*.cpp"))
    (folder / "all.cpp").write_text("".join(f'#include "{source}"\n' for source in sources))
    words = [f"mpicc.{mpi}", "-std=c++20", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"]
    words += [f"-I{path}" for path in (shim / "src", ROOT / "host-lib/include", BUILD / mpi)]
    words += ["all.cpp", "-o", "typemap_test", "-lstdc++"]
    subprocess.run(words, cwd=folder, check=True, timeout=300)
    return folder / "typemap_test"


def test_typemaps_agree_with_the_library(mpi, tmp_path):
    job = run_job(mpi, 1, [typemap_test(mpi, tmp_path), *TYPEMAP_CASES], shim=False)
    assert job.returncode == 0, job.stdout + job.stderr
    assert job.stdout.splitlines() == [f"passed {case}" for case in TYPEMAP_CASES]


def test_a_message_that_ends_inside_an_element_gets_the_verdict_of_the_library(mpi):
    passes(mpi, 2, "message_ends_inside_an_element")


def test_large_elements_take_no_memory(mpi):
    passes(mpi, 2, "element_over_two_gibibytes large_subarray")
