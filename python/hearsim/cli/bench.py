"""`hear bench`."""

from pathlib import Path
from typing import Annotated

import typer

import hearsim
from hearsim.benchmarks import bench_text, benchmark
from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.report.progress import labelled_bar

KernelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel", metavar="TEXT", help="Only names that hold this; * is a wildcard. Repeatable."
    ),
]
SizeOption = Annotated[
    list[str] | None,
    typer.Option(
        "--size",
        metavar="SIZE",
        help="Measure at this size and 256 KiB, not the sweep. Repeatable.",
    ),
]
TimeOption = Annotated[
    str, typer.Option("--time", metavar="TIME", help="Time for each kernel at each size.")
]
BenchOutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write JSON, CSV and a plot here.")
]


def _list_kernels(wanted: bool) -> None:
    if wanted:
        print(*benchmark.kernel_names(), sep="\n")
        raise typer.Exit


def bench(
    kernels: KernelOption = None,
    sizes: SizeOption = None,
    time: TimeOption = benchmark.DEFAULT_TIME,
    out: BenchOutOption = None,
    as_json: JsonFlag = False,
    _list: Annotated[
        bool, typer.Option("--list", callback=_list_kernels, help="Print the kernels' names.")
    ] = False,
) -> None:
    """Measure each kernel beside OpenSSL's AES-128-CTR."""
    with exit_status():
        with labelled_bar() as progress:
            result = hearsim.bench(kernels or (), sizes or (), time, out, progress)
        show(result, bench_text.print_bench, as_json=as_json)
