"""What `hear bench --out` writes."""

from hearsim._base.output_folder import OutputFolder
from hearsim.benchmarks.bench_results import BenchResult
from hearsim.benchmarks.bench_text import to_csv
from hearsim.report.formats import to_json

_PLOT = "bench.png"


def save_bench(folder: OutputFolder, result: BenchResult) -> None:
    from hearsim.benchmarks.bench_plot import draw_bench  # matplotlib is slow to import

    for name, text in {"bench.json": to_json(result), "bench.csv": to_csv(result)}.items():
        with folder.replacing(name, stale=[_PLOT]) as file:
            file.write(text.encode(errors="replace"))
    if result["sweep"]:
        folder.save(_PLOT, lambda file: draw_bench(result).savefig(file, format="png", dpi=110))
