"""The keys of Merlin's routers."""

from typing import Annotated

from pydantic import Field

from hearsim.scenario.fields import Bytes, Factor, OneOf, Section, key

FABRIC_NAMES = ("builtin", "merlin")
MERLIN_KEYS = "network.merlin"
"""Under this name a prepared run's spec holds them for SST's script. The core never sees them."""


class Merlin(Section):
    routing: Annotated[str, OneOf(("adaptive", "deterministic"))] = key(
        "adaptive", "How Merlin routes between hosts. On a dragonfly, these are UGAL and minimal."
    )
    input_buffer: Bytes = key("64 KiB", "Of each port of a router or NIC, per virtual channel.")
    output_buffer: Bytes = key("64 KiB", "The same for packets that wait to leave.")
    flit: Bytes = key("32 B", "The unit of credits and of a router's clock. Larger runs faster.")
    speedup: Annotated[Factor, Field(le=16)] = key(
        2, "Rate of a router's crossbar over that of the fastest link."
    )
    cut_through: bool = key(
        False,
        "Routers pass a packet on before all of it has arrived, as Merlin's do by themselves.",
    )
