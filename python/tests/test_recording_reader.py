"""Reading the files of HEAR_RECORD, without MPI."""

import codecs
import gzip
import random
import time
import tracemalloc

import pytest

import hearsim
from hearsim.errors import InputError
from hearsim.traces import recording
from hearsim.traces.replay import open_trace, replay_on
from recordings import compute_s, program_of, rank_file, traces_in, write_recording


def every_line(other):
    return f"""
        compute 500; clock 1000; communicator pair 0 1,0; send 0 {other} 7 64; receive 0;
        polls 3 30 60 awaited; matched 2 {other} 7 64; wait 1 2; ssend 0 {other} 8 0; wait 3;
        probe 0 {other} 8 0; receive 0; matched 4 {other} 8 0; wait 4; receive 1; cancelled 5;
        wait 5; allreduce 1 4 float32 sum; reduce 0 2 int64 max 1; scan 0 8 uint8 other;
        exscan 0 1 int8 sum; reduce-scatter 0 8 int32 sum 4; broadcast 0 100 1; all-gather 0 8;
        all-to-all 0 8; barrier 0; constructor 0; wait 6 7 8 9 10 11 12 13 14 15;
        blocks 0 neighbours to {other} 1 5 from {other} 1 5; wait 16; bsend 0 {other} 9 1;
        receive 0; matched 18 {other} 9 1; wait 17 18; omitted unprotected 2
    """


def read(lines):
    (trace,) = recording.read(rank_file(lines))
    return trace


def simulated(folder, hosts=2):
    tables = {
        "network": {"hosts": hosts},
        "allreduce": {"scheme": "plain", "algorithm": "hosts", "payload": "none"},
        "workload": {"trace": folder},
    }
    (run,) = hearsim.simulate(hearsim.load_scenario(tables))["runs"]
    return run


def test_every_kind_of_line_runs(tmp_path):
    run = simulated(write_recording(tmp_path / "job", every_line(1), every_line(0)))
    assert {"probe", "exscan", "neighbours", "reduce"} < {step["name"] for step in run["steps"]}
    assert any("data that they move is left out" in note for note in run["notes"])


@pytest.mark.parametrize(
    ("polls", "counted_ns"),
    [
        ("1000 30000 500000 awaited", 0),
        ("1000 30000 500000 passing", 530_000),
        ("10 900000 1000 awaited", 901_000),
    ],
)
def test_only_a_busy_wait_takes_no_time(polls, counted_ns):
    assert compute_s(read(f"polls {polls}")) == pytest.approx(counted_ns * 1e-9)


def test_a_rank_waits_where_it_probed(tmp_path):
    late = "compute 1000000; send 0 1 0 8; wait 1; send 0 1 0 8; wait 2"
    probing = """probe 0 0 0 8; probe 0 0 0 8; compute 1000000; receive 0; matched 1 0 0 8; wait 1;
        receive 0; matched 2 0 0 8; wait 2"""
    folder = write_recording(tmp_path / "job", late, probing)
    assert program_of(traces_in(folder)[1]) == ["probe from 0 tag 0", "receive from 0 tag 0"]
    assert simulated(folder)["time_s"] == pytest.approx(0.002, rel=0.01)


def test_a_message_that_nobody_received_is_left_out_with_a_note(tmp_path):
    folder = write_recording(
        tmp_path / "job", "send 0 1 0 8; send 0 1 0 1000000; wait 1 2", "receive 0; matched 1 0 0 8"
    )
    run = simulated(folder)
    assert run["wire_bytes"] < 1000
    assert any("no rank had received" in note for note in run["notes"])


def test_all_ranks_end_where_the_first_was_cut_short(tmp_path):
    full = "compute 1000000; barrier 0; wait 1; send 0 1 5 8; clock 2000000; omitted later 9"
    other = """barrier 0; wait 1; clock 1500000; compute 500000; barrier 0; wait 2;
        clock 9000000; compute 7000000; receive 0; matched 3 0 5 8; wait 3; clock 9100000"""
    run = simulated(write_recording(tmp_path / "job", full, other))
    assert run["time_s"] == pytest.approx(0.0015, rel=0.01)
    assert any("only its first 2" in note for note in run["notes"])


def test_threads_that_left_a_reduce_early_do_not_deadlock(tmp_path):
    reduces = (
        "communicator other 0 0-1; reduce {0} 1 int32 sum {1}; wait 1; reduce {1} 1 int32 sum {0}"
    )
    programs = [f"{reduces.format(*order)}; wait 2; omitted concurrent 1" for order in ("01", "10")]
    assert simulated(write_recording(tmp_path / "job", *programs))["time_s"] > 0


def test_a_broadcast_takes_longer_on_more_ranks(tmp_path):
    folder = write_recording(tmp_path / "job", *["broadcast 0 4096 0; wait 1"] * 4)
    assert simulated(folder, hosts=1024)["time_s"] > 3 * simulated(folder, hosts=4)["time_s"]


def test_files_of_two_recordings_are_refused(tmp_path):
    folder = write_recording(tmp_path / "job", "", "")
    (folder / "rank-1.txt").write_bytes(rank_file("", rank=1, job="b2"))
    with pytest.raises(InputError, match=r"two recordings, a1 \(rank-0.txt\) and b2"):
        open_trace(folder)


@pytest.mark.parametrize(
    "saved",
    [lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n") + b"\r\n", gzip.compress],
    ids=["windows", "gzip"],
)
def test_files_as_users_save_them(saved, tmp_path):
    (tmp_path / "rank-0.txt").write_bytes(saved(rank_file(every_line(1))))
    assert program_of(traces_in(tmp_path)[0]) == program_of(read(every_line(1)))


def test_a_file_that_ends_anywhere_else_is_cut_off():
    data = rank_file(every_line(1))
    for length in range(len(b"hear-recording "), len(data)):
        with pytest.raises(InputError, match="cut off"):
            recording.read(data[:length])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            b"recording 1",
            b"recording 2",
            "has format 2, and this version of hearsim reads format 1",
        ),
        (b"compute 500\n", b"", "lines before its last, and was written with"),
        (
            b"compute 500",
            b"compute -5\x1b",
            r'line 3 of this recording is damaged: "compute -5\\x1b',
        ),
        (b"send 0 1 7", b"send 0 2 7", "line 6 of this recording is damaged"),
        (b"wait 1 2", b"wait 1 3", "line 10 of this recording is damaged"),
        (b"pair 0 1,0", b"pair 0 0,1-999999999", "line 5: its communicators list over 4,194,304"),
    ],
)
def test_a_damaged_file_gets_one_clear_message(old, new, message):
    with pytest.raises(InputError, match=message):
        recording.read(rank_file(every_line(1)).replace(old, new))


def test_fuzzed_files_are_read_or_refused(tmp_path):
    draw = random.Random(1)
    folder = write_recording(tmp_path / "job", every_line(1), every_line(0))
    lines = rank_file(every_line(1)).splitlines()
    words = [
        *b" ".join(lines).split(),
        b"",
        b"-1",
        b"9" * 18,
        b"9" * 5000,
        b"\xff",
        b"0-0/0",
        b"5-2",
    ]
    outcomes = set()
    for number in range(1500):
        changed = [line.split() for line in lines]
        for _ in range(draw.randint(1, 2)):
            line = draw.choice(changed)
            place = draw.randrange(len(line) + 1)
            line[place : place + draw.randint(0, 1)] = [draw.choice(words)]
        data = b"".join(b" ".join(line) + b"\n" for line in changed)
        try:
            if recording.recognises(data):
                recording.read(data)
            file = (folder / "rank-0.txt").with_stem(f"fuzzed-{number}")
            next(each for each in folder.iterdir() if each.stem != "rank-1").rename(file)
            file.write_bytes(data)
            replay_on(open_trace(folder), 2)
            outcomes.add("read")
        except InputError as error:
            outcomes.add("refused" if str(error).isprintable() else str(error))
    assert outcomes == {"read", "refused"}


def test_time_and_memory_are_linear_in_the_file():
    def cost(receives):
        posted = "receive 0;" * receives
        ended = "".join(f"matched {n} 1 {n} 8; wait {n};" for n in range(receives, 0, -1))
        data = rank_file(posted + ended)
        tracemalloc.start()
        began = time.process_time()
        recording.read(data)
        spent, (_, peak_bytes) = time.process_time() - began, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak_bytes < 20 * len(data)
        return spent

    assert cost(8000) < 24 * cost(1000)
