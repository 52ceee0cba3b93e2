"""Measure this machine, and make its rates the defaults of a simulated host.

Run it with build/venv/bin/python on an idle machine. It rewrites host_rates.toml, and then the
reference pages. Simulated figures elsewhere in the manual depend on the rates.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

from hearsim._base import units
from hearsim.benchmarks import benchmark
from hearsim.benchmarks.bench_results import REFERENCE_BYTES
from hearsim.benchmarks.bench_text import host_toml
from hearsim.scenario.host_rates import DEFAULT_RATES, DEFAULTS_FILE


def fastest(passes: list[Any], key: str = "") -> Any:
    """Each key's best value over the passes. A busy neighbour only ever slows a kernel."""
    if isinstance(passes[0], dict):
        return {name: fastest([table[name] for table in passes], name) for name in passes[0]}
    if key == "startup":
        return min(passes, key=units.parse_time)
    return max(passes, key=units.parse_rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="30 ms", help="for each kernel in each pass")
    parser.add_argument("--passes", type=int, default=9)
    parser.add_argument("--only-sealed", action="store_true", help="keep the other schemes' rates")
    options = parser.parse_args()
    kernels = ["sealed-", *([] if options.only_sealed else ["-encrypt", "-decrypt", "-round-trip"])]
    passes = [
        benchmark.bench(kernels, [REFERENCE_BYTES], options.time) for _ in range(options.passes)
    ]
    rates = fastest([each["host"]["rates"] for each in passes])
    result = passes[0]
    machine = f"{result['cpu']}, {result['cpu_path']} path, OpenSSL {result['openssl']}"
    machines = f"# {machine}"
    if options.only_sealed:
        rates = DEFAULT_RATES | rates
        machine_of_the_rest = DEFAULTS_FILE.read_text().splitlines()[1]
        machines = f"{machine_of_the_rest}\n# sealed, measured by itself: {machine}"
    DEFAULTS_FILE.write_text(
        f"# Written by scripts/measure_host_rates.py: one core, {units.show_size(REFERENCE_BYTES)}."
        f"\n{machines}\n{host_toml({'rates': rates})}"
    )
    subprocess.run([sys.executable, Path(__file__).with_name("write_reference.py")], check=True)
    print(f"Wrote {DEFAULTS_FILE} for {machine}")


if __name__ == "__main__":
    main()
