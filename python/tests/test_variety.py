"""Files as people really save them give the result of a clean one."""

import numpy as np
import pytest

import hearsim

CLEAN = """\
# 2 µs links
[network]
topology = "star"
hosts = 3
bandwidth = "100 Gb/s"
latency = "2 us"

[allreduce]
size = "1 MiB"
payload = "sampled"
"""
MICRO = CLEAN.replace("2 us", "2\N{MICRO SIGN}s")
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": MICRO.encode("utf-16"),
    "big-endian utf-16": f"\N{BYTE ORDER MARK}{MICRO}".encode("utf-16-be"),
    "a byte that windows-1252 lacks": b"# \x81\n" + MICRO.encode("cp1252"),
    "windows-1252": MICRO.encode("cp1252"),
    "no-break spaces": CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
    "micro sign": MICRO,
    "compact units": CLEAN.replace("100 Gb/s", "100Gbps").replace("1 MiB", "1MiB"),
    "other units": CLEAN.replace("100 Gb/s", "12.5 GB/s").replace("2 us", "2000 ns"),
    "capitals and quotes": CLEAN.replace('"star"', "'Star'").replace("= 3", '= "3"'),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_same_result(hear, variant):
    hear.write(CLEAN, "clean.toml")
    hear.write(VARIANTS[variant])
    (clean,) = hearsim.simulate(hearsim.load_scenario(hear.folder / "clean.toml"))["runs"]
    assert hear.run() | {"wall_s": 0} == clean | {"wall_s": 0}


def test_input_is_relative_to_the_scenario_and_sets_the_type(hear):
    text = '[network]\nhosts = 2\n[allreduce]\ndtype = "float32"\ninput = "my données.npy"'
    hear.write(text, "a folder/s.toml")
    np.save(hear.folder / "a folder/my données.npy", np.ones((2, 5), np.int16))
    run = hear.run(scenario="a folder/s.toml")
    call = run["scenario"]["allreduce"]
    assert (call["dtype"], call["size"], run["scheme"]) == ("int16", "10 B", "masked")
    assert any("replaces dtype float32" in note for note in run["notes"])


def test_a_name_that_the_locale_cannot_spell(hear, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    hear.append('[[case]]\nname = "[b]é"')
    done = hear.simulate()
    assert done.returncode == 0, done.stderr
    assert "[b]\\xe9" in done.stdout
