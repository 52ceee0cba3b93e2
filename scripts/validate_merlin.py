"""Print the tables of docs/validation-merlin.md.

Run it with build/venv/bin/python, on a build that has Merlin.
"""

from typing import Any

from validate import table

import hearsim

Settings = dict[str, Any]

FAT_TREE = {"network.hosts": 32, "network.radix": 8}
NETWORKS: dict[str, Settings] = {
    "Star": {"network.topology": "star", "network.hosts": 32},
    "Fat tree": FAT_TREE,
    "Fat tree, 2:1": FAT_TREE | {"network.oversubscription": 2},
    "Three levels": {"network.hosts": 54, "network.radix": 6},
    "Dragonfly": {"network.topology": "dragonfly", "network.hosts": 72, "network.radix": 8},
}
ROUTERS: dict[str, Settings] = {
    "Merlin": {},
    "Fixed routes": {"routing": "deterministic"},
    "Fixed routes, 16 MiB buffers": {
        "routing": "deterministic",
        "input_buffer": "16 MiB",
        "output_buffer": "16 MiB",
    },
}
RING = {"allreduce.algorithm": "ring"}
SCATTERED = {"host.placement": "random"}


def time_s(settings: Settings, routers: Settings | None = None) -> float:
    """On our own network, unless `routers` has keys of `network.merlin`."""
    plain = {"allreduce": {"scheme": "plain", "payload": "none"}}
    if routers is not None:
        settings = settings | {"network.fabric": "merlin", "network.merlin": routers}
    return hearsim.simulate(hearsim.load_scenario(plain, settings))["runs"][0]["time_s"]


def compared(settings: Settings, *variants: Settings) -> list[str]:
    own_s = time_s(settings)
    gaps = (f"{time_s(settings, routers) / own_s - 1:+.1%}" for routers in variants)
    return [f"{own_s * 1e6:,.1f}", *gaps]


def uncongested() -> None:
    def row(network: str, algorithm: str, size: str) -> list[str]:
        call = {"allreduce.algorithm": algorithm, "allreduce.size": size}
        gaps = compared(NETWORKS[network] | call, {}, {"cut_through": True})
        return [network, f"`{algorithm}`", size, *gaps]

    table(
        "Network | Algorithm | Size | Built-in (µs) | Merlin | With `cut_through`",
        (
            row(network, algorithm, size)
            for network in ("Fat tree", "Three levels", "Dragonfly")
            for algorithm in ("inc", "ring")
            for size in ("8 B", "1 MiB")
        ),
    )


def congested(header: str, cases: list[tuple[str, str, Settings]]) -> None:
    table(
        f"Network | {header} | Built-in (µs) | {' | '.join(ROUTERS)}",
        (
            [network, label, *compared(NETWORKS[network] | settings, *ROUTERS.values())]
            for network, label, settings in cases
        ),
    )


def all_to_all() -> None:
    step = {"workload.step": [{"kind": "all-to-all", "size": "2 MiB"}]}
    in_order = [(network, "in order", step) for network in NETWORKS]
    scattered = [(network, "random", step | SCATTERED) for network in list(NETWORKS)[1:]]
    congested("Ranks", in_order + scattered)


def background() -> None:
    loads = {"Star": (0.3, 0.6), "Fat tree": (0.3, 0.6, 0.8), "Fat tree, 2:1": (0.2, 0.4, 0.6)}
    cases = [
        (network, f"`inc`, {load:.0%}", {"background.load": load})
        for network, own in (loads | {"Dragonfly": (0.1, 0.3, 0.6)}).items()
        for load in own
    ]
    cases += [
        (network, f"`ring`, {load:.0%}", RING | {"background.load": load})
        for network, load in (("Star", 0.6), ("Fat tree", 0.6), ("Dragonfly", 0.6))
    ]
    congested("Call and load", cases)


def rings_that_share_links() -> None:
    small = {"network.hosts": 24}
    cases = [
        ("Fat tree", "random ranks", RING | SCATTERED),
        ("Dragonfly", "24 hosts", RING | small),
    ]
    congested("Ring", cases)


if __name__ == "__main__":
    uncongested()
    all_to_all()
    background()
    rings_that_share_links()
