"""Runs the cases of libhear-compat/tests as MPI jobs, and judges how a job ended."""

import json

from mpi_jobs import BUILD, run_job


def built(mpi, name):
    path = BUILD / "tests" / mpi / name
    assert path.exists(), f"{path} is missing; build the target hear_shim_tests"
    return path


def on_rank(rank, assignment):
    """A wrapper that changes one variable of one rank's environment."""
    script = f'[ "${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}" = {rank} ] && export "$0"; exec "$@"'
    return ["sh", "-c", script, assignment]


def launch(mpi, ranks, cases, *, env=None, preloads=(), wrapper=(), **options):
    """Runs the named cases in one job, with `preloads` behind the shim."""
    libraries = " ".join(str(built(mpi, f"lib{name}.so")) for name in (*preloads, "nap"))
    command = [*wrapper, built(mpi, "cases"), *cases.split()]
    return run_job(mpi, ranks, command, env={"LD_PRELOAD": libraries, **(env or {})}, **options)


def passes(mpi, ranks, cases, **options):
    job = launch(mpi, ranks, cases, **options)
    output = job.stdout + job.stderr
    assert job.returncode == 0, output
    assert set(job.stdout.splitlines()) == {f"passed {case}" for case in cases.split()}, output
    return job


def report_of(folder, mpi, ranks, cases, *, env=None, **options):
    """Runs cases that must pass, and returns the shim's report."""
    path = folder / "report.json"
    passes(mpi, ranks, cases, env={"HEAR_REPORT": path, **(env or {})}, **options)
    return json.loads(path.read_text())


def calls_by_scheme(report):
    return {name: row["calls"] for name, row in report["schemes"].items() if row["calls"]}


def assert_stopped(job, *phrases):
    """The job ended with one message that has all the phrases, and no rank saw a wrong result."""
    output = job.stdout + job.stderr
    messages = [line for line in job.stderr.splitlines() if line.startswith("hear: ")]
    assert job.returncode != 0, output
    assert any(all(phrase in line for phrase in phrases) for line in messages), output
    assert "passed" not in job.stdout, output
    assert ".cpp:" not in job.stderr, output
