"""Tables on stdout and the progress bar on stderr."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from hearsim.experiment import Experiment
from hearsim.installation import Info
from hearsim.report.metrics import BANDWIDTH, ERROR, TIME, TRAFFIC
from hearsim.results import Result, RunResult


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


@contextmanager
def labelled_bar() -> Iterator[Callable[[str, float], None]]:
    """Takes a label and the fraction done. It is drawn only on a terminal and erased at the end."""
    console = Console(stderr=True)
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda label, fraction: bar.update(task, completed=fraction, description=label)


@contextmanager
def progress_bar(experiment: Experiment) -> Iterator[Callable[[int, float], None]]:
    """One bar for all runs."""
    total = len(experiment.runs)
    fractions = [0.0] * total
    with labelled_bar() as show:

        def update(index: int, fraction: float) -> None:
            fractions[index] = fraction
            first = next((i for i, done in enumerate(fractions) if done < 1), total - 1)
            description = f"Run {first + 1} of {total} {experiment.runs[first].name}"
            show(description, sum(fractions) / total)

        yield update


def _heading(runs: Sequence[RunResult]) -> str:
    """The main facts that hold for every run."""

    def facts(run: RunResult) -> list[str]:
        network, call = run["scenario"]["network"], run["scenario"]["allreduce"]
        return [
            f"{network['hosts']:,} host{'s' if network['hosts'] > 1 else ''}",
            network["topology"],
            f"{network['bandwidth']} links",
            f"{call['size']} per rank",
            call["dtype"],
            call["op"],
        ]

    columns = zip(*map(facts, runs), strict=True)
    return ", ".join(column[0] for column in columns if len(set(column)) == 1)


def _error_text(run: RunResult) -> str:
    check = run["check"]
    if check["wrong"]:
        return f"{check['wrong']:,} WRONG"
    return ERROR.text(run) if check["elements"] else "unchecked"


def _table(runs: Sequence[RunResult]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("Run", overflow="fold")
    for title in ("Simulated\ntime", "Bandwidth\nper rank", "Bytes on\nthe wire", "Largest\nerror"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("Network\nlearns", overflow="fold")
    for run in runs:
        figures = [metric.text(run) for metric in (TIME, BANDWIDTH, TRAFFIC)]
        table.add_row(run["name"], *figures, _error_text(run), run["leak"])
    return table


def _footnotes(result: Result) -> Iterator[str]:
    runs = result["runs"]
    if checked := [run["check"] for run in runs if run["check"]["elements"]]:
        elements, wrong = sum(c["elements"] for c in checked), sum(c["wrong"] for c in checked)
        yield f"Checked {elements:,} elements against the plaintexts: {wrong:,} wrong."
    if any(run["check"]["max_error"] for run in runs):
        yield "The error of a sum is relative to the sum of magnitudes."

    remarks: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        ideal = [f"Left ideal: {', '.join(run['ideal'])}"] if run["ideal"] else []
        for remark in (*ideal, *run["notes"]):
            remarks[remark.removesuffix(".")].append(run["name"])
    for remark, names in remarks.items():
        which = "; ".join(names) if len(names) <= 3 else f"{len(names)} runs"
        yield f"{remark}." if len(names) == len(runs) else f"{remark} ({which})."
    if not result["complete"]:
        yield "Stopped early: these are the runs that finished."


def print_result(result: Result) -> None:
    console = _console()
    if heading := _heading(result["runs"]):
        console.print(heading, end="\n\n")
    console.print(_table(result["runs"]))
    if footnotes := list(_footnotes(result)):
        console.print("", *footnotes, sep="\n")


def print_info(info: Info) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_row("Version", info["version"])
    table.add_row("CPU path", info["cpu_path"])
    for engine in info["engines"]:
        state = engine["version"] or f"unavailable; {engine['remedy']}"
        table.add_row(f"Engine {engine['name']}", state)
        if engine["library"]:
            table.add_row("  its library", engine["library"])
    for shim in info["shims"]:
        table.add_row(f"Shim {shim['mpi']}", shim["path"] or f"unavailable; {shim['remedy']}")
    table.add_row("Schemes", ", ".join(info["schemes"]))
    table.add_row("Algorithms", ", ".join(info["algorithms"]))
    table.add_row("Types", ", ".join(info["dtypes"]))
    table.add_row("Operations", ", ".join(info["ops"]))
    table.add_row("Scenarios", ", ".join(info["scenarios"]))
    for setting in info["settings"]:
        state = f"{setting['value']} (default: {setting['default']})"
        table.add_row(setting["name"], f"{state}\n{setting['help']}")
    _console().print(table)
