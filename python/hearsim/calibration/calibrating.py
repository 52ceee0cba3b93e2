"""`hear calibrate`: from files of measured times to a scenario, with its errors."""

import os
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hearsim import _native
from hearsim._base.output_folder import OutputFolder
from hearsim.calibration.machine import (
    Settings,
    are_of_gpus,
    call_settings,
    checked_held_settings,
    read_base,
    scenario_of,
    starting_machine,
)
from hearsim.calibration.measurements import Call, Job, Measurements, algorithm_named, medians
from hearsim.calibration.readers import read_measurements
from hearsim.calibration.results import FORMAT, Calibration, Errors, Point, Progress
from hearsim.calibration.scenario_file import scenario_text
from hearsim.errors import InputError, located
from hearsim.scenario.keys import build_scenario, flatten

MAX_POINTS = 1000
_POOR_MEDIAN = 0.25

PathLike = str | os.PathLike[str]


def _for_each_file(values: Any, files: int, flag: str) -> list[Any]:
    listed = list(values) if isinstance(values, list | tuple) else [values]
    if len(listed) not in (0, 1, files):
        raise InputError(f"{flag}: give it once, or once for each of the {files} files")
    return (listed or [None]) * (files if len(listed) <= 1 else 1)


def _stated_jobs(files: int, nodes: object, ranks: object, algorithm: object) -> list[Job]:
    counts = {"--nodes": nodes, "--ranks-per-node": ranks}
    columns = [_for_each_file(values, files, flag) for flag, values in counts.items()]
    for flag, column in zip(counts, columns, strict=True):
        if any(count is not None and count < 1 for count in column):
            raise InputError(f"{flag}: it must be at least 1")
    given = _for_each_file(algorithm, files, "--algorithm")
    with located("--algorithm"):
        names = [name and algorithm_named(name) for name in given]
    return [Job(*job) for job in zip(*columns, names, strict=True)]


def _job_of_base(settings: Settings) -> Job:
    scenario = build_scenario(settings)
    return Job(
        scenario.network.hosts if "network.hosts" in settings else None,
        scenario.host.ranks if "host.ranks" in settings else None,
    )


def _read_all(paths: list[Path], jobs: list[Job], base: Job) -> Measurements:
    files = [read_measurements(path, job, base) for path, job in zip(paths, jobs, strict=True)]
    return Measurements(
        [pair for file in files for pair in file.times_s],
        list(dict.fromkeys(note for file in files for note in file.notes)),
        any(file.is_of_gpus for file in files),
    )


def _checked_times(measurements: Measurements) -> dict[Call, float]:
    times_s = medians(measurements.times_s)
    if not times_s:
        raise InputError("no measured call has both bytes and two ranks; measure on more ranks")
    if len(times_s) > MAX_POINTS:
        raise InputError(f"{len(times_s):,} points exceed the limit of {MAX_POINTS:,}; use fewer")
    if len(times_s) < len(measurements.times_s):
        measurements.notes.append(
            f"{len(measurements.times_s):,} rows gave {len(times_s):,} points: a repeated call has "
            "its median time, and one without bytes or on one rank was skipped."
        )
    return times_s


def _output_files(out: Path, inputs: list[Path]) -> tuple[OutputFolder, Path]:
    """The folder, and the plot beside the scenario."""
    if out.is_dir() or out.suffix.lower() == ".png":
        raise InputError(f"--out: {out} cannot be the scenario; name a file such as machine.toml")
    plot = out.with_suffix(".png")
    if clash := next(
        (path for path in inputs if path.resolve() in (out.resolve(), plot.resolve())), None
    ):
        raise InputError(f"--out: it would replace the measurements in {clash}; name another file")
    return OutputFolder(out.parent), plot


def _errors(errors: list[float]) -> Errors:
    magnitudes = [abs(error) for error in errors]
    return {
        "points": len(errors),
        "median": statistics.median(magnitudes),
        "worst": max(magnitudes),
    }


def _point(call: Call, measured_s: float, simulated_s: float, left_out_s: float | None) -> Point:
    return {
        "nodes": call.nodes,
        "ranks_per_node": call.ranks_per_node,
        "algorithm": call.algorithm,
        "bytes": call.bytes,
        "measured_s": measured_s,
        "simulated_s": simulated_s,
        "error": simulated_s / measured_s - 1,
        "left_out_s": left_out_s,
        "left_out_error": None if left_out_s is None else left_out_s / measured_s - 1,
    }


def _as_written(settings: Settings, times_s: Mapping[Call, float], *, is_of_gpus: bool) -> Settings:
    """The settings and the median measured call, spelt as a scenario file spells them."""
    calls = sorted(times_s, key=lambda call: (call.ranks, call.bytes))
    call = calls[len(calls) // 2]
    written = flatten(scenario_of(call, settings, is_of_gpus=is_of_gpus).as_written())
    keys = settings | call_settings(call, is_of_gpus=is_of_gpus)
    return {key: written.get(key, value) for key, value in keys.items()}


def _fit(
    measurements: Measurements, base: Settings, held: Settings, progress: Progress
) -> Calibration:
    # NumPy and SciPy are slow to import.
    from hearsim.calibration import candidates, fitting, uncertainty

    times_s = _checked_times(measurements)
    is_of_gpus = measurements.is_of_gpus or are_of_gpus(times_s)
    machine = starting_machine(times_s, base, held, is_of_gpus=is_of_gpus)
    predictor = candidates.Predictor(machine, list(times_s))
    fit = fitting.fit_all(predictor, list(times_s.values()), progress)
    left_out_s, which = fitting.predict_left_out(fit, progress)
    points = [
        _point(call, measured_s, float(simulated_s), left_out_s.get(call))
        for (call, measured_s), simulated_s in zip(times_s.items(), fit.simulated_s, strict=True)
    ]
    fitted = _errors([point["error"] for point in points])
    left_out = [error for point in points if (error := point["left_out_error"]) is not None]
    notes = [*measurements.notes]
    if machine.is_of_gpus:
        notes.append("The machine was taken for GPU servers that run NCCL.")
    if left_out:
        notes.append(f"The scenario is fitted to all points. A second fit left out {which}.")
    if fitted["median"] > _POOR_MEDIAN:
        notes.append("The fit is poor. Check the ranks, the algorithm and the unit of the times.")
    parameters = uncertainty.parameter_rows(fit)
    settings = predictor.settings(fit.candidate)
    return {
        "format": FORMAT,
        "version": _native.version,
        "scenario_file": None,
        "plot_file": None,
        "scenario": _as_written(settings, times_s, is_of_gpus=machine.is_of_gpus),
        "parameters": parameters,
        "undetermined": [row["key"] for row in parameters if row["status"] == "undetermined"],
        "points": points,
        "fitted": fitted,
        "left_out": _errors(left_out) if left_out else None,
        "notes": notes,
    }


def calibrate(
    files: PathLike | Sequence[PathLike],
    base: PathLike | None = None,
    out: PathLike | None = None,
    *,
    nodes: int | Sequence[int] | None = None,
    ranks_per_node: int | Sequence[int] | None = None,
    algorithm: str | Sequence[str] | None = None,
    held: Mapping[str, Any] | None = None,
    progress: Progress = lambda stage, fraction: None,
) -> Calibration:
    """Fit a machine to measured allreduce times, and return what `hear calibrate --json` prints.

    The fit starts from the machine of the scenario `base`, and keeps the `held` values by dotted
    key. It writes the scenario to `out`, and a plot beside it. `nodes`, `ranks_per_node` and
    `algorithm` describe files that do not say these; each is one value, or one for each file.
    Raises InputError or RunError.
    """
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
    if not paths:
        raise InputError("name at least one file of measured times")
    base_settings, held_settings = read_base(base), checked_held_settings(held or {})
    jobs = _stated_jobs(len(paths), nodes, ranks_per_node, algorithm)
    measurements = _read_all(paths, jobs, _job_of_base(base_settings | held_settings))
    if out is None:
        return _fit(measurements, base_settings, held_settings, progress)

    from hearsim.calibration.plot import draw_calibration  # matplotlib is slow to import

    folder, plot = _output_files(Path(out), paths)
    with folder.lock(Path(out).name):
        result = _fit(measurements, base_settings, held_settings, progress)
        folder.warn_of_replacing([path.name for path in (Path(out), plot) if path.exists()])
        folder.save(Path(out).name, scenario_text(result).encode())
        figure = draw_calibration(result["points"])
        folder.save(plot.name, lambda file: figure.savefig(file, format="png", dpi=100))
    result["scenario_file"], result["plot_file"] = os.fspath(out), str(plot)
    return result
