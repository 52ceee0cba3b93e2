"""AES-GCM in OpenSSL and in hearsim, beside the other libraries that were there at build time."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hearsim import _native
from hearsim.benchmarks.benchmark import DEFAULT_SIZES, DEFAULT_TIME, parse_duration, parse_size
from hearsim.benchmarks.costs.results import GcmRate, GcmResult
from hearsim.errors import RunError
from hearsim.sim.results import FORMAT

FOLDER = Path(_native.__file__).parent / "libexec" / "gcm"

# The module and the Debian package. The others are checked against the first.
LIBRARIES = {
    "OpenSSL": ("openssl.so", "libssl-dev"),
    "hearsim": ("hearsim.so", "libssl-dev"),
    "BoringSSL": ("boringssl.so", "android-libboringssl-dev"),
    "libsodium": ("libsodium.so", "libsodium-dev"),
    "Crypto++": ("cryptopp.so", "libcrypto++-dev"),
}
_MOST_BYTES = 2**28


def _measure(names: Sequence[str], size: int, duration_s: float) -> Iterator[GcmRate]:
    program = FOLDER / "hear-gcm-bench"
    modules = [str(FOLDER / LIBRARIES[name][0]) for name in names]
    command = [str(program), str(duration_s), str(size), *modules]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        raise RunError(f"{program} cannot be run: {error.strerror}; rebuild hearsim") from None
    if done.returncode != 0:
        raise RunError(done.stderr.strip() or f"{program} ended with status {done.returncode}")
    for index, key_bits, seal_s, open_s in map(str.split, done.stdout.splitlines()):
        yield {
            "library": names[int(index)],
            "key_bits": int(key_bits),
            "size_bytes": size,
            "seal_bytes_per_s": size / float(seal_s),
            "open_bytes_per_s": size / float(open_s),
        }


def bench_gcm(sizes: Iterable[int | str] = (), time: str = DEFAULT_TIME) -> GcmResult:
    """Measure, and return what `hear bench-gcm --json` prints.

    `time` is spent on each library, key length, direction and size. A library whose ciphertext or
    tag differs from OpenSSL's, or that opens an altered message, raises RunError.
    """
    chosen = sorted({parse_size(size, _MOST_BYTES) for size in sizes}) or DEFAULT_SIZES
    duration_s = parse_duration(time)
    absent = {
        name: package
        for name, (module, package) in LIBRARIES.items()
        if name not in ("OpenSSL", "hearsim") and not (FOLDER / module).exists()
    }
    names = [name for name in LIBRARIES if name not in absent]
    return {
        "format": FORMAT,
        "version": _native.version,
        "rates": [rate for size in chosen for rate in _measure(names, size, duration_s)],
        "absent": absent,
    }
