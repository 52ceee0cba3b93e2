"""Measure this machine, and make its rates the defaults of a simulated host.

Run it with build/venv/bin/python on an idle machine. It rewrites host_rates.toml, and then the
reference pages. Simulated figures elsewhere in the manual depend on the rates.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from hearsim import benchmark, units
from hearsim.bench_results import REFERENCE_BYTES
from hearsim.host_rates import DEFAULTS_FILE
from hearsim.report.bench_text import host_toml


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="50 ms", help="for each kernel")
    kernels = ["-encrypt", "-decrypt", "-round-trip", "sealed-"]
    result = benchmark.bench(kernels, [REFERENCE_BYTES], parser.parse_args().time)
    machine = f"{result['cpu']}, {result['cpu_path']} path, OpenSSL {result['openssl']}"
    DEFAULTS_FILE.write_text(
        f"# Written by scripts/measure_host_rates.py: one core, {units.show_size(REFERENCE_BYTES)}."
        f"\n# {machine}\n{host_toml({'rates': result['host']['rates']})}"
    )
    subprocess.run([sys.executable, Path(__file__).with_name("write_reference.py")], check=True)
    print(f"Wrote {DEFAULTS_FILE} for {machine}")


if __name__ == "__main__":
    main()
