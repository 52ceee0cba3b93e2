"""The keys of Merlin's routers."""

from typing import Annotated

from hearsim.scenario.fields import Between, Bytes, OneOf, Real, Section, key

FABRIC_NAMES = ("builtin", "merlin")
MERLIN_KEYS = "network.merlin"
"""Under this name a prepared run's spec holds them for SST's script. The core never sees them."""


class Merlin(Section):
    routing: Annotated[str, OneOf(("adaptive", "deterministic"))] = key(
        "adaptive",
        "How Merlin routes packets between hosts. On a dragonfly, `adaptive` is UGAL and "
        "`deterministic` is minimal routing.",
    )
    input_buffer: Bytes = key(
        "64 KiB", "Input buffer of each port of a router or NIC, per virtual channel."
    )
    output_buffer: Bytes = key(
        "64 KiB", "Output buffer of each port of a router or NIC, per virtual channel."
    )
    flit: Bytes = key(
        "32 B",
        "Size of a flit, the unit of credits and of a router's clock cycle. Larger flits simulate "
        "faster.",
    )
    speedup: Annotated[Real, Between(1, 16)] = key(
        2, "Rate of a router's crossbar, as a multiple of the rate of the fastest link."
    )
    cut_through: bool = key(
        False,
        "Whether routers forward a packet before all of it has arrived, as they do in unmodified "
        "Merlin. With `false`, they store and forward.",
    )
