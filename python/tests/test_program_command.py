"""`hear cc` and `hear simulate SCENARIO -- PROGRAM`, as a user types them."""

import csv
import json
import shlex
import subprocess
import sys

import hearsim
from smpi_programs import FOLDER, built

CASES = """\
network.hosts = 4
program.computation = "none"

[[case]]
name = "plain"
allreduce.scheme = "plain"

[[case]]
name = "fixed"
allreduce.scheme = "fixed"

[[case]]
name = "scaled"
allreduce.scheme = "scaled"
"""


def test_a_makefile_and_a_run_that_exits_with_a_status(hear):
    hear.write(
        "app: failing.o\n\t$(MPICC) -o $@ $< -lm\n"
        f"failing.o: {FOLDER}/failing.c\n\t$(MPICC) -O2 -Wall -Werror -c $<\n",
        "Makefile",
    )
    mpicc = f"MPICC={shlex.quote(sys.executable)} -m hearsim cc"
    made = subprocess.run(["make", mpicc], cwd=hear.folder, capture_output=True, timeout=120)
    assert (made.returncode, made.stderr) == (0, b"")
    done = hear.simulate(flags=["--cfg=smpi/wtime:0", "--", "./app", "status"])
    assert done.returncode == 1
    assert done.stdout.startswith("began\n")
    assert "the program app" in done.stdout
    assert done.stderr.endswith("hear: the program failed: it exited with status 3\n")


def test_a_case_that_fails_leaves_the_others(hear):
    hear.write(CASES)
    program = built("failing.c", hear.folder)
    hear.write("of an earlier result", "out/program-run4.stdout")
    done = hear.simulate(flags=["--json", "--out", "out", "--jobs", 2, "--", program, "infinity"])
    assert done.returncode == 1
    assert 'failed in 1 of 3 runs, first in "fixed": on rank 1' in done.stderr
    runs = json.loads(done.stdout)["runs"]
    assert [run["program"]["exit_status"] for run in runs] == [0, None, 0]
    assert [run["speedup"] is None for run in runs] == [False, True, False]
    out = hear.folder / "out"
    assert [path.read_text() for path in sorted(out.glob("*.stdout"))] == ["began\n"] * 3
    with (out / "result.csv").open() as table:
        assert [row["program.exit_status"] for row in csv.DictReader(table)] == ["0", "", "0"]
    assert "<pre>began" in (out / "report.html").read_text()
    assert "allreduce sum of float32" in (out / "trace.json").read_text()


def test_every_run_reads_redirected_input(hear):
    hear.write(CASES)
    hear.write("word\n", "input")
    with (hear.folder / "input").open() as stdin:
        done = hear.simulate(flags=["--", built("surroundings.cpp", hear.folder)], stdin=stdin)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("== plain ==\n")
    assert done.stdout.count(" word\n") == 3


def test_programs_that_were_not_built_for_the_simulator(hear):
    for compiler in ("mpicc.mpich", "smpicc"):
        command = [compiler, FOLDER / "failing.c", "-o", hear.folder / compiler]
        subprocess.run(command, check=True, timeout=120)
    real = ["-Wl,--no-as-needed", "-l:libmpich.so"]
    hearsim.cc(FOLDER / "failing.c", "-o", hear.folder / "mixed", *real)
    for name, cause in {
        "./mixed": "it needs a real MPI, libmpich",
        "./mpicc.mpich": "as by plain mpicc; build it with `hear cc`",
        "./smpicc": "would not be encrypted",
        "./scenario.toml": "not a compiled program",
        "./absent": "no such program",
    }.items():
        assert cause in hear.refusal(flags=["--", name])
    assert "it is for a program" in hear.refusal(flags=["--cfg", "smpi/wtime:0"])


def test_the_compilers_own_answers_come_through(hear):
    hear.write("int missing(void);\nint main(void) { return missing(); }\n", "broken.c")
    done = hear("cc", "broken.c")
    assert (done.returncode, "undefined reference to `missing'" in done.stderr) == (1, True)
    assert "Free Software Foundation" in hear("fc", "--version").stdout
    assert shlex.split(hear("cxx", "-show", "-c", "a b.cpp").stdout)[3:5] == ["-c", "a b.cpp"]
