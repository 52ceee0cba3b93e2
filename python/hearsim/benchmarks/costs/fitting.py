"""Fits the models to a benchmark, compares them with it, and chooses k and t."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from hearsim import _native
from hearsim._base.output_folder import writing_to
from hearsim.benchmarks.benchmark import parse_size
from hearsim.benchmarks.costs.measurements import Chopped, Measurements, load
from hearsim.benchmarks.costs.models import Models, fit_models
from hearsim.benchmarks.costs.results import AtSize, Choice, Comparison, FitResult, Point
from hearsim.errors import located
from hearsim.report.formats import to_json
from hearsim.sim.results import FORMAT

# The shim's own limits.
_MOST_CHUNK_BYTES = 4 * 2**20
_LEAST_SEGMENT_BYTES = 16 * 2**10

_MOST_BYTES = 2**40


def _point(series: str, x: int, measured_s: float, predicted_s: float) -> Point:
    return {
        "series": series,
        "x": x,
        "measured_s": measured_s,
        "predicted_s": predicted_s,
        "error": predicted_s / measured_s - 1,
    }


def _predict(models: Models, row: Chopped, *, free_overlap: bool = False) -> float:
    return models.chopped_s(row.bytes, row.chunks, row.threads, free_overlap=free_overlap)


def _curves(measured: Measurements, models: Models) -> Iterator[tuple[str, str, str, list[Point]]]:
    """Each comparison's name, title, axis and points."""
    pings = measured.ping_pong
    points = [_point("native", r.bytes, r.native_s, models.transfer(r.bytes)) for r in pings]
    yield "hockney", "Hockney: native ping-pong", "bytes", points
    points = [_point("naive", r.bytes, r.naive_s, models.naive_s(r.bytes)) for r in pings]
    yield "hockney_encrypted", "Hockney with encryption: naive ping-pong", "bytes", points
    points = [
        _point(f"{step}, t = {r.threads}", r.bytes, time, model(r.bytes, r.threads))
        for r in measured.cipher
        for step, time, model in (("seal", r.seal_s, models.seal), ("open", r.open_s, models.open))
    ]
    yield "max_rate", "Max-rate: the cipher on t threads", "bytes", points

    pairs = [(r, models.pairs(r.pairs * r.bytes)) for r in measured.pairs] if models.pairs else []
    points = [_point(f"p = {r.pairs}", r.bytes, r.native_s, time) for r, time in pairs]
    yield "pairs", "Multiple pairs: native", "bytes", points
    for suffix, remark, free in (("", "", False), ("_free_overlap", ", free overlap", True)):
        points = [
            _point(
                f"p = {r.pairs}", r.bytes, r.naive_s, models.naive_pairs_s(r, t, free_overlap=free)
            )
            for r, t in pairs
        ]
        yield f"pairs_encrypted{suffix}", f"Multiple pairs: naive{remark}", "bytes", points
        points = [
            _point("tuned", r.bytes, r.tuned_s, _predict(models, r, free_overlap=free))
            for r in pings
            if r.bytes > measured.chop_above_bytes
        ]
        yield f"chopping{suffix}", f"Chopping by size{remark}", "bytes", points
        points = [
            _point(f"t = {r.threads}", r.chunks, r.tuned_s, _predict(models, r, free_overlap=free))
            for r in measured.chopping
        ]
        yield f"chopping_sweep{suffix}", f"Chopping by k and t{remark}", "chunks", points


def _comparison(title: str, x: str, points: list[Point]) -> Comparison:
    errors = [point["error"] for point in points]
    return {
        "title": title,
        "x": x,
        "median_error": statistics.median(map(abs, errors)),
        "worst_error": max(errors, key=abs),
        "points": points,
    }


def _tuned(measured: Measurements, models: Models, size: int) -> AtSize | None:
    row = next((row for row in measured.ping_pong if row.bytes == size), None)
    if row is None:
        return None
    predicted, free = _predict(models, row), _predict(models, row, free_overlap=True)
    return {
        "chunks": row.chunks,
        "threads": row.threads,
        "measured_s": row.tuned_s,
        "predicted_s": predicted,
        "error": predicted / row.tuned_s - 1,
        "free_overlap_s": free,
        "free_overlap_error": free / row.tuned_s - 1,
    }


def _best(measured: Measurements, models: Models, size: int) -> Choice:
    """The fastest k and t. Only measured chunk sizes and thread counts are considered."""
    lengths = {math.ceil(row.bytes / row.chunks) for row in measured.stream} | {size}
    counts = {math.ceil(size / min(length, _MOST_CHUNK_BYTES)) for length in lengths}
    predicted, threads, chunks = min(
        (models.chopped_s(size, chunks, threads, free_overlap=False), threads, chunks)
        for chunks in counts
        for threads in {row.threads for row in measured.cipher}
        if threads == 1 or size / chunks >= threads * _LEAST_SEGMENT_BYTES
    )
    share = models.cpu_share(size / chunks)
    return {"chunks": chunks, "threads": threads, "predicted_s": predicted, "cpu_share": share}


def _settings(best: Choice, size: int, chop_above_bytes: int) -> dict[str, str]:
    chunks, threads = best["chunks"], best["threads"]
    settings = {
        "HEAR_CHUNKS": chunks,
        "HEAR_CHUNK_BYTES": math.ceil(size / (chunks * threads)),
        "HEAR_THREADS": threads,
    }
    if size <= chop_above_bytes and chunks * threads > 1:
        settings["HEAR_CHOP_ABOVE"] = size - 1
    return {name: str(value) for name, value in settings.items()}


def fit(
    benchmark: Path | str | Mapping[str, object],
    size: int | str | None = None,
    out: Path | str | None = None,
) -> FitResult:
    """Fit the cost models, and return what `hear fit --json` prints.

    `benchmark` is the output of `hear-message-bench --json`, as a file or parsed. k and t are
    chosen for messages of `size`, by default the largest that was measured.
    """
    with located("benchmark" if isinstance(benchmark, Mapping) else str(benchmark)):
        measured = load(benchmark)
    largest = max(row.bytes for row in measured.ping_pong)
    size_bytes = parse_size(largest if size is None else size, _MOST_BYTES)
    with writing_to(out, "fit") as folder:
        models = fit_models(measured)
        best = _best(measured, models, size_bytes)
        result: FitResult = {
            "format": FORMAT,
            "version": _native.version,
            "size_bytes": size_bytes,
            "parameters": asdict(models),
            "comparisons": {
                name: _comparison(title, x, points)
                for name, title, x, points in _curves(measured, models)
                if points
            },
            "tuned": _tuned(measured, models, size_bytes),
            "best": best,
            "settings": _settings(best, size_bytes, measured.chop_above_bytes),
        }
        if folder:
            from hearsim.benchmarks.costs.plot import draw_fit  # matplotlib is slow to import

            folder.save("fit.json", to_json(result).encode())
            folder.save(
                "fit.png", lambda file: draw_fit(result).savefig(file, format="png", dpi=100)
            )
    return result
