import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

# scripts/test-torch runs these.
collect_ignore_glob = [] if find_spec("torch") else ["test_torch_*.py"]

MPI_NAMES = ("openmpi", "mpich")
SMALL = """\
[network]
topology = "star"
hosts = 4

[allreduce]
scheme = "masked"
dtype = "int32"
size = "16 KiB"
"""


class Hear:
    """The real command, with a working directory and a temporary directory of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.write(SMALL)

    def write(self, content, name="scenario.toml"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def append(self, text):
        self.write((self.folder / "scenario.toml").read_text() + text)

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "hearsim", *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"TMPDIR": str(self.scratch), "COLUMNS": "80", "TERM": "xterm"},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def __call__(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            finally:
                process.terminate()
        assert not list(self.scratch.iterdir()), "temporary files were left"
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def simulate(self, *settings, scenario="scenario.toml", flags=(), **options):
        overrides = [word for setting in settings for word in ("--set", setting)]
        return self("simulate", scenario, *overrides, *flags, **options)

    def runs(self, *settings, scenario="scenario.toml", out=None):
        flags = ["--json", "--out", out] if out else ["--json"]
        done = self.simulate(*settings, scenario=scenario, flags=flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["runs"]

    def run(self, *settings, **options):
        (run,) = self.runs(*settings, **options)
        return run

    def refusal(self, *settings, **options):
        """The one line that bad input must get."""
        done = self.simulate(*settings, **options)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        (message,) = done.stderr.splitlines()
        return message


@pytest.fixture
def hear(tmp_path):
    return Hear(tmp_path)


@pytest.fixture
def local_mpi(monkeypatch):
    """Open MPI on this machine's loopback alone, for any user and core count."""
    for name, value in {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_ess_singleton_isolated": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }.items():
        monkeypatch.setenv(name, value)


def pytest_addoption(parser):
    parser.addoption("--only-mpi", choices=MPI_NAMES, help="leave out the tests of the other MPI")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if only := config.getoption("--only-mpi"):
        (other,) = set(MPI_NAMES) - {only}
        items[:] = [item for item in items if not re.search(rf"[\[-]{other}[\]-]", item.name)]
    for item in items:
        if item.path.name.startswith(("test_mpi_", "test_shim_")):
            item.add_marker(pytest.mark.mpi)
