"""Print the tables of docs/validation.md that need no fit. Run it with build/venv/bin/python."""

import csv
import statistics
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import hearsim

MEASURED = Path(__file__).with_name("measured")
PUBLISHED = tomllib.loads((MEASURED / "published.toml").read_text("utf-8"))
VECTOR_BYTES = 2**24
NATIVE, USUAL_BLOCK, LONG_BLOCK = 0, 65536, 524288  # elements

Job = tuple[int, int]  # nodes, and ranks on each


def times_s(scenario: str, settings: Mapping[str, object]) -> list[float]:
    result = hearsim.simulate(hearsim.load_scenario(scenario, settings))
    return [run["time_s"] for run in result["runs"]]


def table(header: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"\n| {header} |\n{'|---' * (header.count('|') + 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def compared(measured: float, simulated: float) -> list[str]:
    digits = ",.0f" if measured > 100 else ".2f"
    return [f"{measured:{digits}}", f"{simulated:{digits}}", f"{simulated / measured - 1:+.0%}"]


def osu_floats_s() -> dict[Job, dict[int, float]]:
    """The faster trial of each job and block, since a disturbance only ever adds time."""
    found: dict[Job, dict[int, float]] = defaultdict(dict)
    with (MEASURED / "piz-daint.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["dtype"] == "float32" and int(row["bytes"]) == VECTOR_BYTES:
                by_block = found[int(row["nodes"]), int(row["ranks"]) // int(row["nodes"])]
                block, time_s = int(row["block_elements"]), float(row["avg_us"]) * 1e-6
                by_block[block] = min(time_s, by_block.get(block, time_s))
    return found


def simulated_osu_s(job: Job, block: int, costs: Mapping[str, object]) -> float:
    libhear = {"allreduce.scheme": "masked", "library.block": f"{4 * block} B", **costs}
    settings = {"network.hosts": job[0], "host.ranks": job[1], **(libhear if block else {})}
    return times_s("piz-daint", settings)[0]


def libhear_costs() -> dict[str, object]:
    """What the training scenarios give libhear, from its microbenchmarks alone."""
    measured = osu_floats_s()
    # With one rank on each of two nodes and few blocks, all that libhear adds is its cipher.
    cipher_s = measured[2, 1][LONG_BLOCK] - measured[2, 1][NATIVE]
    rate = f"{2 * VECTOR_BYTES / cipher_s / 1e9:.2g} GB/s"
    costs: dict[str, object] = {f"host.rates.masked.{way}": rate for way in ("encrypt", "decrypt")}

    def added_s(job: Job, overhead: str) -> float:
        keys = costs | {"library.block_overhead": overhead}
        return simulated_osu_s(job, USUAL_BLOCK, keys) - simulated_osu_s(job, NATIVE, keys)

    overheads_us = []
    for job, by_block in measured.items():
        without, with_ten = added_s(job, "0 us"), added_s(job, "10 us")
        missing_s = by_block[USUAL_BLOCK] - by_block[NATIVE] - without
        overheads_us.append(10 * missing_s / (with_ten - without))
    print("Each job's overhead in µs:", *(f"{each:.1f}" for each in overheads_us))
    return costs | {"library.block_overhead": f"{statistics.median(overheads_us):.2g} us"}


def libhear() -> None:
    costs = libhear_costs()
    print(costs)
    rows = []
    for job, by_block in osu_floats_s().items():
        native_s, libhear_s = (
            simulated_osu_s(job, block, costs) for block in (NATIVE, USUAL_BLOCK)
        )
        added_s = by_block[USUAL_BLOCK] - by_block[NATIVE]
        rows.append([*job, *compared(added_s * 1e3, (libhear_s - native_s) * 1e3)])
    table("Nodes | Ranks on each | Added by libhear, measured (ms) | Simulated (ms) | Error", rows)


def training() -> None:
    rows = []
    for row in PUBLISHED["training"]:
        native_s, libhear_s = times_s(row["scenario"], {})
        rows.append(
            [
                f"`{row['scenario']}`",
                *compared(row["native_s"] * 1e3, native_s * 1e3),
                *compared((row["libhear_s"] - row["native_s"]) * 1e3, (libhear_s - native_s) * 1e3),
                *compared(row["libhear_s"] / row["native_s"], libhear_s / native_s),
            ]
        )
    columns = ("Native (ms)", "Added (ms)", "Slowdown")
    table("Scenario | " + " | ".join(f"{title} | Predicted | Error" for title in columns), rows)


def sharp() -> None:
    rows = []
    for row in PUBLISHED["sharp"]:
        call = {"allreduce.size": f"{row['bytes']} B", "allreduce.algorithm": row["algorithm"]}
        rows.append([*call.values(), *compared(row["us"], times_s("sharp", call)[0] * 1e6)])
    table("Size | Algorithm | Published (µs) | Simulated (µs) | Error", rows)


def grouping() -> None:
    def time_ms(parts: int, hosts: int) -> str:
        (time_s,) = times_s("piz-daint", {"network.segment_parts": parts, "network.hosts": hosts})
        return f"{time_s * 1e3:.1f}"

    rows = ([parts, *(time_ms(parts, hosts) for hosts in (2, 8, 16))] for parts in (1, 4, 16, 64))
    table("`segment_parts` | 2 nodes (ms) | 8 nodes (ms) | 16 nodes (ms)", rows)


if __name__ == "__main__":
    for section in (libhear, training, sharp, grouping):
        section()
