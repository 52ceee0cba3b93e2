"""A calibration as a scenario file."""

import itertools
import json
from collections.abc import Callable

from hearsim._base.units import show_size
from hearsim.calibration.results import Calibration

_TABLES = ("network", "switch", "host", "library", "allreduce")


def _span(values: list[int], show: Callable[[int], str] = "{:,}".format) -> str:
    low, high = show(min(values)), show(max(values))
    return low if low == high else f"{low} to {high}"


def _heading(result: Calibration) -> list[str]:
    points, fitted = result["points"], result["fitted"]
    nodes = _span([point["nodes"] for point in points])
    ranks = _span([point["ranks_per_node"] for point in points])
    sizes = _span([point["bytes"] for point in points], show_size)
    return [
        f"# Fitted by hear calibrate to {fitted['points']:,} measured times, "
        f"with a median error of {fitted['median']:.0%}.",
        f"# Nodes: {nodes}; ranks on each: {ranks}; sizes: {sizes}. Beyond these it extrapolates.",
        "# Set network.hosts, host.ranks, allreduce.size and allreduce.algorithm.",
    ]


def scenario_text(result: Calibration) -> str:
    remarks = {
        row["key"]: " # fitted" if row["status"] == "fitted" else " # not determined by the times"
        for row in result["parameters"]
    }
    keys = sorted(result["scenario"], key=lambda key: (_TABLES.index(key.partition(".")[0]), key))
    lines = _heading(result)
    for table, of_table in itertools.groupby(keys, key=lambda key: key.partition(".")[0]):
        lines += ["", f"[{table}]"]
        for key in of_table:
            value = json.dumps(result["scenario"][key], ensure_ascii=False)
            lines.append(f"{key.partition('.')[2]} = {value}{remarks.get(key, '')}")
    return "\n".join(lines) + "\n"
