"""Rewrite the manual's tables of keys and settings, and SST's parameters, from their definition.

Run it with build/venv/bin/python. With --check it changes nothing, and fails if a page is stale.
"""

import sys
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import get_args

from pydantic.fields import FieldInfo
from sst_parameter_table import parameter_table

import hearsim
from hearsim.scenario import Alus, Scenario, SchemeRates
from hearsim.scenario.fields import OneOf
from hearsim.scenario.host_rates import DEFAULT_RATES, kernels_of
from hearsim.scenario.keys import flatten, known_keys
from hearsim.scenario.workload import Group, Step

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
MARKER = "<!-- The rest is written by scripts/write_reference.py. -->\n"
# The paragraph above the keys of each of a scenario's tables.
INTRODUCTIONS = {
    "": "These keys stand above the file's first table.",
    "network": "The topology and its links. `tier2` holds the links above the leaf switches, or "
    "those within a dragonfly's group. `tier3` holds the links to a third level of switches, or "
    "those between a dragonfly's groups.",
    "switch": "These keys apply to every switch. In a key, `ALU` stands for one of the names in "
    "the second table.",
    "host": "These keys apply to every host. In a key, `SCHEME` and `KERNEL` stand for the names "
    "in the second table, which holds the [default rates](#host-rates).",
    "library": "The costs of a real MPI or NCCL library. [`hear calibrate`](calibration.md) fits "
    "most of them to measured times.",
    "allreduce": "The allreduce to simulate. With a workload, these keys are the defaults of its "
    "calls. HFP is the float format of the schemes `hfp` and `hfp-log`.",
    "workload": "A whole job to simulate in place of a single allreduce; see "
    "[Workloads](workloads.md). A required key is required only if its table is present.",
    "program": "These keys apply when the simulator runs [a real MPI program](programs.md).",
    "jobs": "Copies of the job that share the network.",
    "background": "Traffic of the machine's other users.",
    "fault": "Faults to inject: altered results, lost packets and slow ranks.",
}


def meaning(field: FieldInfo) -> str:
    optional = [m for arm in get_args(field.annotation) for m in getattr(arm, "__metadata__", ())]
    choices = [m.names for m in (*field.metadata, *optional) if isinstance(m, OneOf)]
    listed = [f"One of {', '.join(f'`{name}`' for name in names)}." for names in choices]
    return " ".join([str(field.description), *listed])


def shown_default(value: object) -> str:
    """A default as the manual shows it, with booleans spelled as in TOML."""
    if value is None:
        return "unset"
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def own_default(field: FieldInfo) -> str:
    """The default of a key whose table is optional, and so is absent from a default scenario."""
    return "required" if field.is_required() else shown_default(field.default)


def rows() -> Iterator[tuple[str, str]]:
    """Each key's heading and table row."""
    defaults = flatten(Scenario().as_written())
    for key, field in known_keys().items():
        parts = key.split(".")
        default = shown_default(defaults.get(key))
        if key.startswith("workload.transformer."):
            default = own_default(field)
        if key.startswith("switch.alu."):
            if parts[2] != "add":
                continue
            key = f"switch.alu.ALU.{parts[3]}"
        if key.startswith("host.rates."):
            continue
        yield parts[0] if len(parts) > 1 else "", f"| `{key}` | {default} | {meaning(field)} |"


def rates_reference() -> Iterator[str]:
    for step in ("encrypt", "decrypt"):
        text = meaning(SchemeRates.model_fields[step])
        of_kernel = f"{text} The rate covers all of the scheme's rounds."
        of_scheme = f"Sets `{step}` for [all kernels of the scheme](#host-rates) at once."
        yield f"| `host.rates.SCHEME.KERNEL.{step}` | below | {of_kernel} |"
        yield f"| `host.rates.SCHEME.{step}` | below | {of_scheme} |"
    text = meaning(SchemeRates.model_fields["startup"])
    yield f"| `host.rates.SCHEME.startup` | below | {text} |"
    yield "\n| `SCHEME` | `KERNEL` | `encrypt` | `decrypt` | `startup` |\n|---|---|---|---|---|"
    for scheme, table in DEFAULT_RATES.items():
        for kernel in kernels_of(scheme) or [""]:
            rates, name = (table[kernel], f"`{kernel}`") if kernel else (table, "")
            cells = (f"`{scheme}`", name, rates["encrypt"], rates["decrypt"], table["startup"])
            yield f"| {' | '.join(cells)} |"


def reference() -> Iterator[str]:
    for section, group in groupby(rows(), key=lambda row: row[0]):
        yield f"\n### `[{section}]`\n" if section else "\n### Top level\n"
        yield textwrap.fill(INTRODUCTIONS[section], 120, break_on_hyphens=False) + "\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        yield from (row for _, row in group)
        if section == "host":
            yield from rates_reference()
        if section == "switch":
            yield "\n| `ALU` | Operation |\n|---|---|"
            yield from (f"| `{name}` | {f.description} |" for name, f in Alus.model_fields.items())


def workload_reference() -> Iterator[str]:
    for table, section in {"group": Group, "step": Step}.items():
        yield f"\n### `[[workload.{table}]]`\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        for key, field in section.model_fields.items():
            yield f"| `{key}` | {own_default(field)} | {meaning(field)} |"


def settings_reference() -> Iterator[str]:
    yield "\n| Setting | Default | Meaning |\n|---|---|---|"
    for setting in hearsim.info()["settings"]:
        default = f"`{setting['default']}`" if setting["default"] else "none"
        yield f"| `{setting['name']}` | {default} | {setting['help']} |"


if __name__ == "__main__":
    pages = {
        "scenario.md": reference(),
        "workloads.md": workload_reference(),
        "settings.md": settings_reference(),
    }
    wanted = {ROOT / "switch-model/sst/src/parameter_table.inc": parameter_table()}
    for name, lines in pages.items():
        current = (DOCS / name).read_text("utf-8")
        wanted[DOCS / name] = current[: current.index(MARKER)] + MARKER + "\n".join(lines) + "\n"
    for path, text in wanted.items():
        if text == path.read_text("utf-8"):
            continue
        if sys.argv[1:] == ["--check"]:
            script = f"scripts/{Path(__file__).name}"
            sys.exit(f"{path.relative_to(ROOT)} is stale: run build/venv/bin/python {script}")
        path.write_text(text, "utf-8")
