"""`hear calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import hearsim
from hearsim.calibration.text import print_calibration
from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.report.progress import labelled_bar

_FOR_FILES = "of a file that does not say. Give it once, or once for each file."


def _held(assignments: list[str]) -> dict[str, str]:
    held = {}
    for text in assignments:
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise hearsim.InputError(f'--set: "{text}" is not KEY=VALUE')
        held[key] = value.strip("'\"")
    return held


def calibrate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="Output of osu_allreduce or nccl-tests, or a CSV of times."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Write the scenario here, and a plot beside it.")
    ],
    base: Annotated[
        str | None, typer.Option(metavar="SCENARIO", help="Start from this scenario's machine.")
    ] = None,
    held: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A value that you know. May be repeated."),
    ] = None,
    nodes: Annotated[
        list[int] | None, typer.Option(metavar="N", help=f"Nodes {_FOR_FILES}")
    ] = None,
    ranks_per_node: Annotated[
        list[int] | None, typer.Option(metavar="N", help=f"Ranks on each node {_FOR_FILES}")
    ] = None,
    algorithm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Algorithm {_FOR_FILES}")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit a machine to measured allreduce times, and write it as a scenario."""
    with exit_status():
        with labelled_bar() as progress:
            result = hearsim.calibrate(
                files,
                base,
                out,
                nodes=nodes,
                ranks_per_node=ranks_per_node,
                algorithm=algorithm,
                held=_held(held or []),
                progress=progress,
            )
        show(result, print_calibration, as_json=as_json)
