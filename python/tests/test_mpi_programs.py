"""Real programs, unmodified, give their usual results with all their traffic encrypted."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import hearsim
from mpi_jobs import MPIS, ROOT, run_job, shim_path
from mpi_programs import calls_by_scheme, preload, require
from mpi_programs.inputs import MELT, hpcc_input

OPEN_MPI = MPIS[:1]  # Debian builds HPC Challenge and LAMMPS for it alone
MPI4PY = "4.1.2"
MPI4PY_SHA256 = "56860286dc45f20e8821e93cb06669e30462348bf866f685553fa4b712d58d02"
MPI4PY_SPAWNING = ("test_dynproc", "test_spawn", "test_util_pool")


def example(path):
    if not Path(path).exists():
        pytest.skip(f"{path} is not installed")
    return Path(path).read_text()


def run(mpi, ranks, command, folder, *, shim=True, env=None):
    """Returns the job's output, and the calls of each scheme if it ran under the shim."""
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    env = {"HEAR_REPORT": report, "OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, **(env or {})}
    if mpi == "mpich":
        env["LD_PRELOAD"] = preload("yielding", folder)
    done = run_job(mpi, ranks, command, env=env, shim=shim, cwd=folder, timeout=600)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    assert report.exists() == shim
    calls = calls_by_scheme(report) if shim else {}
    if shim:
        summary = json.loads(report.read_text())
        assert summary["point_to_point"]["calls"] > 0
        assert summary["unprotected"] == {}
    print(f"{mpi}, shim {shim}: {calls}")
    return done.stdout + done.stderr, calls


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_hpc_challenge(mpi, tmp_path):
    require("hpcc")
    (tmp_path / "hpccinf.txt").write_text(hpcc_input(order=500, block=80, rows=1, columns=2))
    _, calls = run(mpi, 2, ["hpcc"], tmp_path)
    output = (tmp_path / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(\S+)$", output, re.MULTILINE))
    assert (summary["Success"], summary["HPL_N"], summary["CommWorldProcs"]) == ("1", "500", "2")
    assert (summary["MPIRandomAccess_Errors"], summary["PTRANS_residual"]) == ("0", "0")
    assert float(summary["MPIFFT_maxErr"]) < 1e-13
    assert "FAILED" not in output
    assert calls["masked"] > 0
    assert calls["sealed"] > 0


@pytest.mark.parametrize("mpi", OPEN_MPI)
def test_lammps_melt(mpi, tmp_path):
    require("lmp")
    (tmp_path / "in.melt").write_text(example(MELT))

    env = {"HEAR_RECORD": tmp_path / "melt.toml"}

    def thermodynamics(shim):
        output, calls = run(mpi, 2, ["lmp", "-in", "in.melt"], tmp_path, shim=shim, env=env)
        table = re.search(r"^ *Step .*?\n(.*?)^Loop time", output, re.MULTILINE | re.DOTALL)[1]
        return [line.split() for line in table.splitlines()], calls

    usual, _ = thermodynamics(shim=False)
    protected, calls = thermodynamics(shim=True)
    assert protected == usual
    assert (protected[-1][0], float(protected[-1][4])) == ("250", pytest.approx(-2.2812174))
    assert {"masked", "sealed"} < set(calls)  # and the scheme of the float sums
    runs = hearsim.simulate(hearsim.load_scenario(env["HEAR_RECORD"]))["runs"]
    assert 0 < runs[0]["time_s"] < runs[1]["time_s"]
    assert "1,056 send" in runs[0]["notes"][0]


@pytest.mark.parametrize("mpi", MPIS)
def test_scalapack_lu(mpi, tmp_path):
    program = next(Path("/usr/lib").glob(f"*/scalapack/{mpi}-tests/xdlu"), None)
    if program is None:
        pytest.skip("scalapack-mpi-test is not installed")
    lines = example(program.with_name("LU.dat")).splitlines()
    ranks, cases = 4, 240
    if mpi == "mpich":  # slow with more ranks than cores, so it gets the grids 1 × 2 and 2 × 1
        (grids,) = (index for index, line in enumerate(lines) if "process grids" in line)
        lines[grids : grids + 3] = ["2", "1 2", "2 1"]
        ranks, cases = 2, 120
    (tmp_path / "LU.dat").write_text("\n".join(lines) + "\n")
    output, calls = run(mpi, ranks, [program], tmp_path)
    assert re.search(rf"Finished +{cases} tests", output), output[-2000:]
    assert re.search(rf" {cases} tests completed and passed residual checks", output)
    assert " 0 tests completed and failed residual checks" in output
    assert sum(calls.values()) > cases


@pytest.fixture(scope="module")
def mpi4py():
    """A folder with the wheel installed in site/, and the source distribution's tests."""
    folder = ROOT / "build" / "mpi4py"
    folder.mkdir(parents=True, exist_ok=True)

    def pip(*words):
        command = [sys.executable, "-m", "pip", *words, "--no-deps", f"mpi4py=={MPI4PY}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"mpi4py cannot be fetched: {done.stderr[-2000:]}"

    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        archive = folder / f"mpi4py-{MPI4PY}.tar.gz"
        if not archive.exists():
            pip("download", "--no-binary", "mpi4py", "--dest", folder)
        if not (folder / "site" / f"mpi4py-{MPI4PY}.dist-info").exists():
            pip("install", "--only-binary", "mpi4py", "--upgrade", "--target", folder / "site")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == MPI4PY_SHA256
    return archive, folder / "site"


@pytest.mark.parametrize("mpi", MPIS)
def test_mpi4py(mpi, mpi4py, tmp_path):
    archive, site = mpi4py
    with tarfile.open(archive) as source:
        for member in source:
            if found := re.fullmatch(r"[^/]+/test/(\w+\.py)", member.name):
                with (tmp_path / found[1]).open("wb") as file:
                    shutil.copyfileobj(source.extractfile(member), file)
    env = {"PYTHONPATH": site, "MPI4PY_MPIABI": mpi}
    if mpi == "mpich":  # Debian's name for the library differs from the wheel's
        listed = subprocess.check_output(["ldd", shim_path(mpi)], text=True)
        (tmp_path / "libmpi.so.12").symlink_to(re.search(r"libmpi\S* => (\S+)", listed)[1])
        env["LD_LIBRARY_PATH"] = tmp_path
    modules = sorted(path.stem for path in tmp_path.glob("test_*.py"))
    modules = [name for name in modules if name not in MPI4PY_SPAWNING]
    # MPI4PY_WHOLE adds a slow module that makes only local calls, and a run without the shim.
    is_whole = "MPI4PY_WHOLE" in os.environ
    if not is_whole:
        modules.remove("test_util_dtlib")
    # Each rank writes to a file of its own, so that their summaries cannot interleave.
    runner = (
        "import sys, unittest; from mpi4py import MPI;"
        "log = open(f'rank{MPI.COMM_WORLD.rank}.log', 'w', buffering=1);"
        "tests = unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]);"
        "unittest.TextTestRunner(log, verbosity=2).run(tests)"
    )

    def outcomes(shim):
        command = [sys.executable, "-c", runner, *modules]
        _, calls = run(mpi, 2, command, tmp_path, shim=shim, env=env)
        found = []
        for rank in range(2):
            log = (tmp_path / f"rank{rank}.log").read_text()
            summary = re.search(r"^Ran (\d+) tests.*\n\nOK(?: \(skipped=(\d+)\))?$", log, re.M)
            assert summary, log[-6000:]
            passed = set(re.findall(r"^\w+ \((\S+)\) \.\.\. ok$", log, re.M))
            print(f"rank {rank}: ran {summary[1]}, skipped {summary[2]}, passed {len(passed)}")
            found.append(passed)
        return found, calls

    protected, calls = outcomes(shim=True)
    assert all(len(passed) > 1400 for passed in protected)
    if is_whole:  # the shim serves some calls that the library lacks, so fewer are skipped
        if mpi == "mpich":
            modules.remove("test_util_sync")  # which hangs without the shim
        native, _ = outcomes(shim=False)
        assert [usual - ours for usual, ours in zip(native, protected, strict=True)] == [set()] * 2
    assert calls["masked"] > 1000
    assert calls["sealed"] > 1000
