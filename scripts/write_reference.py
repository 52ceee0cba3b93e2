"""Rewrite the manual's tables of keys and settings, and SST's parameters, from their definition.

Run it with build/venv/bin/python. With --check it changes nothing, and fails if a page is stale.
"""

import sys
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


def meaning(field: FieldInfo) -> str:
    optional = [m for arm in get_args(field.annotation) for m in getattr(arm, "__metadata__", ())]
    choices = [m.names for m in (*field.metadata, *optional) if isinstance(m, OneOf)]
    listed = [f"One of {', '.join(f'`{name}`' for name in names)}." for names in choices]
    return " ".join([str(field.description), *listed])


def own_default(field: FieldInfo) -> str:
    """Of a key in a table that a scenario need not have."""
    if field.is_required():
        return "required"
    return "unset" if field.default is None else f"`{str(field.default).lower()}`"


def rows() -> Iterator[tuple[str, str]]:
    """Each key's heading and table row."""
    defaults = flatten(Scenario().as_written())
    for key, field in known_keys().items():
        parts = key.split(".")
        default = f"`{defaults[key]}`" if key in defaults else "unset"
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
        yield f"| `host.rates.SCHEME.KERNEL.{step}` | below | {text} It counts all rounds. |"
        yield f"| `host.rates.SCHEME.{step}` | below | The same, for [all kernels](#host-rates). |"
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
        yield "| Key | Default | Meaning |\n|---|---|---|"
        yield from (row for _, row in group)
        if section == "host":
            yield from rates_reference()
        if section == "switch":
            yield "\n| `ALU` | Does |\n|---|---|"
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
