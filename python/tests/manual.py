"""Finds the shell commands of the manual, and runs them as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from hearsim.engines import ENGINES

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIALS = [page for page in PAGES if page.name.startswith("tutorial-")]

# Lines that are not run here, and where they are.
ELSEWHERE = {
    r"scripts/test": "this is that command",
    r"(cmake|cc|pip|export PKG_CONFIG_PATH)\b": "test_host_examples.py and scripts/test-install",
    r"(build/venv/bin/python )?scripts/\w+\.py": "they take minutes, and need a quiet machine",
    r"(\S+ )?torchrun .*scripts/": "the same",
    r"hear simulate [a-z0-9-]+$": "test_examples.py",
    r"sst ": "test_sst_components.py and test_sst_merlin.py",
}
# What a reader runs for minutes, a test runs briefly.
BRIEFLY = {
    r"((hear|scripts/run) bench(?!-))(.*--size \S+)?(.*--time \S+)?": r"\1 --size 4KiB --time 1ms",
    r"(hear precision\b(?! (figure3|round-trip)))([^#]*)": r"\1\3 --trials 32 ",
    r'("\$bench")( -m)': r"\1 -i 2 -x 0\2",
    r'("\$bench")(?! -i)': r"\1 --batches 1",
    r"(hear bench-gcm)": r"\1 --time 1ms",
}
# Keeps Open MPI, MPICH and PyTorch on this machine, for any user and any number of cores.
ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "UCX_TLS": "sm,self",
    "GLOO_SOCKET_IFNAME": "lo",
    "PET_LOCAL_ADDR": "127.0.0.1",
}


def commands(page):
    text = page.read_text("utf-8")
    pattern = (
        r"^```sh\n(?P<fenced>.*?)^```|^```.*?^```|^    (?P<indented>(?:hear|build/venv)[^\n]*)"
    )
    lines = []
    for found in re.finditer(pattern, text, re.DOTALL | re.MULTILINE):
        lines += (found["fenced"] or found["indented"] or "").replace("\\\n", "").splitlines()
    return [re.sub(r"\s+#.*", "", line) for line in lines if line.strip()]


def _runnable(page):
    for line in commands(page):
        for script in re.findall(r"scripts/[\w.-]+", line):
            assert (ROOT / script).exists(), f"{page.name} names {script}"
        if any(re.match(pattern, line) for pattern in ELSEWHERE):
            continue
        if "engine=sst" in line and not ENGINES["sst"].version():
            continue
        if "fabric=merlin" in line and ENGINES["sst"].remedy_for_merlin():
            continue
        for pattern, replacement in BRIEFLY.items():
            line = re.sub(pattern, replacement, line, count=1)
        # The page says whose launcher a line is for.
        yield re.sub(r"^mpirun(?=.*--mpi (\w+))", r"mpirun.\1", line)


def needs_mpi(page):
    return any(re.search(r"mpirun|--ranks 2\b", line) for line in commands(page))


def run_page(page, folder):
    """Runs a reference page's commands, with the files that the manual takes for granted."""
    _write_hear_command(folder / "scripts/run")
    for name in ("sim-configs", "examples"):
        (folder / name).symlink_to(ROOT / name)
    np.save(folder / "gradients.npy", np.random.default_rng(0).normal(size=(32, 64)).astype("f4"))
    lines = [
        line.replace("./app", "./app-mpich").replace(
            "mpirun.mpich", "mpirun.mpich -localhost 127.0.0.1"
        )
        if "mpirun.mpich" in line
        else line
        for line in _runnable(page)
    ]
    return run_in_one_shell(lines, folder)


def _write_hear_command(path):
    path.parent.mkdir()
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m hearsim "$@"\n')
    path.chmod(0o755)


def run_in_one_shell(lines, folder):
    """`python` is this interpreter, and `hear` its installed command or else the checkout's."""
    _write_hear_command(folder / "bin/hear")
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{folder / 'bin'}:{os.environ['PATH']}",
        "HOME": str(folder),
        "COLUMNS": "80",
        **ON_LOOPBACK,
    }
    done = subprocess.run(
        ["timeout", "--kill-after=40", "600", "bash", "-euxc", "\n".join(lines)],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done
