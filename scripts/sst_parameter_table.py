"""The parameters of the SST components as C++, from the one definition of the scenario's keys.

scripts/write_reference.py writes them to switch-model/sst/src/parameter_table.inc.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from hearsim.engines.sst.parameters import LISTS, declaration_of, parameters_of, traits_of
from hearsim.scenario import Scenario
from hearsim.scenario.fields import OneOf
from hearsim.scenario.keys import flatten, known_keys
from hearsim.scenario.workload import Transformer
from hearsim.sim.program import Program
from hearsim.sim.spec import make_spec

OPTIONAL_TABLES = ("host.scale_up", "workload.transformer")
KERNEL_RATES = "host.rates.SCHEME.DTYPE.OP."
EXPORTED = "Written by hear export-sst."
# Where a parameter differs from the scenario's key, or has none.
DESCRIPTIONS = {
    "network.rails": "NIC i of every host joins the leaves of rail i.",
    "network.edges": "Of a custom topology: [node, node, bytes per second, picoseconds] per link.",
    "allreduce.input": "A file of raw values, rank after rank. Unset, they are generated.",
    "fault.loss": "Chance that a link loses a packet; at most 0.25. Not with a networkIF.",
    "workload.trace": EXPORTED,
    "workload.order": "The steps of one iteration, by number. Unset, each in turn.",
    "workload.step.%d.name": "For messages and for `source`. Unset, its number.",
    "workload.step.%d.kind": "What the step does. Steps are numbered from 0.",
    "run.output": "A file for the result of a single call, as raw values.",
    "run.traced_ranks": "Ranks whose results include their timelines.",
    "run.auto_may_seal": "The scheme `auto` may become `sealed` where that is faster.",
} | {
    KERNEL_RATES + key: f"Replaces host.rates.SCHEME.{key} for one type and operation."
    for key in ("encrypt", "decrypt", "startup")
}
REQUIRED = ("workload.step.%d.kind", "host.scale_up.bandwidth")


def defaults() -> Iterator[tuple[str, Any]]:
    """Each parameter, with None if it has no default."""
    spec = make_spec(Scenario(), Program())
    given = parameters_of(spec) | {"workload.seal": None, "workload.order": None}
    written = flatten(Scenario().as_written()) | {
        f"workload.transformer.{name}": field.default
        for name, field in Transformer.model_fields.items()
        if not field.is_required()
    }
    for key in spec:
        if key in OPTIONAL_TABLES:
            inside = (name for name in known_keys() if name.startswith(f"{key}."))
            yield from ((name, written.get(name)) for name in inside)
        elif key in LISTS:
            for name, field in LISTS[key].model_fields.items():
                if name not in ("step", "repeat"):  # a script gives the steps unrolled
                    yield f"{key}.%d.{name}", None if field.is_required() else field.default
        elif not re.match(r"host\.rates\.[^.]+\.[^.]+\.", key):
            yield key, given.get(key)
    yield from ((name, None) for name in DESCRIPTIONS if name.startswith(KERNEL_RATES))


def row(name: str, default: Any) -> str:
    declared = declaration_of(name)
    field = declared.field
    text = DESCRIPTIONS.get(name) or (field.description if field else EXPORTED)
    for trait in traits_of(field) if field else ():
        if isinstance(trait, OneOf):
            text += f" One of {', '.join(trait.names)}."
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text).replace("`", "").replace("×", "x")
    value = "" if default is None else str(default).lower() if default in (True, False) else default
    is_required = name in REQUIRED or (field and field.is_required())
    cells = [
        json.dumps(name),
        declared.type,
        "nullptr" if is_required else json.dumps(str(value)),
        json.dumps(f"({declared.type}) {text}", ensure_ascii=False),
    ]
    return f"{{{', '.join(cells)}}},\n"


def parameter_table() -> str:
    rows = (row(name, default) for name, default in defaults())
    return "// Written by scripts/write_reference.py from the scenario's keys.\n" + "".join(rows)
