"""Reading the output of osu_allreduce and nccl-tests, and tables of times."""

import random

import pytest

from hearsim import InputError
from hearsim.calibration.measurements import Call, Job, medians
from hearsim.calibration.readers import read_measurements

TABLE = """\
nodes,ranks_per_node,algorithm,bytes,time_us
4,2,ring,1024,12.5
8,2,recursive-doubling,4096,20.25
"""
IN_TABLE = {Call(4, 2, "ring", 1024): 12.5e-6, Call(8, 2, "recursive-doubling", 4096): 20.25e-6}

OSU = """\

# OSU MPI Allreduce Latency Test v7.3
# Datatype: MPI_INT.
# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations
4                       2.50              2.10              2.90        1000
1048576               410.75            400.00            420.00         100
"""

NCCL = """\
# nThread 1 nGpus 1 minBytes 1 maxBytes 1048576 step: 2(factor) warmup iters: 5 iters: 20
#
# Using devices
#  Rank  0 Group  0 Pid    11 on       a device  0 [0x18] NVIDIA H100
#  Rank  1 Group  0 Pid    12 on       a device  1 [0x2a] NVIDIA H100
#  Rank  2 Group  0 Pid    13 on       b device  0 [0x18] NVIDIA H100
#  Rank  3 Group  0 Pid    14 on       b device  1 [0x2a] NVIDIA H100
a:11:11 [0] NCCL INFO NCCL_ALGO set by environment to Tree
#                                              out-of-place                  in-place
#    size   count   type  redop  root    time  algbw  busbw #wrong    time  algbw  busbw #wrong
#     (B) (elements)                     (us) (GB/s) (GB/s)           (us) (GB/s) (GB/s)
        0       0  float    sum    -1    0.00   0.00   0.00      0    0.10   0.00   0.00      0
     1024     256  float    sum    -1   20.48   0.05   0.07      0   21.00   0.05   0.07      0
a:11:19 [0] NCCL INFO Connected all trees
  1048576  262144  float    sum    -1   104.9  10.00  15.00    N/A   110.0   9.53  14.30    N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 5.02
"""


@pytest.fixture
def read(tmp_path):
    def times(content, stated=None, base=None):
        path = tmp_path / "times.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return medians(read_measurements(path, stated or Job(), base or Job()).times_s)

    return times


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
        "Allreduce on our cluster,,,,\n\n" + TABLE.upper() + ",,,,\n# the end\n",
        TABLE.replace(",", ", ").replace("ranks_per_node", "Ranks per node"),
        TABLE.replace("\n", ',"a, b"\n').replace("-", "_").replace("1024", "1.024E+03"),
        TABLE + TABLE,
        "Bytes,avg_us,ranks,nodes,algorithm\n1024,12.5,8,4,ring\n4096,20.25,16,8,RecursiveDoubling",
    ],
)
def test_a_table_is_read_however_it_was_saved(read, content):
    assert read(content) == pytest.approx(IN_TABLE)


def test_repeats_take_their_median_and_encrypted_rows_are_skipped(read):
    rows = [("native", 3), ("native", 90), ("native", 4), ("libhear", 1), ("libhear", 1)]
    content = "library,nodes,ranks,bytes,avg_us\n" + "".join(f"{a},2,4,8,{b}\n" for a, b in rows)
    assert read(content) == pytest.approx({Call(2, 2, "hosts", 8): 4e-6})


@pytest.mark.parametrize(
    ("above", "stated", "base"),
    [
        ("", Job(4, 2), Job(64, 1)),
        ("", Job(), Job(4, 2)),
        ("# nodes: 4\n# ranks per node: 2", Job(), Job(64, 1)),
        ("$ srun -N 4 -n 8 ./osu_allreduce -f", Job(), Job()),
        ("+ mpirun -np 8 -N 2 osu_allreduce", Job(), Job()),
    ],
)
def test_osu_output_takes_its_job_from_flags_its_own_lines_or_the_base(read, above, stated, base):
    assert read(above + OSU, stated, base) == pytest.approx(
        {Call(4, 2, "hosts", 4): 2.5e-6, Call(4, 2, "hosts", 2**20): 410.75e-6}
    )


def test_one_file_may_hold_several_runs_of_osu(read):
    calls = read(f"# nodes: 2{OSU}# nodes: 8\n# algorithm: ring{OSU}")
    assert [(call.nodes, call.algorithm) for call in calls] == 2 * [(2, "hosts")] + 2 * [
        (8, "ring")
    ]


def test_nccl_output_names_its_gpus_and_its_algorithm(read):
    expected = {Call(2, 2, "tree", 1024): 20.48e-6, Call(2, 2, "tree", 2**20): 104.9e-6}
    assert read(NCCL) == pytest.approx(expected)
    older = NCCL.replace("  root", "").replace("    -1", "").replace("#wrong", "error")
    assert read(older.replace("Group  0 ", "")) == pytest.approx(expected)
    assert {call.algorithm for call in read(NCCL, Job(algorithm="inc"))} == {"inc"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "this is not the output"),
        ('{"traceEvents": []}', "this is not the output"),
        (b"\x1f\x8b\x08\x00\x00", "not a text file"),
        (TABLE.splitlines()[0], "holds no allreduce time"),
        (TABLE[:-12], "line 3: the row is cut off"),
        (TABLE.replace("time_us", "time_ms"), "line 1: there is no column time_us"),
        (TABLE.replace("12.5", "12,5"), "line 2: the row has more cells"),
        (TABLE.replace("12.5", "nan"), 'line 2: the time is "nan"'),
        (TABLE.replace("8,2", "#REF!,2"), 'line 3: nodes is "#REF!"'),
        (TABLE.replace("12.5", "-1"), "line 2: a time of -1 µs"),
        (TABLE.replace("ring", "rign"), 'line 2: .* no algorithm "rign"; is it "ring"'),
        (TABLE.replace("8,2", "80000,2"), "line 3: 160,000 ranks exceed the limit"),
        (OSU, "line 5: osu_allreduce does not print how many ranks ran"),
        ("# nodes: 2" + OSU[: OSU.index("410.75") + 3], "line 6: the row is cut off"),
        (OSU.replace("Allreduce", "Broadcast"), "line 2: .*Broadcast.*run osu_allreduce"),
        ("# MPI Allreduce Latency Test, measured on 2 ranks, under the shim", "include encryption"),
        (NCCL[: NCCL.index("104.9") + 2], "line 15: the row is cut off"),
        (NCCL[: NCCL.index("Rank  2")], "holds no allreduce time"),
        (NCCL.replace("15.00", " 7.50"), "line 15: this is no allreduce on 4 GPUs"),
        (NCCL.replace(" sum", "none"), "line 13: this is no allreduce"),
        (NCCL.replace("0.07      0", "0.07     12"), "line 13: the benchmark got wrong sums"),
        (NCCL.replace("b device  0", "a device  2"), "unequal numbers of GPUs"),
        (NCCL.replace("to Tree", "to NVLSTree"), "line 8: NCCL_ALGO .*give --algorithm"),
    ],
)
def test_a_faulty_file_gets_one_message_with_its_line(read, content, words):
    with pytest.raises(InputError, match=rf"times\.txt: .*{words}"):
        read(content)


@pytest.mark.parametrize("sample", [TABLE, "# nodes: 2" + OSU, NCCL], ids=["csv", "osu", "nccl"])
def test_a_damaged_file_is_read_or_refused(read, sample):
    dice, outcomes = random.Random(1), set()
    pieces = ["", "\n", ",", ";", '"', "#", " ", "-", "0", "9" * 400, "1e999", "²", "٣", "\x0c"]
    for _ in range(1500):
        text = sample
        for _ in range(dice.randint(1, 3)):
            start = dice.randrange(len(text) + 1)
            text = text[:start] + dice.choice(pieces) + text[start + dice.choice([0, 1, 9, 999]) :]
        try:
            outcomes.add(all(call.ranks > 1 and time_s > 0 for call, time_s in read(text).items()))
        except InputError as error:
            outcomes.add("refused" if len(str(error).split("\n")) == 1 else str(error))
    assert outcomes == {True, "refused"}
