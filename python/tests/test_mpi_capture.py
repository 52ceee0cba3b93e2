"""What a job under the shim puts on the wire, beside the same job without it."""

import json
import re

import pytest

import hearsim
from captures import ISOLATED, require_capturing, tcp_streams
from mpi_jobs import MPIS, is_intel, run_job
from mpi_programs import calls_by_scheme, compiled, functions_in, preload

BULK_BYTES = 1 << 16


def repeated_share(first, second):
    """Of samples from the first run's bulk data, the share that the second run sent too."""
    bulk = b"".join(stream for stream in first if len(stream) > BULK_BYTES)
    samples = [bulk[start : start + 32] for start in range(0, len(bulk), len(bulk) // 400)]
    samples = [sample for sample in samples if len(set(sample)) > 16]  # no zeros or headers
    assert len(samples) > 100
    later = b"".join(second)
    return sum(sample in later for sample in samples) / len(samples)


class Runs:
    def __init__(self, mpi, folder):
        self.mpi, self.folder = mpi, folder
        self.program = compiled("markers", mpi, folder)
        self.key = hearsim.keygen(folder / "key")
        self.report = folder / "aligned.json"
        self.recorder, self.drawn = preload("drawn_keys", folder), folder / "drawn"
        self.hang_up = preload("hang_up", folder)
        self.plain = [self.capture(f"plain-{index}", shim=False) for index in range(2)]
        self.protected = [self.capture(f"protected-{index}", shim=True) for index in range(2)]

    def capture(self, name, shim, float_sums="aligned", gamma=0):
        capture = self.folder / f"{name}.pcap"
        done = run_job(
            self.mpi,
            2,
            [self.program],
            env={
                "HEAR_KEY_FILE": self.key,
                "HEAR_FLOAT": float_sums,
                "HEAR_GAMMA": gamma,
                "HEAR_REPORT": self.folder / f"{float_sums}.json",
                "LD_PRELOAD": f"{self.recorder} {self.hang_up}",
                "DRAWN_KEYS": self.drawn,
                "OMPI_MCA_osc": "^ucx",  # Debian also leaves out the one that serves TCP
            },
            shim=shim,
            tcp=True,
            prefix=[*ISOLATED, capture],
        )
        assert done.returncode == 0, done.stdout + done.stderr
        self.calls = dict(line.encode().split() for line in done.stdout.splitlines())
        return tcp_streams(capture)


@pytest.fixture(scope="module", params=MPIS)
def runs(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capture")
    require_capturing(folder)
    return Runs(request.param, folder)


def test_the_program_makes_every_protected_call(runs):
    # A library passes collective I/O between ranks only for some views; test_shim_io.py has those.
    # An agreement's one integer is too short for a marker.
    left_out = functions_in(runs.mpi, "protected", "io", "synchronization")
    movers = functions_in(runs.mpi, "protected") - left_out
    if is_intel(runs.mpi):
        movers = {call for call in movers if not re.match("MPI_R(put|get|accumulate)", call)}
    assert {call.decode() for call in runs.calls.values()} == movers


def test_only_the_job_without_the_shim_shows_its_data(runs):
    def markers(streams):
        return set(re.findall(rb"Mark\d{3}A", b"".join(streams)))

    for streams in runs.plain:
        assert markers(streams) == set(runs.calls)
    for streams in runs.protected:
        sent, usual = sum(map(len, streams)), sum(map(len, runs.plain[0]))
        assert sent > 0.9 * usual, "the data went another way"
        assert [runs.calls[marker] for marker in markers(streams)] == []
    assert set(calls_by_scheme(runs.report)) == {"masked", "sealed", "aligned"}
    report = json.loads(runs.report.read_text())
    assert report["unprotected"] == {}
    assert min(report["point_to_point"]["bytes"], report["collectives"]["bytes"]) > 1 << 20


# The program compares bits, and the markers are far larger than the values between them.
@pytest.mark.parametrize(
    ("setting", "gamma", "scheme"), [("scaled", 32, "scaled"), ("auto", 0, "exact")]
)
def test_other_float_sums_show_no_data(runs, setting, gamma, scheme):
    wire = b"".join(runs.capture(setting, shim=True, float_sums=setting, gamma=gamma))
    assert len(wire) > 0.9 * sum(map(len, runs.plain[0])), "the data went another way"
    assert not re.search(rb"Mark\d{3}A", wire)
    assert scheme in calls_by_scheme(runs.folder / f"{setting}.json")


def test_no_part_of_a_key_is_sent(runs):
    text = runs.key.read_text().strip()
    job_keys = runs.drawn.read_text().split()
    assert len(set(job_keys)) >= len(runs.protected)
    forms = [(text.encode(), 16), *((bytes.fromhex(key), 8) for key in (text, *job_keys))]
    for streams in runs.protected:
        wire = b"".join(streams)
        for form, width in forms:
            for start in range(len(form) - width + 1):
                assert form[start : start + width] not in wire


def test_two_runs_with_one_key_file_send_different_bytes(runs):
    assert repeated_share(*runs.plain) > 0.9
    assert repeated_share(*runs.protected) < 0.05  # the library's own headers
