"""Reading the user's own fabric, whose format is known by its content."""

from pathlib import Path

from hearsim._base.text_files import MAX_TABLE_BYTES, read_text
from hearsim.errors import InputError
from hearsim.scenario.fabric.connectivity import require_connected
from hearsim.scenario.fabric.edge_list import parse_edge_list
from hearsim.scenario.fabric.ibnetdiscover import is_ibnetdiscover, parse_ibnetdiscover
from hearsim.scenario.fabric.simgrid import is_platform, parse_platform
from hearsim.scenario.fabric.slurm import is_topology_conf, parse_topology_conf
from hearsim.scenario.fabric.wiring import MAX_SWITCHES, Link, Wiring
from hearsim.scenario.network import Network

__all__ = ["Link", "Wiring", "read_wiring"]


def read_wiring(path: Path, network: Network) -> Wiring:
    """`network` gives the rates and latencies that the file does not. Raises InputError."""
    text = read_text(path, MAX_TABLE_BYTES)
    if network.platform or is_platform(text):
        wiring = parse_platform(text, network)
    elif is_ibnetdiscover(text):
        wiring = parse_ibnetdiscover(text, network)
    elif is_topology_conf(text):
        wiring = parse_topology_conf(text, network)
    else:
        wiring = parse_edge_list(text, network)
    if (switches := len(wiring.switches)) > MAX_SWITCHES:
        raise InputError(f"it has {switches:,} switches, and the limit is {MAX_SWITCHES:,}")
    require_connected(wiring)
    return wiring
