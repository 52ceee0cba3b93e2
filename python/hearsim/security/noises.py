"""Uniform against log-uniform noise: what each leaks, and what each costs."""

from pathlib import Path

from hearsim._base.output_folder import writing_to
from hearsim.benchmarks.bench_results import REFERENCE_BYTES
from hearsim.benchmarks.benchmark import bench
from hearsim.security import files, work
from hearsim.security.guessing import map_adversary
from hearsim.security.hfp_format import NOISES, HfpFormat
from hearsim.security.pairs import distinguish, pair_fractions
from hearsim.security.work import Progress, Report
from hearsim.sim.results import FORMAT

_KERNELS = {"uniform": "float32-hfp", "log-uniform": "float32-hfp-loguniform"}
_STEPS = ("encrypt", "decrypt")


def compare_noise(
    dtype: str = "float16",
    gamma: int = 0,
    *,
    delta: int = 2,
    pair: tuple[float, float] = (1, 1.5),
    seed: int = 1,
    out: Path | str | None = None,
    progress: Progress = None,
) -> Report:
    """One row for each noise. Speeds are those of the float32 sum, whatever `dtype` is."""
    pair_fractions(HfpFormat.parse(dtype, gamma, delta, "uniform"), pair)
    work.require_seed(seed)
    with writing_to(out, "security noise") as folder:
        names = [f"{stem}-{step}" for stem in _KERNELS.values() for step in _STEPS]
        timed = bench(names, [REFERENCE_BYTES], "200 ms", progress=progress)
        speeds = {kernel["name"]: kernel["bytes_per_s"] for kernel in timed["kernels"]}

        def row(noise: str) -> Report:
            options: Report = {"delta": delta, "noise": noise, "seed": seed, "progress": progress}
            guess = map_adversary(dtype, gamma, **options)
            apart = distinguish(dtype, gamma, pair=pair, **options)
            keys = ("advantage", "method", "standard_error")
            return {
                "noise": noise,
                "map": {key: guess[key] for key in keys},
                "distinguish": {key: apart[key] for key in keys},
                "worst_pair_advantage": apart["worst"] and apart["worst"]["advantage"],
                **{f"{step}_bytes_per_s": speeds[f"{_KERNELS[noise]}-{step}"] for step in _STEPS},
            }

        report: Report = {"format": FORMAT, "dtype": dtype, "gamma": gamma, "delta": delta}
        report |= {
            "seed": seed,
            "pair": list(pair),
            "cpu": timed["cpu"],
            "cpu_path": timed["cpu_path"],
        }
        report["rows"] = [row(noise) for noise in NOISES]
        files.save(folder, "noise", report)
    return report
