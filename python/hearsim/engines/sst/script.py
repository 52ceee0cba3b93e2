"""A run as one Python file for SST."""

import inspect
import json
from collections.abc import Mapping

from hearsim import _native
from hearsim.engines.sst import graph

_HEADER = """\
# One run of hearsim {version}, for sst-core 16. It needs only the hearsst element library, whose
# folder `hear info` names:
#
#     sst --add-lib-path FOLDER [--num-threads N] THIS_FILE
#     mpirun -np N sst --add-lib-path FOLDER THIS_FILE
#
# Each host and switch prints its result as a line of JSON. The run took the largest `finish_ps`.
# The spec at the end has the scenario's keys, in bytes, picoseconds and bytes per second. It may be
# edited, apart from the keys that the wiring follows from: the `network` keys, a host's ranks, NICs
# and scale-up fabric, the algorithms, the schemes, the fallback and the background load. What
# `auto` stands for follows from sizes and rates too, so name a scheme before you vary those.

"""

_BESIDE = """\
import pathlib
SPEC["allreduce.input"] = str(pathlib.Path(__file__).resolve().with_name({name!r}))
"""

_RANK_CHECK = """\
if sst.getMPIRankCount() != {ranks}:
    raise SystemExit(
        f"SST sees {{sst.getMPIRankCount()}} MPI ranks, not {ranks}; give --ranks the number that "
        "the launcher starts, and use the MPI that SST was built with"
    )
"""


def sst_script(
    spec: Mapping[str, object],
    *,
    input_beside: str | None = None,
    records: str = "",
    ranks: int | None = None,
) -> str:
    """`input_beside` names the raw input, in the script's folder.

    With `records`, results go to files of that prefix. With `ranks`, SST must see that many.
    """
    wiring = "".join(
        " ".join(":".join(map(str, link)) for link in links) + " .\n"
        for links in _native.wiring(json.dumps(spec))
    )
    return "".join(
        [
            _HEADER.format(version=_native.version),
            inspect.getsource(graph),
            "\n\nimport sst\n\nSPEC = {\n",
            *(f"    {key!a}: {value!a},\n" for key, value in spec.items()),
            "}\n",
            _BESIDE.format(name=input_beside) if input_beside else "",
            f'WIRING = """\n{wiring}"""\n',
            _RANK_CHECK.format(ranks=ranks) if ranks else "",
            f"build(sst, SPEC, read_wiring(WIRING), {records!a})\n",
        ]
    )
