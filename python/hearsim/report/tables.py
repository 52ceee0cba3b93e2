"""The wording and the tables that the terminal and the HTML report share."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearsim._base import units
from hearsim.report.metrics import (
    BANDWIDTH,
    ERROR,
    PARTS,
    SPEEDUP,
    TIME,
    TRAFFIC,
    baseline_name,
    time_split,
)
from hearsim.report.steps import step_rows
from hearsim.sim.results import Result, RunResult, stopped_early, trouble_of_program

_MAX_STEP_ROWS = 10
_MAX_GRID_COLUMNS = 3


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    numeric: bool = True


Table = list[Column]


def printable(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in text)


def heading(runs: Sequence[RunResult]) -> str:
    """The main facts that hold for every run."""

    def facts(run: RunResult) -> list[str]:
        scenario = run["scenario"]
        network, call = scenario["network"], scenario["allreduce"]
        ranks, jobs = scenario["host"]["ranks"], scenario["jobs"]["count"]
        nics = scenario["host"]["nics"]
        data = [f"{call['size']} per rank", call["dtype"], call["op"]]
        work = "a workload" if run["steps"] else None
        if "program" in run:
            work = f"the program {printable(Path(run['program']['command'][0]).name)}"
        return [
            f"{network['hosts']:,} host{'s' if network['hosts'] > 1 else ''}",
            f"{ranks:,} ranks per host" if ranks > 1 else "",
            f"{nics:,} {'rails' if network['rails'] else 'NICs'}" if nics > 1 else "",
            f"{jobs:,} jobs" if jobs > 1 else "",
            network["topology"],
            "" if network.keys() & {"edges", "platform"} else f"{network['bandwidth']} links",
            *([work, "", ""] if work else data),
        ]

    columns = zip(*map(facts, runs), strict=True)
    return ", ".join(column[0] for column in columns if column[0] and len(set(column)) == 1)


def _error_text(run: RunResult) -> str:
    check = run["check"]
    if check["wrong"]:
        return f"{check['wrong']:,} WRONG"
    return ERROR.text(run) if check["elements"] else "unchecked"


def _speedup_text(run: RunResult) -> str:
    return "base" if run["baseline"] == run["name"] else SPEEDUP.text(run)


def _exit_text(run: RunResult) -> str:
    if "program" not in run:
        return "-"
    return "failed" if stopped_early(run) else str(run["program"]["exit_status"])


def _by_run(runs: Sequence[RunResult], cells: dict[str, Callable[[RunResult], str]]) -> Table:
    """Columns with nothing but dashes are left out."""
    columns = [Column(title, [cell(run) for run in runs]) for title, cell in cells.items()]
    names = Column("Run", [run["name"] for run in runs], numeric=False)
    return [names, *(column for column in columns if set(column.cells) != {"-"})]


def summary(runs: Sequence[RunResult], *, narrow: bool = False) -> Table:
    """A `narrow` table leaves it to the footnotes to name the baseline."""
    speedup_title = "Speed-\nup" if narrow else f"Speed-up over\n{baseline_name(runs)}"
    cells: dict[str, Callable[[RunResult], str]] = {
        "Simulated\ntime": TIME.text,
        speedup_title: _speedup_text,
        "Bandwidth\nper rank": BANDWIDTH.text,
        "Bytes on\nthe wire": TRAFFIC.text,
        "Largest\nerror": _error_text,
        "Exit\nstatus": _exit_text,
    }
    leaks = Column("Network\nlearns", [run["leak"] for run in runs], numeric=False)
    return [*_by_run(runs, cells), leaks]


def grid(runs: Sequence[RunResult]) -> Table:
    """Time and speed-up, with a column for each value of the last swept key.

    Empty unless the runs fill such a grid, and it is narrow enough for a terminal.
    """
    if not runs[0]["swept"]:
        return []
    *row_keys, column_key = runs[0]["swept"]
    rows: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for run in runs:
        row = (run["case"], *(str(run["swept"][key]) for key in row_keys))
        rows[row][str(run["swept"][column_key])] = f"{TIME.text(run)} {_speedup_text(run):>5}"
    values = list(next(iter(rows.values())))
    is_full = all(row.keys() == set(values) for row in rows.values())
    if len(values) > _MAX_GRID_COLUMNS or not is_full or len(rows) * len(values) != len(runs):
        return []
    labels = [
        Column(title, [row[place] for row in rows], numeric=False)
        for place, title in enumerate(("Case", *row_keys))
    ]
    times = [
        Column(f"{'' if place else column_key}\n{value}", [row[value] for row in rows.values()])
        for place, value in enumerate(values)
    ]
    return [*(column for column in labels if any(column.cells)), *times]


def by_case(runs: Sequence[RunResult]) -> Table:
    """The table shown below a `grid`: the worst memory, error and leak of each case's runs."""
    cases: dict[str, list[RunResult]] = defaultdict(list)
    for run in runs:
        cases[run["case"] or "all runs"].append(run)

    def error(own: list[RunResult]) -> str:
        checks = [(run["check"]["wrong"], run["check"]["max_error"] or 0) for run in own]
        return _error_text(own[checks.index(max(checks))])

    def memory(own: list[RunResult]) -> str:
        return units.show_size(max(run["line_rate_switch_memory_bytes"] for run in own))

    def leaks(own: list[RunResult]) -> str:
        return "; ".join(dict.fromkeys(run["leak"] for run in own))

    return [
        Column("Case", list(cases), numeric=False),
        Column("Switch memory\nfor line rate", list(map(memory, cases.values()))),
        Column("Largest\nerror", list(map(error, cases.values()))),
        Column("Network\nlearns", list(map(leaks, cases.values())), numeric=False),
    ]


def split(runs: Sequence[RunResult]) -> Table:
    runs = [run for run in runs if not stopped_early(run)]
    table = _by_run(runs, {})
    for part in PARTS:
        if any(times := [time_split(run)[part] for run in runs]):
            cells = [units.show_time(time_s) if time_s else "-" for time_s in times]
            table.append(Column(part.capitalize(), cells))
    return table


def network(runs: Sequence[RunResult]) -> Table:
    runs = [run for run in runs if not stopped_early(run)]
    if not runs:
        return []

    def bus(run: RunResult) -> str:
        rate = run["bus_bandwidth_bytes_per_s"]
        return "-" if rate is None else units.show_bit_rate(rate)

    cells: dict[str, Callable[[RunResult], str]] = {
        "Bus\nbandwidth": bus,
        "Busiest\nlink": lambda run: f"{run['link_use']['busiest']:.1%}",
        "Mean\nlink": lambda run: f"{run['link_use']['mean']:.1%}",
        "Switch\nmemory held": lambda run: units.show_size(run["peak_switch_memory_bytes"]),
        "Memory for\nline rate": lambda run: units.show_size(run["line_rate_switch_memory_bytes"]),
    }
    if any(run["scale_up_bytes"] for run in runs):
        cells["Scale-up\nbytes"] = lambda run: units.show_size(run["scale_up_bytes"])
    if any(run["lost_packets"] or run["retransmissions"] for run in runs):
        cells["Lost\npackets"] = lambda run: f"{run['lost_packets']:,}"
        cells["Sent\nagain"] = lambda run: f"{run['retransmissions']:,}"
    return _by_run(runs, cells)


def network_footnotes(runs: Sequence[RunResult]) -> Iterator[str]:
    """The notes shown with the `network` table."""
    if any(
        (run["bus_bandwidth_bytes_per_s"] or 0) > run["model"]["host_link_bytes_per_s"]
        for run in runs
    ):
        yield (
            "A bus bandwidth above the link rate is no error. As in nccl-tests, it is the "
            "bandwidth per rank times 2(n-1)/n for n ranks: what each link of a ring would have to "
            "carry. Links carry less when switches reduce, or when traffic stays inside a host."
        )


def steps(runs: Sequence[RunResult]) -> Table:
    """Empty without a workload."""
    rows = [
        (
            "" if place else run["name"],
            row.label,
            row.how,
            f"{row.repeats:,}",
            TIME.show(row.time_s),
        )
        for run in runs
        for place, row in enumerate(step_rows([run], _MAX_STEP_ROWS)[0])
    ]
    titles = ("Run", "Step", "How", "Repeats", "Time\nper rank")
    return [
        Column(titles[place], list(cells), numeric=place > 2)
        for place, cells in enumerate(zip(*rows, strict=True))
    ]


def footnotes(result: Result) -> Iterator[str]:
    runs = result["runs"]
    if baseline := baseline_name(runs):
        several = len({run["baseline"] for run in runs} - {None}) > 1
        yield f'Speed-up is over "{baseline}"{" at the same swept values" if several else ""}.'
    if checked := [run["check"] for run in runs if run["check"]["elements"]]:
        elements, wrong = sum(c["elements"] for c in checked), sum(c["wrong"] for c in checked)
        yield f"Checked {elements:,} elements against the plaintexts: {wrong:,} wrong."
    if any(run["check"]["max_error"] for run in runs):
        yield "The error of a sum is relative to the sum of magnitudes."

    remarks: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        ideal = [f"Modelled as unlimited: {', '.join(run['ideal'])}"] if run["ideal"] else []
        failed = [f"The program failed: {why}"] if (why := trouble_of_program(run)) else []
        for remark in (*failed, *ideal, *run["notes"]):
            remarks[remark.removesuffix(".")].append(run["name"])
    for remark, names in remarks.items():
        which = "; ".join(names) if len(names) <= 3 else f"{len(names)} runs"
        yield f"{remark}." if len(names) == len(runs) else f"{remark} ({which})."
    if not result["complete"]:
        yield "Stopped early: these are the runs that finished."
