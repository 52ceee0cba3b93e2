"""`hear precision recommend`: the cheapest scheme that meets an error budget."""

import math
from collections.abc import Iterable
from pathlib import Path

from hearsim.errors import InputError
from hearsim.precision import options
from hearsim.precision.files import save
from hearsim.precision.options import Names, Numbers
from hearsim.precision.results import Budget, Recommendation, Report, Row, Scale, Statistic, figure
from hearsim.precision.runner import Job, Progress, run
from hearsim.precision.subjects import fit, make_subjects
from hearsim.precision.workloads import SHAPES, make_workloads
from hearsim.report.folder import open_folder

_SCALES: dict[str, Scale] = {"magnitudes": "error_of_magnitudes", "result": "error_of_result"}
_STATISTICS: tuple[Statistic, ...] = ("median", "mean", "p99", "worst")
_GAMMAS = range(17)


def _budget(error: float, relative_to: str, statistic: str) -> Budget:
    if not 0 <= error < math.inf:
        raise InputError(f"--budget: give a relative error of 0 or more, such as 1e-6, not {error}")
    options.name("--statistic", statistic, _STATISTICS)
    return {
        "error": error,
        "scale": _SCALES[options.name("--relative-to", relative_to, list(_SCALES))],
        "statistic": _STATISTICS[_STATISTICS.index(statistic)],
    }


def choose(report: Report, budget: Budget) -> Recommendation:
    """Among equally cheap schemes, one that leaks nothing wins, and then the more precise."""

    def error(row: Row) -> float:
        value = figure(row, budget["scale"], budget["statistic"])
        return math.inf if value is None or row["infinite_errors"] else value

    def cheapest(rows: Iterable[Row]) -> Row | None:
        return min(
            rows, key=lambda r: (r["wire_bytes"], r["leak"] != "nothing", error(r)), default=None
        )

    usable = [row for row in report["rows"] if row["scheme"] != "plain" and error(row) < math.inf]
    within = [row for row in usable if error(row) <= budget["error"]]
    in_network = [row for row in within if row["in_network"]]
    on_hosts = cheapest(row for row in within if not row["in_network"])
    return {
        **report,
        "budget": budget,
        "cheapest": cheapest(in_network) or on_hosts,
        "cheapest_without_leak": cheapest(r for r in in_network if r["leak"] == "nothing")
        or on_hosts,
        "on_hosts": on_hosts,
        "most_precise": min(usable, key=lambda r: (error(r), r["wire_bytes"]), default=None),
    }


def recommend(
    budget: float,
    *,
    relative_to: str = "magnitudes",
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
    trials: int | None = None,
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress | None = None,
) -> Recommendation:
    """Measure every scheme on one kind of data, with γ from 0 to 16, and choose by wire bytes.

    Reducing on the hosts saves no traffic, so `sealed` is chosen only if nothing in the network
    will do. A choice is None if nothing meets the budget.
    """
    wanted = _budget(budget, relative_to, statistic)
    shapes = options.names("--shape", shape, SHAPES) or ["tree"]
    drawn = distribution or ("normal" if input is None else ())
    workload, *others = make_workloads(dtype, op, ranks, drawn, input, trials, seed)
    if others or len(shapes) > 1:
        raise InputError(
            "a recommendation is for one case; "
            "give one value each to --dtype, --op, --ranks, --shape and --distribution"
        )
    subjects = make_subjects(workload.op, scheme, gamma, delta, noise, scale_bits, _GAMMAS)
    job = Job(workload, [fit(workload, subject, widen=True) for subject in subjects], shapes)
    folder = open_folder(out)
    report = choose(run("recommend", [job], progress), wanted)
    save(folder, report)
    return report
