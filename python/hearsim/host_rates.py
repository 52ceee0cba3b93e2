"""What each scheme costs a simulated host, unless the scenario says otherwise."""

# Plaintext bytes per second on one core, and the fixed cost of a call, measured by `hear bench`
# on the machine of docs/performance.md. After a change, run scripts/write_reference.py.
DEFAULT_RATES = {
    "masked": {"encrypt": "8.39 GB/s", "decrypt": "18 GB/s", "startup": "62.2 ns"},
    "fixed": {"encrypt": "385 MB/s", "decrypt": "229 MB/s", "startup": "103 ns"},
    "exact": {"encrypt": "171 MB/s", "decrypt": "54.4 MB/s", "startup": "218 ns"},
    "aligned": {"encrypt": "4.46 GB/s", "decrypt": "8.45 GB/s", "startup": "118 ns"},
    "hfp": {"encrypt": "4.07 GB/s", "decrypt": "5.09 GB/s", "startup": "178 ns"},
    "hfp-log": {"encrypt": "19.2 MB/s", "decrypt": "19.8 MB/s", "startup": "903 ns"},
    "sealed": {"encrypt": "3.23 GB/s", "decrypt": "3.44 GB/s", "startup": "324 ns"},
}
