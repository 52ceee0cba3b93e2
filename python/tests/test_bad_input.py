"""Bad input gets one line that names the cause, and exit status 2."""

import io
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize(
    ("settings", "fragments"),
    [
        (["network.bandwith=1Gb/s"], ["network.bandwith", "network.bandwidth"]),
        (["network.hosts"], ["KEY=VALUE"]),
        (["network.hosts=many"], ["network.hosts", "whole number"]),
        (["network.hosts=0"], ["network.hosts"]),
        (["network.latency=300"], ["network.latency", "no unit"]),
        (["network.bandwidth=100gb/s"], ["network.bandwidth", "Gb/s", "GB/s"]),
        (["network.topology=fattree"], ["network.topology", '"fat-tree"']),
        (["network.topology=fat-tree", "network.radix=4", "network.hosts=17"], ["network."]),
        (["network.topology=fat-tree", "network.levels=7"], ["network.levels"]),
        (["network.packet=0"], ["network.packet"]),
        (["switch.memory=1KiB"], ["switch.memory"]),
        (["switch.alu.add.rate=none"], ["switch.alu.add"]),
        (["allreduce.scheme=hfp"], ["allreduce.", "hfp", "int32"]),
        (["allreduce.dtype=float32"], ["allreduce.", "masked", "float32"]),
        (["allreduce.size=7B"], ["allreduce.size", "multiple of 4 B"]),
        (["allreduce.input=absent.npy"], ["allreduce.input", "absent.npy", "No such file"]),
    ],
    ids=lambda value: value[-1],
)
def test_bad_setting(hear, settings, fragments):
    message = hear.refusal(*settings)
    for fragment in ["scenario.toml", *fragments]:
        assert fragment in message


@pytest.mark.parametrize(
    ("content", "fragment"),
    [
        ("[network]\nhost = 4", "nearest known one is network.hosts"),
        ("[network]\nlatency = 300 ns", "quotes"),
        ("[network\n", "line 1"),
        ("[case]\n[case]", "double brackets"),
        ("[host]\n[host]", "merge or remove one"),
        ("[allreduce]\nverify = True", "lower case"),
        ("[host]\nranks: 2", "key = value"),
        ("[host]\nseed = 2", "seed belongs above the first [table]"),
        ("[[step]]\nkind = 'wait'", "write [[workload.step]]"),
        ("[[workload.step]]\ntype = 'wait'", "nearest known one is kind"),
        ("[sweep]\nworkload.step.size = ['1 B']", "write workload.step.NAME.KEY"),
        ("[network]\nedges = [['a', 's']]", "the name of a file"),
        ("", "empty"),
        (b"\x93NUMPY\x01\x00", "not a text file"),
    ],
)
def test_bad_file(hear, content, fragment):
    hear.write(content)
    assert fragment in hear.refusal()


def test_missing_file_lists_the_bundled_scenarios(hear):
    assert "quickstart" in hear.refusal(scenario="quikstart")


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


GOOD = np.ones((4, 100), np.int32)
BAD_ARRAYS = {
    "5 rows but network.hosts is 4": saved(np.ones((5, 100), np.int32)),
    "transpose": saved(GOOD.T),
    "reshape": saved(GOOD.ravel()),
    "cut off after 1,599 of 1,600 bytes": saved(GOOD)[:-1],
    "header is cut off": saved(GOOD)[:40],
    "cut off or damaged": b"",
    "pickled objects": saved(GOOD.astype(object)),
    "a pickle": pickle.dumps(GOOD),
    "archive is cut off": saved(GOOD, np.savez)[:-30],
    "not a .npy file": b"1,2,3\n",
    "convert it": saved(GOOD.astype(str)),
}


@pytest.mark.parametrize("fragment", BAD_ARRAYS)
def test_bad_array(hear, fragment):
    hear.write(BAD_ARRAYS[fragment], "in.npy")
    message = hear.refusal("allreduce.input=in.npy")
    assert "in.npy" in message
    assert fragment in message


def test_size_that_contradicts_the_input(hear):
    hear.write(saved(GOOD), "in.npy")
    hear.append('input = "in.npy"')
    assert "400 B per rank" in hear.refusal()


def test_value_outside_the_declared_range(hear):
    hear.write(saved(np.full((4, 10), 1000, np.float32)), "in.npy")
    declared = ("allreduce.min_magnitude=1e-3", "allreduce.max_magnitude=1")
    assert "range" in hear.refusal("allreduce.input=in.npy", "allreduce.scheme=hfp", *declared)


def test_run_too_large_for_memory(hear):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    huge = ("network.hosts=4096", "allreduce.size=1GiB", "host.window=1GiB", "switch.memory=1TiB")
    message = hear.refusal(*huge, preexec_fn=cap)
    assert "memory" in message
    assert "allreduce.payload" in message


def test_a_bad_last_run_stops_the_first_from_starting(hear):
    hear.append('[sweep]\n"switch.memory" = ["4 MiB", "1 B"]')
    assert "(memory=1 B)" in hear.refusal(flags=["--out", "out"])
    assert not (hear.folder / "out").exists()


def test_out_is_a_file(hear):
    assert "--out" in hear.refusal(flags=["--out", "scenario.toml"])


@pytest.mark.parametrize(
    ("links", "fragment"),
    [("h1 -- s", 'line 2: leave out "--"'), ("h[1-4] s", "one node, not a range")],
)
def test_links_in_another_notation(hear, links, fragment):
    hear.write(f"host,switch\n{links}\n", "links.txt")
    assert fragment in hear.refusal("network.edges=links.txt")


def test_size_that_a_workload_does_not_use(hear):
    hear.append('[[workload.step]]\nkind = "allreduce"\nsize = "64 B"')
    assert any("allreduce.size was not used" in note for note in hear.run()["notes"])


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_full_standard_output(hear, flags):
    with Path("/dev/full").open("w") as full:
        done = hear.simulate(flags=flags, stdout=full)
    assert done.returncode == 1
    assert done.stderr == "hear: cannot write the output: No space left on device\n"


def test_no_room_to_unpack_an_archive(hear, monkeypatch):
    # Under the limit, Python would cache truncated bytecode, which breaks every later import.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    hear.write(saved(GOOD, np.savez), "in.npz")
    done = hear("security", "audit", "in.npz", preexec_fn=cap)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "set TMPDIR" in message) == (1, True)
