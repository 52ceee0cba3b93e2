"""`hear fit` and `hear bench-gcm`."""

from pathlib import Path
from typing import Annotated

import typer

import hearsim
from hearsim.benchmarks.benchmark import DEFAULT_TIME
from hearsim.benchmarks.costs import text
from hearsim.cli.common import JsonFlag, exit_status, show

BenchmarkArgument = Annotated[
    Path, typer.Argument(metavar="BENCH.json", help="The output of hear-message-bench --json.")
]
SizeOption = Annotated[
    str | None,
    typer.Option("--size", metavar="SIZE", help="Choose k and t for this. Default: the largest."),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write JSON and a plot here.")
]
SizesOption = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="SIZE", help="Measure at this size, not the sweep. Repeatable."),
]
TimeOption = Annotated[str, typer.Option("--time", metavar="TIME", help="Time for each figure.")]


def fit(
    benchmark: BenchmarkArgument,
    size: SizeOption = None,
    out: OutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the cost models of sealed messages, and choose k and t."""
    with exit_status():
        show(hearsim.fit(benchmark, size, out), text.print_fit, as_json=as_json)


def bench_gcm(
    sizes: SizesOption = None, time: TimeOption = DEFAULT_TIME, as_json: JsonFlag = False
) -> None:
    """Measure AES-GCM in hearsim, OpenSSL and other libraries."""
    with exit_status():
        show(hearsim.bench_gcm(sizes or (), time), text.print_gcm, as_json=as_json)
