"""`hear precision`. The study imports NumPy, so each command loads it only when it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hearsim._base.schemes import SCHEMES
from hearsim.cli.common import JsonFlag, exit_status, show
from hearsim.errors import InputError
from hearsim.report.progress import labelled_bar

precision_app = typer.Typer(rich_markup_mode=None)


def _option(flag: str, metavar: str, help_text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help_text, show_default=False)


Texts = list[str] | None
Dtypes = Annotated[
    Texts,
    _option(
        "--dtype", "LIST", "float16, bfloat16, float32 (default), float64, complex64, complex128."
    ),
]
Ops = Annotated[Texts, _option("--op", "LIST", "sum (default), prod.")]
Ranks = Annotated[Texts, _option("--ranks", "LIST", "Values in each reduction (default: 256).")]
Shapes = Annotated[Texts, _option("--shape", "LIST", "tree (default), chain.")]
Distributions = Annotated[
    Texts, _option("--distribution", "LIST", "exponential, uniform, normal, cancellation.")
]
Input = Annotated[
    Path | None,
    _option(
        "--input",
        "FILE",
        "Your own data: .npy, .npz, safetensors, CSV or a folder; FILE:PREFIX* picks tensors.",
    ),
]
_FLOAT_SCHEMES = (name for name, t in SCHEMES.items() if t.fits("float32") and not t.automatic)
_BLOCK_ERROR = "The error of scaled is relative to the block and not the element."
Schemes = Annotated[
    Texts, _option("--scheme", "LIST", f"{', '.join(_FLOAT_SCHEMES)}. {_BLOCK_ERROR}")
]
Gammas = Annotated[
    Texts, _option("--gamma", "LIST", "Extra bits in a lane of HFP or scaled, 0 to 32.")
]
Deltas = Annotated[Texts, _option("--delta", "LIST", "Extra HFP exponent bits, 0 to 12.")]
Noise = Annotated[str | None, _option("--noise", "NAME", "HFP noise: uniform or log-uniform.")]
ScaleBits = Annotated[
    int | None, _option("--scale-bits", "N", "Scale of fixed (default: the finest that fits).")
]
ScaleBlocks = Annotated[
    Texts, _option("--scale-block", "LIST", "Elements that share a scale in scaled.")
]
ExponentBlocks = Annotated[
    Texts, _option("--exponent-block", "LIST", "Elements that share an exponent in aligned.")
]
Sample = Annotated[
    int | None, _option("--sample", "N", "Measure about N elements of --input, from every tensor.")
]
Trials = Annotated[
    int | None, _option("--trials", "N", "Reductions behind each row; of --input, its first N.")
]
Seed = Annotated[int, _option("--seed", "N", "Of the data and the keys (default: 1).")]
Out = Annotated[Path | None, _option("--out", "DIR", "Write JSON, CSV and a plot here.")]
Paper = Annotated[bool, typer.Option("--paper", help="Use the paper's sample size.")]


def _refuse_options_before(command: str, context: typer.Context) -> None:
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if source is not None and source.name == "COMMANDLINE":
            raise InputError(f"{parameter.opts[0]}: put options after the word {command}")


@precision_app.callback(invoke_without_command=True)
def compare(
    context: typer.Context,
    dtype: Dtypes = None,
    op: Ops = None,
    ranks: Ranks = None,
    shape: Shapes = None,
    distribution: Distributions = None,
    input_path: Input = None,
    scheme: Schemes = None,
    gamma: Gammas = None,
    delta: Deltas = None,
    noise: Noise = None,
    scale_bits: ScaleBits = None,
    scale_block: ScaleBlocks = None,
    exponent_block: ExponentBlocks = None,
    trials: Trials = None,
    sample: Sample = None,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure each float scheme's error against MPFR.

    A LIST is repeated or comma-separated, and every combination is one row. By default that is
    every scheme and distribution, HFP with gamma 0, 1 and 2, and scaled with 0 and 16, and 5 too
    for 16-bit types. With --input, --dtype and --ranks extrapolate your data.
    """
    with exit_status():
        if context.invoked_subcommand:
            _refuse_options_before(context.invoked_subcommand, context)
            return
        from hearsim.precision import comparison, text

        with labelled_bar() as progress:
            report = comparison.compare(
                dtype=dtype or (),
                op=op or (),
                ranks=ranks or (),
                shape=shape or (),
                distribution=distribution or (),
                input=input_path,
                scheme=scheme or (),
                gamma=gamma or (),
                delta=delta or (),
                noise=noise,
                scale_bits=scale_bits,
                scale_block=scale_block or (),
                exponent_block=exponent_block or (),
                trials=trials,
                sample=sample,
                seed=seed,
                out=out,
                progress=progress,
            )
        show(report, text.print_comparison, as_json=as_json)


@precision_app.command()
def recommend(
    budget: Annotated[float, _option("--budget", "ERROR", "The largest relative error to accept.")],
    relative_to: Annotated[
        str | None, _option("--relative-to", "NAME", "magnitudes (their sum; default) or result.")
    ] = None,
    statistic: Annotated[
        str, _option("--statistic", "NAME", "median, mean, p99, worst (default) or l2.")
    ] = "worst",
    dtype: Dtypes = None,
    op: Ops = None,
    ranks: Ranks = None,
    shape: Shapes = None,
    distribution: Distributions = None,
    input_path: Input = None,
    scheme: Schemes = None,
    gamma: Gammas = None,
    delta: Deltas = None,
    noise: Noise = None,
    scale_bits: ScaleBits = None,
    scale_block: ScaleBlocks = None,
    exponent_block: ExponentBlocks = None,
    trials: Trials = None,
    sample: Sample = None,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Name the cheapest scheme within an error budget.

    Takes one type, operation, rank count, shape and distribution (default: normal). By default it
    tries every scheme, HFP with gamma from 0 to 16, and samples a large file.
    """
    with exit_status():
        from hearsim.precision import recommendation, text

        with labelled_bar() as progress:
            report = recommendation.recommend(
                budget,
                relative_to=relative_to,
                statistic=statistic,
                dtype=dtype or (),
                op=op or (),
                ranks=ranks or (),
                shape=shape or (),
                distribution=distribution or (),
                input=input_path,
                scheme=scheme or (),
                gamma=gamma or (),
                delta=delta or (),
                noise=noise,
                scale_bits=scale_bits,
                scale_block=scale_block or (),
                exponent_block=exponent_block or (),
                trials=trials,
                sample=sample,
                seed=seed,
                out=out,
                progress=progress,
            )
        show(report, text.print_recommendation, as_json=as_json)


@precision_app.command()
def figure3(
    paper_size: Paper = False,
    trials: Trials = None,
    terms: Annotated[
        int | None, _option("--terms", "N", "Per trial (default: 100,000; products 10,000).")
    ] = None,
    shape: Annotated[str, _option("--shape", "NAME", "chain (default) or tree.")] = "chain",
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Reproduce Figure 3 of the HEAR paper."""
    with exit_status():
        from hearsim.precision import paper, text

        with labelled_bar() as progress:
            report = paper.figure3(
                paper=paper_size,
                trials=trials,
                terms=terms,
                shape=shape,
                seed=seed,
                out=out,
                progress=progress,
            )
        show(report, text.print_reproduction, as_json=as_json)


@precision_app.command()
def round_trip(
    paper_size: Paper = False,
    trials: Trials = None,
    seed: Seed = 1,
    out: Out = None,
    as_json: JsonFlag = False,
) -> None:
    """Reproduce the paper's float32 round-trip error."""
    with exit_status():
        from hearsim.precision import paper, text

        with labelled_bar() as progress:
            report = paper.round_trip(
                paper=paper_size, trials=trials, seed=seed, out=out, progress=progress
            )
        show(report, text.print_reproduction, as_json=as_json)
