"""A benchmark as tables for the terminal, as CSV, and as a scenario's `[host]` table."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.table import Table

from hearsim._base import units
from hearsim.benchmarks.bench_results import REFERENCE_BYTES, SMALL_BYTES, BenchResult
from hearsim.report.formats import rows_as_csv
from hearsim.report.terminal import plain_console, plain_table


def to_csv(result: BenchResult) -> str:
    """One row for each kernel and size, and then the round trips."""
    columns = ["name", "size_bytes", "time_s", "bytes_per_s", "aes_ctr_bytes_per_s"]
    columns += ["ratio_to_aes_ctr", "aes_ctr_calls"]
    return rows_as_csv([*result["sweep"], *result["round_trips"]], columns)


def _toml_value(value: str | Mapping[str, str]) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return "{ " + ", ".join(f'{key} = "{rate}"' for key, rate in value.items()) + " }"


def host_toml(host: Mapping[str, Any]) -> str:
    tables = {"host": {key: value for key, value in host.items() if key != "rates"}}
    tables |= {f"host.rates.{scheme}": rates for scheme, rates in host.get("rates", {}).items()}
    return "\n".join(
        f"[{title}]\n" + "".join(f"{key} = {_toml_value(value)}\n" for key, value in table.items())
        for title, table in tables.items()
    )


def _ratio(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.3f}"


def _kernels(result: BenchResult) -> Table:
    title = f"Kernel, measured on {units.show_size(REFERENCE_BYTES)}"
    table = plain_table([title], ["GB/s", "Ratio", "Quartiles"])
    for row in result["kernels"]:
        table.add_row(
            row["name"],
            f"{row['bytes_per_s'] / 1e9:.3f}",
            _ratio(row["ratio_to_aes_ctr"]),
            "-".join(map(_ratio, row["ratio_quartiles"])),
        )
    return table


def _round_trips(result: BenchResult) -> Table:
    title = f"Start, encrypt and decrypt {SMALL_BYTES} B"
    table = plain_table([title], ["Measured\ntime", "Measured, in\nOpenSSL calls"])
    for row in result["round_trips"]:
        table.add_row(row["name"], units.show_time(row["time_s"]), f"{row['aes_ctr_calls']:.1f}")
    return table


def _sweep(result: BenchResult, sizes: Sequence[int]) -> Table:
    table = plain_table(
        ["Measured ratio by size"], [units.show_size(s).replace(" ", "\n") for s in sizes]
    )
    ratios = {(row["name"], row["size_bytes"]): row["ratio_to_aes_ctr"] for row in result["sweep"]}
    for name in dict.fromkeys(name for name, size in ratios if size != REFERENCE_BYTES):
        table.add_row(
            name, *(f"{ratios[name, s]:.3f}" if (name, s) in ratios else "" for s in sizes)
        )
    return table


def print_bench(result: BenchResult) -> None:
    console = plain_console()
    console.print(f"{result['cpu']}, one core, {result['cpu_path']} path")
    console.print(f"A ratio is to the speed of AES-128-CTR in OpenSSL {result['openssl']}.")
    sizes = sorted({row["size_bytes"] for row in result["sweep"]})
    if len(sizes) > 1:
        console.print("", _sweep(result, sizes))
    if result["kernels"]:
        console.print("", _kernels(result))
    if result["round_trips"]:
        console.print("", _round_trips(result))
    if result["host"]:
        console.print("\n# Paste this into a scenario to simulate hosts like this one.")
        console.print(host_toml(result["host"]), end="", soft_wrap=True)
