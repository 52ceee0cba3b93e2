"""What each scheme costs a simulated host, unless the scenario says otherwise."""

# Plaintext bytes per second on one core, and the fixed cost of a call.
# After a change, run scripts/scenario_reference.py.
DEFAULT_RATES = {
    "masked": {"encrypt": "9 GB/s", "decrypt": "18 GB/s", "startup": "100 ns"},
    "fixed": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
    "exact": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
    "aligned": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
    "hfp-log": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
    "sealed": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
    "hfp": {"encrypt": "4 GB/s", "decrypt": "4 GB/s", "startup": "100 ns"},
}
