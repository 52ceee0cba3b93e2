"""`hear precision recommend`: the cheapest scheme that meets an error budget."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from hearsim._base.labels import listing
from hearsim._base.output_folder import writing_to
from hearsim.errors import InputError
from hearsim.precision.files import save
from hearsim.precision.options import (
    Names,
    Numbers,
    checked_name,
    checked_names,
)
from hearsim.precision.results import (
    Budget,
    Choice,
    Figures,
    Recommendation,
    Report,
    Row,
    Scale,
    Statistic,
    block_of,
    figure,
    scheme_label,
)
from hearsim.precision.runner import Job, Progress, run
from hearsim.precision.subjects import NATIVE, checked_parameters, fit_for_choice, make_subjects
from hearsim.precision.workloads import DTYPES, SHAPES, checked_sample, make_workloads

_SCALES: dict[str, Scale] = {"magnitudes": "error_of_magnitudes", "result": "error_of_result"}
_STATISTICS: tuple[Statistic, ...] = ("median", "mean", "p99", "worst", "l2")
_HFP_GAMMAS = range(17)
_SAMPLED_VALUES = 2**20  # over all ranks; each goes through some forty schemes


def _budget(error: float, relative_to: str | None, statistic: str) -> Budget:
    if not 0 <= error < math.inf:
        raise InputError(f"--budget: give a relative error of 0 or more, such as 1e-6, not {error}")
    checked_name("--statistic", statistic, _STATISTICS)
    if relative_to is None:
        relative_to = "result" if statistic == "l2" else "magnitudes"
    elif statistic == "l2" and relative_to != "result":
        raise InputError("--relative-to: the L2 error is relative to the result; leave it out")
    return {
        "error": error,
        "scale": _SCALES[checked_name("--relative-to", relative_to, list(_SCALES))],
        "statistic": _STATISTICS[_STATISTICS.index(statistic)],
    }


def _error(figures: Figures, budget: Budget) -> float:
    value = figure(figures, budget["scale"], budget["statistic"])
    return math.inf if value is None or figures["infinite_errors"] else value


def _cheapest(rows: Iterable[Row], budget: Budget) -> Row | None:
    """The row with the fewest wire bytes. Any scheme that reduces in the network beats `sealed`.

    A tie goes to the scheme that leaks nothing, then to one that accepts an infinity, and then to
    the smaller error.
    """

    def cost(row: Row) -> tuple[bool, float | None, bool, bool, float]:
        return (
            not row["in_network"],
            row["wire_bytes"],
            row["leak"] != "nothing",
            row["infinity"] == "refused",
            _error(row, budget),
        )

    return min(rows, key=cost, default=None)


def _warnings(row: Row, within: list[Row], budget: Budget) -> Iterator[str]:
    """The weaknesses of the chosen scheme that its error against the budget does not show."""
    label = scheme_label(row)
    if row["infinity"] == "refused":
        as_private = [r for r in within if row["leak"] != "nothing" or r["leak"] == "nothing"]
        other = _cheapest((r for r in as_private if r["infinity"] != "refused"), budget)
        remedy = f" The cheapest that can is {scheme_label(other)}." if other else ""
        yield (
            f"{label} cannot hold an infinity or NaN at {row['ranks']:,} ranks: one overflow, as "
            f"loss scaling provokes, would be refused and stop the job.{remedy}"
        )
    if block := block_of(row):
        worst = figure(row, "error_of_magnitudes", "worst")
        yield (
            f"The error of {label} is relative to the largest values in each block of {block:,} "
            "elements and not to the element, so small elements can be lost. The worst one "
            f"measured was off by {worst:.2g} of its sum of magnitudes."
        )
    over = [t for t in row["tensors"] if t["trials"] and _error(t, budget) > budget["error"]]
    if over:
        over.sort(key=lambda tensor: -_error(tensor, budget))
        yield (
            f"{label} meets the budget over the whole vector, but not in {len(over):,} of its "
            f"{len(row['tensors']):,} tensors: {listing([tensor['name'] for tensor in over])}."
        )


def _choice(rows: list[Row], budget: Budget) -> Choice:
    usable = [r for r in rows if r["scheme"] != NATIVE.scheme and _error(r, budget) < math.inf]
    within = [row for row in usable if _error(row, budget) <= budget["error"]]
    cheapest = _cheapest(within, budget)
    private = _cheapest((row for row in within if row["leak"] == "nothing"), budget)
    warnings = (w for row in (cheapest, private) if row for w in _warnings(row, within, budget))
    return {
        "cheapest": cheapest,
        "cheapest_without_leak": private,
        "on_hosts": _cheapest((row for row in within if not row["in_network"]), budget),
        "most_precise": min(
            usable, key=lambda row: (_error(row, budget), row["wire_bytes"]), default=None
        ),
        "warnings": list(dict.fromkeys(warnings)),
    }


def choose(report: Report, budget: Budget) -> Recommendation:
    """A choice for each type among the rows. The first type's is also the report's own."""
    by_dtype = {
        dtype: _choice([row for row in report["rows"] if row["dtype"] == dtype], budget)
        for dtype in dict.fromkeys(row["dtype"] for row in report["rows"])
    }
    return {**report, "budget": budget, **next(iter(by_dtype.values())), "by_dtype": by_dtype}


def recommend(
    budget: float,
    *,
    relative_to: str | None = None,
    statistic: str = "worst",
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
) -> Recommendation:
    """Measure every scheme on one kind of data, HFP with γ from 0 to 16, and choose by wire bytes.

    Reducing on the hosts saves no traffic, so `sealed` is chosen only if nothing in the network
    will do. A choice is None if nothing meets the budget. A large file is sampled.
    """
    limit = _budget(budget, relative_to, statistic)
    shapes = checked_names("--shape", shape, SHAPES) or ["tree"]
    drawn = distribution or ("normal" if input is None else ())
    wanted = checked_parameters(
        scheme, gamma, delta, noise, scale_bits, scale_block, exponent_block
    )
    most = checked_sample(sample, input)
    workloads = make_workloads(dtype, op, ranks, drawn, input, trials, seed)
    cases = {(each.op, each.ranks, each.distribution) for each in workloads}
    if len(cases) > 1 or len(shapes) > 1 or len(checked_names("--dtype", dtype, DTYPES)) > 1:
        raise InputError(
            "a recommendation is for one case; "
            "give one value each to --dtype, --op, --ranks, --shape and --distribution"
        )
    if input is not None and most is None:
        most = max(_SAMPLED_VALUES // workloads[0].ranks // len(workloads), 1)
    jobs = []
    for workload in workloads:
        subjects = make_subjects(workload, wanted, _HFP_GAMMAS)
        entries = [entry for subject in subjects for entry in fit_for_choice(workload, subject)]
        jobs.append(Job(workload, entries, shapes, most))
    with writing_to(out, "precision recommend") as folder:
        report = choose(run("recommend", jobs, progress), limit)
        save(folder, report)
    return report
