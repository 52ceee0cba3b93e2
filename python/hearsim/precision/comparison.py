"""`hear precision`: every scheme on the same data."""

from pathlib import Path

from hearsim.precision import options
from hearsim.precision.files import save
from hearsim.precision.options import Names, Numbers
from hearsim.precision.results import Report
from hearsim.precision.runner import Job, Progress, run
from hearsim.precision.subjects import fit, make_subjects
from hearsim.precision.workloads import SHAPES, make_workloads
from hearsim.report.folder import open_folder


def compare(
    *,
    dtype: Names = (),
    op: Names = (),
    ranks: Numbers = (),
    shape: Names = (),
    distribution: Names = (),
    input: Path | str | None = None,
    scheme: Names = (),
    gamma: Numbers = (),
    delta: Numbers = (),
    noise: str | None = None,
    scale_bits: int | None = None,
    trials: int | None = None,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Report:
    """One row for each combination of the options. An empty option takes its default.

    A scheme that cannot hold the data gives a row that says why. If none can, this raises
    InputError. `progress` is told a label and the fraction done.
    """
    shapes = options.names("--shape", shape, SHAPES) or ["tree"]
    jobs = []
    for workload in make_workloads(dtype, op, ranks, distribution, input, trials, seed):
        subjects = make_subjects(workload.op, scheme, gamma, delta, noise, scale_bits, (0, 1, 2))
        jobs.append(Job(workload, [fit(workload, subject) for subject in subjects], shapes))
    folder = open_folder(out)
    report = run("precision", jobs, progress)
    save(folder, report)
    return report
