"""hear keygen, hear shim-path and hear launch."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

import hearsim
from hearsim.shim import libraries
from mpi_jobs import MPIS, ROOT, shim_path
from mpi_programs import calls_by_scheme, compiled, library_of, without_mpi

OTHER = {"openmpi": "mpich", "mpich": "openmpi"}
LOCAL = {
    "openmpi": "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
    " --mca btl self,vader --mca oob_tcp_if_include lo --mca odls_base_sigkill_timeout 0"
    " --timeout 60",
    "mpich": "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1 -genv UCX_TLS sm,self",
}
# Follows srun's manual: the last --export counts, and with ALL the caller's own values win.
FAKE_SRUN = """\
import os, sys
words, export = sys.argv[1:], os.environ.get("SLURM_EXPORT_ENV", "ALL")
while words[0].startswith("-"):
    name, _, value = words.pop(0).partition("=")
    if name == "--export":
        export = value or words.pop(0)
items = export.split(",")
env = dict(item.split("=", 1) for item in items if "=" in item)
os.execvpe(words[0], words, env | dict(os.environ) if "ALL" in items else env)
"""


def mpirun(mpi):
    return [f"mpirun.{mpi}", *LOCAL[mpi].split()]


def refusal(done):
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (message,) = done.stderr.splitlines()
    return message


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HEAR_", "LD_PRELOAD"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MPIEXEC_TIMEOUT", "60")


@pytest.fixture
def srun(tmp_path, monkeypatch):
    path = tmp_path / "bin" / "srun"
    path.parent.mkdir()
    path.write_text(f"#!{sys.executable}\n{FAKE_SRUN}")
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    return path


@pytest.mark.parametrize("umask", [0, 0o277])
def test_keygen_writes_a_private_key_in_silence(hear, umask):
    keys = set()
    for name in ("first", "second"):
        done = hear("keygen", name, umask=umask)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        assert (hear.folder / name).stat().st_mode & 0o777 == 0o600
        keys.add(re.fullmatch(r"[0-9a-f]{64}\n", (hear.folder / name).read_text())[0])
    assert len(keys) == 2


def test_keygen_overwrites_nothing(hear):
    hear.write("old", "key")
    (hear.folder / "link").symlink_to("target")
    assert "exists" in refusal(hear("keygen", "key"))
    assert "exists" in refusal(hear("keygen", "link"))
    assert "cannot be created" in refusal(hear("keygen", "missing/key"))
    assert (hear.folder / "key").read_text() == "old"
    assert not (hear.folder / "target").exists()


@pytest.mark.parametrize("mpi", MPIS)
def test_shim_path_follows_the_mpirun_on_path(hear, mpi, srun):
    srun.with_name("mpirun").symlink_to(shutil.which(f"mpirun.{mpi}"))
    assert hear("shim-path").stdout == f"{shim_path(mpi)}\n"
    assert hear("shim-path", "--mpi", mpi).stdout == f"{shim_path(mpi)}\n"
    assert {shim["mpi"]: shim["path"] for shim in hearsim.info()["shims"]}[mpi] == str(
        shim_path(mpi)
    )
    shown = hear("info").stdout
    assert f"Shim {mpi}" in shown
    assert "HEAR_KEY_FILE" in shown


def test_without_mpi_the_commands_say_what_to_install(hear, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt-get install" in refusal(hear("shim-path"))
    assert "apt-get install" in refusal(hear("launch", "--", "mpirun", "./app"))
    monkeypatch.setattr(libraries, "_LIBEXEC", tmp_path)
    with pytest.raises(hearsim.InputError, match="apt-get install libmpich-dev"):
        hearsim.shim_path("mpich")
    assert [shim["available"] for shim in hearsim.info()["shims"]] == [False, False]


def test_bad_commands(hear):
    assert "openmpi, mpich" in refusal(hear("shim-path", "--mpi", "lam"))
    assert "command is missing" in refusal(hear("launch"))
    assert "not a launcher" in refusal(hear("launch", "--", "true"))


@pytest.mark.parametrize("mpi", MPIS)
def test_every_program_of_a_job_gets_the_shim_and_settings(hear, mpi, monkeypatch, tmp_path):
    program, report = compiled("environment", mpi, tmp_path), tmp_path / "the report.json"
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    monkeypatch.setenv("HEAR_FLOAT", "exact")
    monkeypatch.setenv("HEAR_REPORT", str(report))
    monkeypatch.setenv("HEAR_KEY_FILE", str(hearsim.keygen(tmp_path / "key")))
    bare = ["-genvnone"] if mpi == "mpich" else []
    done = hear("launch", "--", *mpirun(mpi), *bare, "-n", 1, program, ":", "-n", 1, program)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"2 exact {shim_path(mpi)}:libm.so.6\n" * 2
    assert json.loads(report.read_text())["authenticated"]
    assert calls_by_scheme(report) == {"masked": 2}


@pytest.mark.parametrize("mpi", MPIS[:1])
def test_open_mpi_is_told_to_send_the_settings_to_other_nodes(mpi, monkeypatch):
    monkeypatch.setenv("HEAR_VERIFY", "1")
    command = hearsim.prepare_launch([f"mpirun.{mpi}", "true", ":", "false"]).command
    exports = ["-x", f"LD_PRELOAD={shim_path(mpi)}", "-x", "HEAR_VERIFY"]
    assert command[1:] == [*exports, "true", ":", *exports, "false"]


@pytest.mark.parametrize("mpi", MPIS)
def test_each_launch_with_a_key_file_has_an_id_of_its_own(mpi, monkeypatch):
    monkeypatch.setenv("HEAR_KEY_FILE", "key")
    monkeypatch.setenv("HEAR_LAUNCH_ID", "of an outer launch")
    first, second = (hearsim.prepare_launch([f"mpirun.{mpi}", "true"]) for _ in range(2))
    assert first.environment["HEAR_LAUNCH_ID"] != second.environment["HEAR_LAUNCH_ID"]
    assert any(word.startswith("HEAR_LAUNCH_ID") for word in first.command)


@pytest.mark.parametrize("mpi", MPIS)
def test_the_exit_status_is_the_jobs(hear, mpi, tmp_path):
    command = [*mpirun(mpi), "-n", "1", compiled("environment", mpi, tmp_path), "7", "--app"]
    assert hear("launch", "--", *command).returncode == 7
    assert hearsim.launch(command) == 7


@pytest.mark.parametrize("mpi", MPIS)
def test_a_signal_reaches_the_ranks(hear, mpi):
    rank = "trap 'touch ended; exit' TERM; touch started; for i in $(seq 300); do sleep 0.1; done"
    command = mpirun(mpi)
    if mpi == "openmpi":  # seconds for the trap to run before the kill
        command[command.index("odls_base_sigkill_timeout") + 1] = "3"
    with hear.start("launch", "--", *command, "-n", 1, "sh", "-c", rank) as process:
        deadline = time.monotonic() + 120
        while not (hear.folder / "started").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert (hear.folder / "ended").exists()


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("-x LD_PRELOAD=libm.so.6 true", "drop the shim"),
        ("-genv LD_PRELOAD libm.so.6 true", "drop the shim"),
        ("true : -env LD_PRELOAD= true", "drop the shim"),
        ("env -u LD_PRELOAD true", "drop the shim"),
        ("env -uLD_PRELOAD true", "drop the shim"),
        ("-n 1 env -i true", "drop the shim"),
        ("--mca plm_rsh_agent true --app file", "drop the shim"),
        ("-configfile file", "drop the shim"),
        ("true :", "program is missing"),
    ],
)
def test_a_command_that_would_lose_the_shim_is_refused(mpi, words, reason):
    with pytest.raises(hearsim.InputError, match=reason):
        hearsim.prepare_launch([f"mpirun.{mpi}", *words.split()])


@pytest.mark.parametrize("mpi", MPIS)
def test_a_program_of_the_other_mpi_is_refused(hear, mpi, tmp_path):
    program = compiled("environment", OTHER[mpi], tmp_path)
    for words in ([program], ["true", ":", "nice", program.name]):
        assert f"{program.name} is linked to" in refusal(hear("launch", "--", *mpirun(mpi), *words))
    assert "--mpi asks" in refusal(hear("launch", "--mpi", OTHER[mpi], "--", *mpirun(mpi), "true"))


@pytest.mark.parametrize("mpi", MPIS)
def test_a_program_that_no_preload_reaches_is_refused(mpi, tmp_path):
    source, own = tmp_path / "own.c", tmp_path / "own"
    source.write_text("int MPI_Init(void) { return 0; } int main(void) { return MPI_Init(); }")
    subprocess.run(["cc", source, "-o", own], check=True)
    with pytest.raises(hearsim.InputError, match="link it dynamically"):
        hearsim.prepare_launch([*mpirun(mpi), own])
    program = compiled("environment", mpi, tmp_path)
    program.chmod(0o4700)
    with pytest.raises(hearsim.InputError, match="setuid"):
        hearsim.prepare_launch([*mpirun(mpi), program])


@pytest.mark.parametrize("mpi", MPIS)
def test_a_program_that_loads_mpi_by_name_runs_under_the_shim(hear, mpi, tmp_path, monkeypatch):
    program = without_mpi("by_name", tmp_path / "by-name", f'-DLIBRARY="{library_of(mpi).name}"')
    monkeypatch.setenv("HEAR_REPORT", str(tmp_path / "report.json"))
    done = hear("launch", "--", *mpirun(mpi), "-np", "2", program)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["ranks"] == 2
    program.chmod(0o4700)
    with pytest.raises(hearsim.InputError, match="setuid"):
        hearsim.prepare_launch([*mpirun(mpi), program])


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("setting", ["OMPI_MCA_btl", "MPIR_CVAR_NOLOCAL"])
def test_a_static_mpi_that_names_a_shared_one_is_refused(mpi, setting, tmp_path):
    program = without_mpi("by_name", tmp_path / "static", f'-DLIBRARY="libmpi.so.12 {setting}"')
    with pytest.raises(hearsim.InputError, match="link it dynamically"):
        hearsim.prepare_launch([*mpirun(mpi), program])


@pytest.mark.parametrize("mpi", MPIS)
def test_an_unusable_shim_is_refused(mpi, monkeypatch, tmp_path):
    def refused(folder, content, reason):
        (folder / mpi).mkdir(parents=True)
        (folder / mpi / "libhear.so").write_bytes(content)
        monkeypatch.setattr(libraries, "_LIBEXEC", folder)
        with pytest.raises(hearsim.InputError, match=reason):
            hearsim.prepare_launch([*mpirun(mpi), "true"])

    refused(tmp_path / "broken", b"not a library", "does not load")
    refused(tmp_path / "a b", shim_path(mpi).read_bytes(), "space or colon")
    refused(tmp_path / "older", library_of(mpi).read_bytes(), "not a libhear.so of this release")
    with pytest.raises(hearsim.InputError, match="is not a file"):
        hearsim.prepare_launch([*mpirun(mpi), "true"], shim=tmp_path / "missing.so")
    if shim_path(OTHER[mpi]).exists():
        refused(tmp_path / "swapped", shim_path(OTHER[mpi]).read_bytes(), "is not built for")


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("options", [[], ["--export=ALL,A=1"], ["--export", "ALL"]])
def test_srun_takes_the_mpi_from_the_program(hear, mpi, options, srun, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_EXPORT_ENV", "NONE")
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    monkeypatch.setenv("HEAR_FLOAT", "exact")
    monkeypatch.setenv("OMPI_MCA_ess_singleton_isolated", "1")
    monkeypatch.setenv("OMPI_MCA_pml", "ob1")
    monkeypatch.setenv("OMPI_MCA_btl", "self")
    monkeypatch.setenv("UCX_TLS", "self")
    done = hear("launch", "--", "srun", *options, "-n1", compiled("environment", mpi, tmp_path))
    assert (done.returncode, done.stdout) == (0, f"1 exact {shim_path(mpi)}:libm.so.6\n")
    assert "collectives are encrypted" in done.stderr


@pytest.mark.parametrize("mpi", MPIS)
def test_srun_refuses_what_it_cannot_protect(hear, mpi, srun):
    assert "--mpi" in refusal(hear("launch", "--", "srun", "true"))
    for options in (["--export=NONE"], ["--expo", "PATH"], ["-J", "true", "--export=NONE"]):
        with pytest.raises(hearsim.InputError, match="begin the list with ALL"):
            hearsim.prepare_launch(["srun", *options, "true"], mpi)
    done = hear("launch", "--mpi", mpi, "--", "srun", "printenv")
    assert f"LD_PRELOAD={shim_path(mpi)}" in done.stdout.splitlines()


@pytest.mark.parametrize("mpi", MPIS[1:])
def test_the_slurm_template(mpi, srun, tmp_path):
    command = srun.with_name("hear")
    command.write_text(f'#!/bin/sh\nexec {sys.executable} -m hearsim "$@"\n')
    command.chmod(0o755)
    hearsim.keygen(tmp_path / ".hear.key")
    job = {"HOME": str(tmp_path), "SLURM_SUBMIT_DIR": str(tmp_path), "SLURM_JOB_ID": "5"}
    words = ["bash", ROOT / "scripts" / "shim.sbatch", compiled("environment", mpi, tmp_path)]
    subprocess.run(words, env=os.environ | job | {"UCX_TLS": "self"}, check=True, timeout=60)
    assert json.loads((tmp_path / "hear-5.json").read_text())["authenticated"]
