"""Runs MPI jobs on this machine, with or without the shim.

SHIM_BUILD names a CMake build folder whose shims and test programs take the place of the usual
ones, and SHIM_SANITIZER a runtime that must be preloaded before those.
"""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHIM_BUILD", ROOT / "build" / "native")) / "libhear-compat"


def installed_shim_path(mpi):
    return ROOT / "python" / "hearsim" / "libexec" / mpi / "libhear.so"


def shim_path(mpi):
    return BUILD / mpi / "libhear.so" if "SHIM_BUILD" in os.environ else installed_shim_path(mpi)


def _param(mpi):
    absent = not (shim_path(mpi).exists() and shutil.which(f"mpirun.{mpi}"))
    reason = f"the shim for {mpi} is not built, or mpirun.{mpi} is missing"
    return pytest.param(mpi, marks=pytest.mark.skipif(absent, reason=reason))


MPIS = [_param("openmpi"), _param("mpich")]


def require_unsanitized():
    if "SHIM_SANITIZER" in os.environ:
        pytest.skip("a sanitizer's runtime must be loaded first, and in the usual way")


@functools.cache
def _version(mpi):
    return subprocess.check_output([f"mpirun.{mpi}", "--version"], text=True, timeout=60)


def version_of(mpi):
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", _version(mpi)).groups()))


def is_intel(mpi):
    return "Intel" in _version(mpi)


def launcher(mpi, tcp=False):
    """The words that start a job on loopback."""
    if is_intel(mpi):
        return (
            "mpirun.mpich -bootstrap fork -hosts 127.0.0.1 -localhost 127.0.0.1 -genv I_MPI_PIN 0"
            f" -genv I_MPI_FABRICS {'ofi' if tcp else 'shm'} -genv FI_PROVIDER tcp"
            " -genv FI_TCP_IFACE lo"
            f" -genv I_MPI_COLL_INTRANODE {'pt2pt' if tcp else 'shm'}"
        ).split()
    if mpi == "mpich":
        # Debian's has only UCX. Later ones can hang on UCX's TCP, with or without the shim.
        module = "ofi" if tcp and version_of(mpi) > (4, 0) else "ucx"
        return (
            "mpirun.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1"
            f" -genv MPIR_CVAR_CH4_NETMOD {module} -genv MPIR_CVAR_NOLOCAL {int(tcp)}"
            f" -genv UCX_TLS {'tcp,self' if tcp else 'sm,self'} -genv UCX_NET_DEVICES lo"
            " -genv UCX_LOG_LEVEL error -genv FI_PROVIDER tcp -genv FI_TCP_IFACE lo"
        ).split()
    return (
        "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none"
        " --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0 --mca pml ob1"
        f" --mca btl {'self,tcp' if tcp else 'self,vader,tcp'}"
        " --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo"
    ).split()


def _end(process):
    # The launcher goes first and gently, as its ranks have process groups of their own.
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=5)
    return "", ""


def run_job(
    mpi, ranks, command, *, env=None, shim=True, tcp=False, timeout=120, cwd=None, prefix=()
):
    """Runs `command` on `ranks` ranks and returns its text output; a timeout fails the test.

    `env` reaches the ranks only. An LD_PRELOAD in it is loaded after the shim. `prefix` goes before
    the launcher.
    """
    variables = {name: str(value) for name, value in (env or {}).items()}
    preloads = os.environ.get("SHIM_SANITIZER", "").split()
    preloads += [str(shim_path(mpi))] if shim else []
    preloads += variables.pop("LD_PRELOAD", "").split()
    if preloads:
        variables["LD_PRELOAD"] = ":".join(preloads)

    words = [*prefix, *launcher(mpi, tcp)]
    for name, value in variables.items():
        words += ["-genv", name, value] if mpi == "mpich" else ["-x", f"{name}={value}"]
    return run_launcher([*words, "-np", ranks, *command], timeout=timeout, cwd=cwd)


def run_launcher(words, *, env=None, timeout=120, cwd=None):
    """Runs a launcher's whole command line. `env` is added to the launcher's own environment."""
    words = [str(word) for word in words]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEAR_")}
    with subprocess.Popen(
        words,
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in (env or {}).items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            stdout, stderr = _end(process)
            pytest.fail(f"no end after {timeout} s: {' '.join(words)}\n{stdout}\n{stderr}")
        except BaseException:
            _end(process)
            raise
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)
