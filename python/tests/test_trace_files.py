"""Finding, unpacking and refusing the files of a trace, and a trace through the command."""

import gzip
import io
import json
import random
import tarfile

import pytest

from hearsim import InputError, load_scenario
from hearsim.engines import ENGINES
from hearsim.sim.preparation import prepare
from hearsim.traces import files
from test_chakra import allreduce, recorded_step
from test_pytorch_profiles import annotated, overlapped
from trace_files import chakra, replayed, training_step


def archive(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return packed.getvalue()


PROFILE, CHAKRA = training_step().data(), chakra(*recorded_step())
ARCHIVE = archive({f"run/job.{rank}.et": chakra(allreduce(0)) for rank in range(2)})


def prepared(folder, data, name="trace"):
    path = folder / name
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    return prepare(load_scenario({"workload": {"trace": path}}).runs[0])


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(PROFILE),
        b"\xef\xbb\xbf" + PROFILE.replace(b"\n", b"\r\n"),
        gzip.compress(archive({"logs/a.json.gz": gzip.compress(PROFILE), "logs/._a": b"{"})),
    ],
    ids=["gzip", "windows", "tar"],
)
def test_a_file_is_known_by_its_content(tmp_path, saved):
    assert prepared(tmp_path, saved, "saved.et").spec == prepared(tmp_path, PROFILE).spec


def test_a_folder_a_pattern_and_an_archive_are_alike(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    for rank in range(2):
        (folder / f"job.{rank}.et").write_bytes(chakra(allreduce(0)))
    (folder / "README").write_text("Two ranks.")
    whole, matched = replayed(folder), replayed(folder / "job.*.et")
    (tmp_path / "run.tar").write_bytes(ARCHIVE)
    assert whole["time_s"] == matched["time_s"] == replayed(tmp_path / "run.tar")["time_s"]
    assert set(whole["notes"]) - set(matched["notes"]) == {"Passed over, as no trace: README."}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.json": PROFILE, "b.json": PROFILE}, "a.json and b.json are both of rank 0"),
        ({"a.json": PROFILE, "b.1.et": CHAKRA}, r"holds PyTorch profiles \(a.json\) and Chakra"),
        ({"a.et": CHAKRA, "b.et": CHAKRA}, "a.et: it does not say its rank"),
        ({"a.json": PROFILE, "b.json": PROFILE[:900]}, "b.json: this profile is cut off"),
        ({"a.9.et": CHAKRA, "a.10.et": b""}, "a.10.et: it is named like the other traces"),
        ({"a.txt": b"1", "b.txt": b"2"}, "it holds no trace"),
    ],
)
def test_files_that_make_no_job_are_named(tmp_path, members, message):
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, archive(members))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"\n\nrank,time\n0,1\n", "this is no trace"),
        (bytes(5000), "this is no trace"),
        (b'{"schema": "1.0.2", "nodes": []}', "this is no trace"),
        (b'{"traceEvents": []}', "this is no PyTorch profile"),
        (b'{"traceEvents": ' + b"[" * 100_000, "cut off or damaged"),
        (PROFILE[:-40], "this profile is cut off or damaged at line"),
        (CHAKRA[:-3], "this Chakra trace is cut off"),
        (gzip.compress(CHAKRA)[:-9], "this gzip file is cut off"),
        (ARCHIVE[:1024], "this tar archive is cut off"),
        (ARCHIVE[:1540], "this tar archive is cut off"),
        (gzip.compress(bytes(17 << 20)), "expands over 200 times"),
    ],
    ids=range(12),
)
def test_a_cut_off_or_foreign_file_gets_one_message(tmp_path, data, message):
    with pytest.raises(InputError, match=f"^workload.trace: .*{message}"):
        prepared(tmp_path, data)


def test_no_more_than_the_limit_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", len(PROFILE) - 1)
    with pytest.raises(InputError, match="record a shorter run"):
        prepared(tmp_path, gzip.compress(PROFILE))


def with_other_bytes(data, draw):
    changed = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        place = draw.randrange(len(changed))
        changed[place : place + draw.choice([1, 1, 1, 0, 9])] = [draw.randrange(256)]
    return bytes(changed)


def with_other_values(data, draw):
    values = [None, -1, 0, 3, 1.5, 2**70, 1e300, "", "send", "[0, 9, ...]", [], [[[1]]], {}, True]
    tables = json.loads(data)
    for _ in range(draw.randint(1, 4)):
        event = draw.choice(tables["traceEvents"])
        table = draw.choice([event, event["args"], event["args"], tables["distributedInfo"]])
        if keys := [key for key in table if key != "args"]:
            table[draw.choice(keys)] = draw.choice(values)
    return json.dumps(tables).encode()


@pytest.mark.parametrize(
    ("data", "change"),
    [
        (CHAKRA, with_other_bytes),
        (ARCHIVE[:2560], with_other_bytes),
        (PROFILE, with_other_bytes),
        (PROFILE, with_other_values),
        (overlapped(states_waits=True).data(), with_other_values),
        (annotated("gloo").data(), with_other_values),
        (annotated("nccl").data(), with_other_values),
    ],
    ids=range(7),
)
def test_fuzzed_files_are_planned_or_refused_in_one_line(tmp_path, data, change):
    draw, refusals = random.Random(1), []
    for number in range(60):
        try:
            prepared(tmp_path, change(data, draw), f"{number}")
        except InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 60
    assert all(message.isprintable() and len(message) < 600 for message in refusals)


def test_the_command_takes_paths_from_the_scenario_and_resumes(hear):
    hear.write(PROFILE, "jobs/step.json")
    hear.write(CHAKRA, "jobs/step.et")
    hear.write('[sweep]\n"workload.trace" = ["step.json", "step.et"]\n', "jobs/two.toml")
    first = hear.runs(scenario="jobs/two.toml", out="out")
    assert [(run["name"], run["model"]["ranks"]) for run in first] == [
        ("trace=step.json", 2),
        ("trace=step.et", 8),
    ]
    timeline = json.loads((hear.folder / "out/trace.json").read_text())["traceEvents"]
    assert {"CPU", "GPU stream 7", "allreduce"} <= {event["name"] for event in timeline}
    assert "GPU stream 7" in (hear.folder / "out/report.html").read_text()

    hear.write(PROFILE.replace(b"1048576", b"4194304"), "jobs/step.json")
    second = hear.runs(scenario="jobs/two.toml", out="out")
    assert second[0]["time_s"] > first[0]["time_s"]
    assert second[1]["wall_s"] == first[1]["wall_s"]
    assert "it replaces steps" in hear.refusal(
        "workload.trace=jobs/step.et", 'workload.step=[{kind="wait"}]'
    )


def test_a_streams_name_stays_text(hear):
    hear.write(PROFILE.replace(b'"tid": 7', rb'"tid": "<i>$\\x$\u001b\ud800"'), "step.json")
    hear.write('workload.trace = "step.json"')
    done = hear.simulate(flags=["--out", "out"])
    assert (done.returncode, "\x1b" in done.stdout) == (0, False), done.stderr
    assert "GPU stream &lt;i&gt;$" in (hear.folder / "out/report.html").read_text()


@pytest.mark.skipif(not ENGINES["sst"].version(), reason="SST is missing")
def test_sst_gives_the_same_result(tmp_path):
    (tmp_path / "step.et").write_bytes(CHAKRA)
    simgrid, sst = (replayed(tmp_path / "step.et", engine=name) for name in ("simgrid", "sst"))
    assert all(sst[key] == simgrid[key] for key in ("time_s", "steps", "check"))
