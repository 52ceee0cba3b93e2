"""`hear precision`: every scheme on the same data."""

from pathlib import Path

from hearsim._base.output_folder import writing_to
from hearsim.precision.files import save
from hearsim.precision.options import (
    Names,
    Numbers,
    checked_names,
)
from hearsim.precision.results import Report
from hearsim.precision.runner import Job, Progress, run
from hearsim.precision.subjects import checked_parameters, fit, make_subjects
from hearsim.precision.workloads import SHAPES, checked_sample, make_workloads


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
    scale_block: Numbers = (),
    exponent_block: Numbers = (),
    trials: int | None = None,
    sample: int | None = None,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Report:
    """One row for each combination of the options. An empty option takes its default.

    A scheme that cannot hold the data gives a row that says why. If none can, this raises
    InputError. `progress` is told a label and the fraction done.
    """
    shapes = checked_names("--shape", shape, SHAPES) or ["tree"]
    wanted = checked_parameters(
        scheme, gamma, delta, noise, scale_bits, scale_block, exponent_block
    )
    most = checked_sample(sample, input)
    jobs = []
    for workload in make_workloads(dtype, op, ranks, distribution, input, trials, seed):
        entries = [fit(workload, subject) for subject in make_subjects(workload, wanted)]
        jobs.append(Job(workload, entries, shapes, most))
    with writing_to(out, "precision") as folder:
        report = run("precision", jobs, progress)
        save(folder, report)
    return report
