"""The precision experiments of the HEAR paper, with its claims beside the results."""

import math
from collections.abc import Iterator
from pathlib import Path

from hearsim._base.output_folder import writing_to
from hearsim.precision.files import save
from hearsim.precision.library import Subject, library
from hearsim.precision.options import checked_name, checked_number
from hearsim.precision.results import Claim, Reproduction, Row, by_setting, figure, scheme_label
from hearsim.precision.runner import Job, Progress, run
from hearsim.precision.subjects import NATIVE, fit
from hearsim.precision.workloads import OPS, SHAPES, Workload, checked_seed, checked_trials

_HFP = [Subject("hfp", gamma) for gamma in (0, 1, 2)]
_PAPER_TERMS = {"sum": 100_000, "prod": 10_000}
_PAPER_TRIALS = 10_000
_PAPER_ROUND_TRIPS = 10_000_000

# Orders of magnitude lost, by operation and gamma: sections 5.3.2 and 5.3.3.
_PAPER_LOSS = {
    ("sum", 0): "slightly under 1",
    ("sum", 1): "a small part of 1",
    ("sum", 2): "a small part of 1",
    ("prod", 0): "about 0.1",
}


def _loss_claims(rows: list[Row]) -> Iterator[Claim]:
    for native, *encrypted in by_setting(rows).values():
        for row in encrypted:
            ours, theirs = (figure(r, "error_of_result", "median") for r in (row, native))
            yield {
                "quantity": f"orders lost, {row['dtype']} {row['op']}, {scheme_label(row)}",
                "paper": _PAPER_LOSS.get((row["op"], row["gamma"] or 0), "not given"),
                "measured": math.log10(ours / theirs) if ours and theirs else None,
            }


def figure3(
    *,
    paper: bool = False,
    trials: int | None = None,
    terms: int | None = None,
    shape: str = "chain",
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Sums of 100,000 and products of 10,000 exponentially sampled floats, native and in HFP.

    There are 128 trials, or with `paper` 10,000. Where the paper's delta cannot hold a sum, the
    least that can is used, and the row names it. No input range is declared.
    """
    count = checked_trials(trials, _PAPER_TRIALS if paper else 128)
    shapes = [checked_name("--shape", shape, SHAPES)]
    if terms is not None:
        checked_number("--terms", terms, 2, library().max_ranks)
    jobs = []
    for op in OPS:
        for dtype in ("float16", "float32", "float64"):
            ranks = terms or _PAPER_TERMS[op]
            workload = Workload(dtype, op, ranks, count, checked_seed(seed), "exponential")
            entries = [fit(workload, subject, widen=True) for subject in (NATIVE, *_HFP)]
            jobs.append(Job(workload, entries, shapes))
    with writing_to(out, "precision figure3") as folder:
        measured = run("figure3", jobs, progress)
        report: Reproduction = {**measured, "claims": list(_loss_claims(measured["rows"]))}
        save(folder, report)
    return report


def round_trip(
    *,
    paper: bool = False,
    trials: int | None = None,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Encrypt and decrypt a million float32 values for a sum, or with `paper` ten million."""
    count = checked_trials(trials, _PAPER_ROUND_TRIPS if paper else 1_000_000)
    workload = Workload("float32", "sum", 1, count, checked_seed(seed), "exponential")
    job = Job(workload, [fit(workload, subject) for subject in _HFP], ["chain"])
    with writing_to(out, "precision round-trip") as folder:
        measured = run("round-trip", [job], progress)
        claims: list[Claim] = [
            {
                "quantity": f"mean relative error, {scheme_label(row)}",
                "paper": "1.3e-7" if row["gamma"] == 0 else "not given",
                "measured": figure(row, "error_of_result", "mean"),
            }
            for row in measured["rows"]
        ]
        report: Reproduction = {**measured, "claims": claims}
        save(folder, report)
    return report
