"""One command at a time writes to an `--out`, and it says which earlier results it finds there."""

import errno
import fcntl
import json

import numpy as np
import pytest

import hearsim
from hearsim import precision, security
from hearsim._base.output_folder import OutputFolder
from hearsim.report.folder import ResultFolder
from test_interruption import second_run_under_way

BUSY = "another command is writing to"


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr(ResultFolder, "save_plots", lambda self, result: {})


def star(hosts=4, **tables):
    return hearsim.load_scenario({"network": {"topology": "star", "hosts": hosts}, **tables})


def data_beside(out):
    np.save(out.parent / "data.npy", np.ones((4, 8), np.float32))
    return out.parent / "data.npy"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


WRITERS = {
    "simulate": lambda out: hearsim.simulate(star(), out, fresh=True),
    "export-sst": lambda out: hearsim.export_sst(star(), out),
    "bench": lambda out: hearsim.bench(out=out),
    "precision": lambda out: precision.compare(out=out),
    "recommend": lambda out: precision.recommend(1e-3, out=out),
    "figure3": lambda out: precision.figure3(out=out),
    "round-trip": lambda out: precision.round_trip(out=out),
    "map": lambda out: security.map_adversary(out=out),
    "distinguish": lambda out: security.distinguish(out=out),
    "product": lambda out: security.product_growth(out=out),
    "noise": lambda out: security.compare_noise(out=out),
    "audit": lambda out: security.audit(data_beside(out), out=out),
}


@pytest.mark.parametrize("command", WRITERS)
def test_a_second_writer_stops_and_changes_nothing(command, tmp_path):
    out = tmp_path / "out"
    hearsim.simulate(star(), out)
    with OutputFolder(out).lock():
        before = contents(out)
        with pytest.raises(hearsim.InputError, match=BUSY):
            WRITERS[command](out)
        assert contents(out) == before


def test_calibrations_exclude_each_other_only_on_one_file(tmp_path):
    times = tmp_path / "times.csv"
    times.write_text("nodes,bytes,time_us\n2,8,3\n2,1024,4\n2,65536,20\n2,1048576,200\n")
    with OutputFolder(tmp_path).lock("a.toml"):
        with pytest.raises(hearsim.InputError, match=rf"{BUSY} .*a\.toml"):
            hearsim.calibrate(times, ranks_per_node=1, out=tmp_path / "a.toml")
        with OutputFolder(tmp_path).lock("b.toml"):
            pass


def test_a_command_holds_the_lock_until_it_is_killed(hear):
    out = hear.folder / "out"
    with second_run_under_way(hear) as (process, _):
        with pytest.raises(hearsim.InputError, match=BUSY):
            hearsim.simulate(star(), out)
        process.kill()
        process.wait()
    assert hearsim.simulate(star(), out)["complete"]
    assert not list(out.glob(".*lock"))


def test_only_a_result_that_would_be_lost_gets_a_warning(tmp_path, caplog):
    for sizes in (["4 B"], ["4 B"], ["4 B", "8 B"]):
        hearsim.simulate(
            star(sweep={"allreduce.size": sizes}, allreduce={"payload": "none"}), tmp_path
        )
    assert not caplog.messages
    hearsim.simulate(star(5), tmp_path)
    (message,) = caplog.messages
    assert "replacing the earlier results" in message
    (run,) = json.loads((tmp_path / "result.json").read_text())["runs"]
    assert run["scenario"]["network"]["hosts"] == 5


def test_files_of_other_commands_and_exports_stay_and_are_named(tmp_path, caplog):
    hearsim.simulate(star(), tmp_path)
    first, second = hearsim.export_sst(star(sweep={"seed": [1, 2]}), tmp_path)
    caplog.clear()
    hearsim.export_sst(star(sweep={"seed": [1]}), tmp_path)
    replaced, kept = caplog.messages
    assert f"replacing the earlier results in {tmp_path} ({first.name})" in replaced
    assert f"not from this run ({second.name}, result.json)" in kept
    assert second.exists()


def test_a_study_removes_its_earlier_tables_by_tensor(tmp_path, caplog):
    for name in ("precision.json", "precision-tensors.csv"):
        (tmp_path / name).write_text("earlier")
    precision.compare(scheme="plain", distribution="normal", trials=10, out=tmp_path)
    assert "replacing the earlier results" in caplog.text
    assert not (tmp_path / "precision-tensors.csv").exists()


def test_a_vector_replaced_before_the_run_starts_is_not_kept(tmp_path):
    hearsim.simulate(star(), tmp_path)
    own = np.load(tmp_path / "output.npy")
    waiting = hearsim.Simulation(star(), tmp_path)
    hearsim.simulate(star(5), tmp_path)
    waiting.run()
    np.testing.assert_array_equal(np.load(tmp_path / "output.npy"), own)


def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, caplog):
    def unsupported(descriptor, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", unsupported)
    (script,) = hearsim.export_sst(star(), tmp_path)
    assert script.exists()
    assert "cannot lock" in caplog.text
