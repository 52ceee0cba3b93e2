"""Runs MPI jobs on this machine, with or without the shim."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def shim_path(mpi):
    return ROOT / "python" / "hearsim" / "libexec" / mpi / "libhear.so"


def _param(mpi):
    absent = not (shim_path(mpi).exists() and shutil.which(f"mpirun.{mpi}"))
    reason = f"the shim for {mpi} is not built, or mpirun.{mpi} is missing"
    return pytest.param(mpi, marks=pytest.mark.skipif(absent, reason=reason))


MPIS = [_param("openmpi"), _param("mpich")]


def _launcher(mpi, tcp):
    if mpi == "mpich":
        transports = "tcp,self" if tcp else "sm,self"
        return (
            "mpirun.mpich -launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1"
            f" -genv UCX_TLS {transports} -genv UCX_NET_DEVICES lo -genv UCX_LOG_LEVEL error"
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
    preloads = [str(shim_path(mpi))] if shim else []
    preloads += variables.pop("LD_PRELOAD", "").split()
    if preloads:
        variables["LD_PRELOAD"] = ":".join(preloads)

    words = [*prefix, *_launcher(mpi, tcp)]
    for name, value in variables.items():
        words += ["-genv", name, value] if mpi == "mpich" else ["-x", f"{name}={value}"]
    words = [str(word) for word in (*words, "-np", ranks, *command)]

    with subprocess.Popen(
        words,
        cwd=cwd,
        env={name: value for name, value in os.environ.items() if not name.startswith("HEAR_")},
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
