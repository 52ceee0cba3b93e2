"""The reports as tables."""

from collections.abc import Iterable, Sequence

from hearsim._base.labels import printable
from hearsim.report.terminal import plain_console, plain_table
from hearsim.security.work import Report


def format_text(report: Report) -> str:
    noise = f", {report['noise']} noise" if "noise" in report else ""
    return f"{report['dtype']}, gamma {report['gamma']}, delta {report['delta']}{noise}"


def figure_text(figures: Report) -> str:
    """An advantage, with how it was found."""
    advantage = f"{figures['advantage']:.4f}"
    if figures["method"] == "bounded":
        return f"at most {advantage}, bounded"
    error = figures["standard_error"]
    return f"{advantage}{'' if error is None else f' ± {error:.2g}'}, {figures['method']}"


def _shown(value: float | None, spec: str) -> str:
    return "" if value is None else format(value, spec)


def _print(heading: str, titles: Sequence[str], rows: Iterable[Sequence[str]], *notes: str) -> None:
    table = plain_table()
    for index, title in enumerate(titles):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = plain_console()
    console.print(heading, end="\n\n")
    console.print(table)
    console.print("", *notes, sep="\n")


def print_map(report: Report) -> None:
    paper = report["paper"]
    rows = [["Advantage", figure_text(report), paper and f"{paper['mean'] / paper['blind']:.2f}"]]
    names = {"mean": "Mean success", "minimum": "Minimum", "maximum": "Maximum", "blind": "Blind"}
    for key, name in names.items():
        if report[key] is not None:
            limit = "at most " if key == "mean" and report["method"] == "bounded" else ""
            rows.append([name, f"{limit}{report[key]:.4g}", paper and f"{paper[key]:.3g}"])
    notes = ["The advantage is the best guess's chance of hitting a mantissa over a blind guess's."]
    if report["ciphertexts_visited"]:
        notes.append(f"Extremes are over {report['ciphertexts_visited']:,} ciphertext fractions.")
    if prior := report["prior"]:
        notes.append(
            f"Both guesses know the histogram of {printable(prior['file'])}: "
            f"{prior['distinct_fractions']:,} mantissas in {prior['values']:,} nonzero values."
        )
    width = 3 if paper else 2
    _print(format_text(report), ["", "Here", "Paper"][:width], [r[:width] for r in rows], *notes)


def print_distinguish(report: Report) -> None:
    rows = [["{} and {}".format(*report["pair"]), figure_text(report)]]
    if worst := report["worst"]:
        name = "{} and {} (the worst)".format(*worst["pair"])
        rows.append([name, f"{worst['advantage']:.4f}, counted"])
    note = "From one ciphertext, 0 is a coin toss and 1 is certainty."
    _print(format_text(report), ["Mantissas", "Advantage"], rows, note)


def print_product(report: Report) -> None:
    rows: dict[int, list[str]] = {}
    for row in report["rows"]:
        cells = rows.setdefault(
            row["ranks"], [f"{row['ranks']:,}", _shown(row["predicted"], ".3f")]
        )
        cells.append(f"{row['advantage']:.3f} ± {row['standard_error']:.3f}")
    _print(
        format_text(report),
        ["Ranks", "Closed form", "Uniform noise", "Log-uniform noise"],
        rows.values(),
        "The advantage in telling {:g} from {:g}, knowing the other inputs.".format(
            *report["pair"]
        ),
        f"Estimated from {report['trials']:,} games each, ± one standard error.",
    )


def print_noise(report: Report) -> None:
    both = report["rows"]
    rows = [
        ["MAP advantage", *(figure_text(row["map"]) for row in both)],
        [
            "Telling {:g} from {:g}".format(*report["pair"]),
            *(figure_text(row["distinguish"]) for row in both),
        ],
    ]
    if any(row["worst_pair_advantage"] for row in both):
        rows.append(["The worst pair", *(_shown(r["worst_pair_advantage"], ".4f") for r in both)])
    for step in ("encrypt", "decrypt"):
        rates = (f"{row[f'{step}_bytes_per_s'] / 1e9:.3g} GB/s" for row in both)
        rows.append([step.capitalize(), *rates])
    note = f"Speeds are of the float32 sum on one core ({report['cpu_path']} path)."
    _print(format_text(report), ["", "Uniform", "Log-uniform"], rows, note)


def _equality_note(report: Report) -> str:
    (row,) = (r for r in report["rows"] if (r["observer"], r["scheme"]) == ("equality", "hfp"))
    return (
        f"{report['zero_columns']:,} columns are zero on every rank, and equal hfp ciphertexts "
        f"give away {row['recovered']:,} of them. In {row['false_alarms']:,} others they show "
        "that all ranks hold one value."
    )


def _print_audit_of_type(report: Report) -> None:
    rows = [
        [
            row["observer"],
            row["scheme"],
            *(f"{row[key]:.2%}" if row["values"] else "-" for key in ("share", "chance")),
            *(_shown(row[key], ",") for key in ("median_bits", "worst_bits", "zeros_found")),
        ]
        for row in report["rows"]
    ]
    _print(
        f"{report['ranks']:,} ranks of {report['elements']:,} elements, {format_text(report)}",
        [
            "Observer",
            "Scheme",
            "Recovered",
            "Chance",
            "Median\nbits",
            "Worst\nbits",
            "Zeros\nfound",
        ],
        rows,
        f"A nonzero value is recovered if {report['needed_bits']} bits or more are right.",
        f"{report['share_beside_a_zero']:.2%} of the nonzero values share an index with a zero.",
        _equality_note(report),
        f"The last observer recovers only the count of trailing zero bits. As "
        f"{report['integer_dtype']}, {report['integer_zeros']:,} values are zero.",
        *(f"{scheme} ran at gamma {gamma}." for scheme, gamma in report["control_gammas"].items()),
        *report.get("notes", []),
    )


def print_audit(report: Report) -> None:
    _print_audit_of_type(report)
    for other in report["other_types"]:
        print()
        _print_audit_of_type(other)
