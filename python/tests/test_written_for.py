"""A list of steps on another number of ranks than it was written for."""

import pytest

import hearsim

RELEASED = "# Recorded by HEAR_RECORD: rank 0's calls, sizes and compute gaps, and no data.\n"
RING = """
[network]
hosts = 4

[allreduce]
payload = "none"

[workload]
group = [{ name = "fixed", size = 4 }, { name = "growing", stride = 1 }]

[[workload.step]]
repeat = 2
step = [{ name = "left", kind = "send", size = "4096 B", offset = 3, wrap = true }]
"""


def runs_of(folder, text, *overrides):
    (folder / "job.toml").write_text(text)
    return hearsim.simulate(hearsim.load_scenario(folder / "job.toml", overrides))["runs"]


def warnings(run):
    return [note for note in run["notes"] if note.startswith("Warning")]


def test_a_released_recording_takes_the_same_time_at_its_own_size(tmp_path):
    (listed,), (recorded,) = runs_of(tmp_path, RING), runs_of(tmp_path, RELEASED + RING)
    assert recorded["time_s"] == listed["time_s"]
    assert warnings(recorded) == []
    (added,) = set(recorded["notes"]) - set(listed["notes"])
    assert "only on as many ranks as the recorded job had" in added
    (packed,) = runs_of(tmp_path, RELEASED + RING, "network.hosts=2", "host.ranks=2")
    assert warnings(packed) == []


@pytest.mark.parametrize("override", ["network.hosts=8", "host.ranks=2"])
def test_a_released_recording_on_more_ranks_says_to_record_again(override, tmp_path):
    (run,) = runs_of(tmp_path, "# My own comment\n" + RELEASED + RING, override)
    recording, offset = warnings(run)
    assert "in a job of 4 ranks, and this run has 8" in recording
    assert "Record the job again" in recording
    assert "write offset = -1" in offset


@pytest.mark.parametrize("stated", ["hosts = 4", ""])
def test_a_sweep_warns_of_a_long_offset_only_where_the_size_differs(stated, tmp_path):
    text = RING.replace("hosts = 4", stated) + '[sweep]\n"network.hosts" = [4, 8]'
    assert [len(warnings(run)) for run in runs_of(tmp_path, text)] == [0, 1]


@pytest.mark.parametrize(
    ("setting", "count"),
    [
        ("group=growing", 1),
        ("group=fixed", 0),
        ("offset=2", 0),
        ("offset=-3", 1),
        ("wrap=false", 0),
    ],
)
def test_only_an_offset_that_changes_its_meaning_gets_a_warning(setting, count, tmp_path):
    (run,) = runs_of(tmp_path, RING, "network.hosts=8", f"workload.step.left.{setting}")
    assert len(warnings(run)) == count
