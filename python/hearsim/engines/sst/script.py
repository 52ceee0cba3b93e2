"""A run as one Python file for SST."""

import inspect
import json
from collections.abc import Iterator, Mapping
from pprint import pformat
from typing import Any

from hearsim import _native
from hearsim.engines.sst import graph, routers
from hearsim.engines.sst.merlin_layout import RatedWiring, merlin_network
from hearsim.engines.sst.parameters import parameters_of, without_defaults
from hearsim.scenario.merlin import MERLIN_KEYS

_HEADER = """\
# One run of hearsim {version}, for sst-core 16{merlin}.
# It also needs the hearsst element library, whose folder `hear info` names:
#
#     sst --add-lib-path FOLDER [--num-threads N] THIS_FILE
#     mpirun -np N sst --add-lib-path FOLDER THIS_FILE
#
# Each host and switch prints its result as a line of JSON. The run took the largest `finish_ps`.
# PARAMETERS, near the end, has the scenario's keys, which `sst-info hearsst` describes. It may be
# edited, apart from the keys that the wiring follows from: the `network` keys, a host's ranks, NICs
# and scale-up fabric, the algorithms, the schemes, the fallback and the background load. What
# `auto` stands for follows from sizes and rates too, so name a scheme before you vary those.
{latency}
"""

_ON_LATENCY = "# To change `switch.latency`, also change the routers' `input_latency` in MERLIN.\n"

_BESIDE = """\
import pathlib
PARAMETERS["allreduce.input"] = str(pathlib.Path(__file__).resolve().with_name({name!r}))
"""

_RANK_CHECK = """\
if sst.getMPIRankCount() != {ranks}:
    raise SystemExit(
        f"SST sees {{sst.getMPIRankCount()}} MPI ranks, not {ranks}; give --ranks the number that "
        "the launcher starts, and use the MPI that SST was built with"
    )
"""


def _on_merlin(
    spec: Mapping[str, Any], keys: Mapping[str, Any], wiring: RatedWiring
) -> Iterator[str]:
    """Scale-up switches, which come last, keep their own links."""
    in_network = len(wiring) - (spec["network.hosts"] if "host.scale_up.bandwidth" in spec else 0)
    merlin, numbers, links = merlin_network(spec, keys, wiring[:in_network])
    yield f"MERLIN = {pformat(merlin, width=90, compact=True, sort_dicts=False)}\n"
    yield f"ROUTERS = {pformat(numbers, width=90)}\n"
    yield from ("LINKS = [\n", *(f"    {link},\n" for link in links), "]\n")
    yield "add_routers(sst, NODES, MERLIN, ROUTERS, LINKS)\n"
    yield f"add_links(sst, NODES, WIRING[{in_network}:])\n"


def sst_script(
    spec: Mapping[str, Any],
    *,
    input_beside: str | None = None,
    records: str = "",
    ranks: int | None = None,
) -> str:
    """`input_beside` names the raw input, in the script's folder.

    With `records`, results go to files of that prefix. With `ranks`, SST must see that many.
    """
    spec = dict(spec)
    merlin = spec.pop(MERLIN_KEYS, None)
    wiring = _native.wiring(json.dumps(spec))
    wiring_text = "".join(
        " ".join(":".join(map(str, link[:3])) for link in links) + " .\n" for links in wiring
    )
    parameters = parameters_of(spec)
    if records:  # an exported file names every value, since it may outlive the defaults
        parameters = without_defaults(parameters) | {"records": records}
    return "".join(
        [
            _HEADER.format(
                version=_native.version,
                merlin=" with Merlin from sst-elements" if merlin else "",
                latency=_ON_LATENCY if merlin else "",
            ),
            inspect.getsource(graph),
            f"\n\n{inspect.getsource(routers)}" if merlin else "",
            "\n\nimport sst\n\nPARAMETERS = {\n",
            *(f"    {key!a}: {value!a},\n" for key, value in parameters.items()),
            "}\n",
            _BESIDE.format(name=input_beside) if input_beside else "",
            f'WIRING = read_wiring("""\n{wiring_text}""")\n',
            _RANK_CHECK.format(ranks=ranks) if ranks else "",
            "NODES = add_nodes(sst, PARAMETERS, WIRING)\n",
            *(_on_merlin(spec, merlin, wiring) if merlin else ["add_links(sst, NODES, WIRING)\n"]),
        ]
    )
