"""`hear security`. The study is imported on use, because it needs NumPy."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.report.progress import labelled_bar

app = typer.Typer(
    help="Measure what an observer on the network learns.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Dtype = Annotated[
    str,
    typer.Option(
        "--dtype", metavar="TYPE", help="float16, bfloat16, float32, float64, or bits as in e5m14."
    ),
]
Gamma = Annotated[int, typer.Option("--gamma", help="Bits that a ciphertext is wider by.")]
Delta = Annotated[
    int, typer.Option("--delta", help="Extra exponent bits; products use 0 and sums 2.")
]
Noise = Annotated[str, typer.Option("--noise", metavar="KIND", help="uniform or log-uniform.")]
Pair = Annotated[
    tuple[float, float], typer.Option("--pair", metavar="X Y", help="The two chosen plaintexts.")
]
Elements = Annotated[
    int | None, typer.Option("--elements", help="Read only this many elements of each rank.")
]
Exhaustive = Annotated[
    bool, typer.Option("--exhaustive", help="Count every ciphertext, even if it takes an hour.")
]
Seed = Annotated[int, typer.Option("--seed", help="For samples and keys.")]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write JSON, CSV and a plot here.")
]


def _run(
    study: Callable[..., dict[str, Any]],
    as_text: Callable[[dict[str, Any]], None],
    as_json: bool,
    *arguments: object,
    **options: object,
) -> None:
    with exit_status():
        with labelled_bar() as progress:
            report = study(*arguments, progress=progress, **options)
        show(report, as_text, as_json=as_json)


@app.command("map")
def map_command(
    dtype: Dtype = "float32",
    gamma: Gamma = 0,
    delta: Delta = 2,
    noise: Noise = "uniform",
    prior: Annotated[
        Path | None,
        typer.Option("--prior", metavar="FILE", help="Data whose histogram the adversary knows."),
    ] = None,
    elements: Elements = None,
    exhaustive: Exhaustive = False,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Guess a mantissa from one HFP ciphertext, as well as possible."""
    from hearsim.security import map_adversary, text

    options = {"delta": delta, "noise": noise, "prior": prior, "elements": elements}
    options |= {"exhaustive": exhaustive, "seed": seed, "out": out}
    _run(map_adversary, text.print_map, as_json, dtype, gamma, **options)


@app.command()
def distinguish(
    dtype: Dtype = "float32",
    gamma: Gamma = 0,
    delta: Delta = 2,
    noise: Noise = "uniform",
    pair: Pair = (1, 1.5),
    exhaustive: Exhaustive = False,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell two chosen plaintexts apart from one HFP ciphertext."""
    from hearsim.security import distinguish, text

    options = {"delta": delta, "noise": noise, "pair": pair, "exhaustive": exhaustive}
    _run(distinguish, text.print_distinguish, as_json, dtype, gamma, seed=seed, out=out, **options)


@app.command()
def product(
    dtype: Annotated[str, typer.Option("--dtype", metavar="TYPE", help="A real type.")] = "float32",
    gamma: Gamma = 0,
    delta: Delta = 0,
    ranks: Annotated[
        list[int] | None,
        typer.Option("--ranks", help="A rank count, in place of 1, 2, 4, ... 1024. Repeatable."),
    ] = None,
    pair: Pair = (1, 1.5),
    trials: Annotated[int, typer.Option("--trials", help="Games at each rank count.")] = 8000,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell two plaintexts apart in an HFP product of more and more ranks."""
    from hearsim.security import product_growth, text

    options = {"delta": delta, "ranks": ranks or (), "pair": pair, "trials": trials}
    _run(product_growth, text.print_product, as_json, dtype, gamma, seed=seed, out=out, **options)


@app.command()
def noise(
    dtype: Dtype = "float16",
    gamma: Gamma = 0,
    delta: Delta = 2,
    pair: Pair = (1, 1.5),
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare uniform and log-uniform noise, in leakage and in speed."""
    from hearsim.security import compare_noise, text

    options = {"delta": delta, "pair": pair, "seed": seed, "out": out}
    _run(compare_noise, text.print_noise, as_json, dtype, gamma, **options)


@app.command()
def audit(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Ranks by elements: .npy, .npz, safetensors, CSV or a folder."
        ),
    ],
    gamma: Gamma = 0,
    delta: Delta = 2,
    noise: Noise = "uniform",
    known_rank: Annotated[
        int, typer.Option("--known-rank", help="The rank whose input one observer knows.")
    ] = 0,
    elements: Elements = None,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Encrypt your data, and score what observers without a key recover."""
    from hearsim.security import audit, text

    options = {"delta": delta, "noise": noise, "known_rank": known_rank, "elements": elements}
    _run(audit, text.print_audit, as_json, file, gamma, seed=seed, out=out, **options)
