"""The ranges and choices that keys in several tables share."""

from typing import Annotated

from hearsim import _native
from hearsim._base.units import write_size
from hearsim.scenario.fields import (
    Between,
    Bytes,
    OneOf,
    Whole,
)

PLACEMENTS = OneOf(("block", "cyclic", "random"))

# The core guards itself with the same limits, which test_ranges.py checks.
MAX_RANKS = _native.max_run_ranks
HostCount = Annotated[Whole, Between(1, MAX_RANKS, reason=f"a run has at most {MAX_RANKS:,} ranks")]
UpToAllRanks = Annotated[Whole, Between(1, MAX_RANKS)]
PortCount = Annotated[Whole, Between(0, 1024)]
CountPerHost = Annotated[Whole, Between(1, 4096)]
PayloadBytes = Annotated[Bytes, Between(1, 2**30, write_size)]
