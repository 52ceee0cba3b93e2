"""Python programs of the first release, and the plans and ciphertexts that they stored."""

from functools import partial

import pytest

import hearsim
from first_release import FOLDER, stored, surface
from hearsim import Ciphertext, Plan, precision

RELEASED, TODAY = stored("surface.json"), surface.python_names()
PRINTED = stored("programs/printed.json")


def test_every_call_that_worked_still_binds_the_same_arguments():
    for name, released in RELEASED["functions"].items():
        today = TODAY["functions"][name]
        positional = released["positional"].split()
        assert today["positional"].split()[: len(positional)] == positional, name
        for parameter, default in released["defaults"].items():
            assert parameter in today["defaults"], name
            # This default is now worked out from `statistic`; the commands' tests check it.
            if default != "required" and parameter != "relative_to":
                assert today["defaults"][parameter] == default, (name, parameter)
        for parameter, default in today["defaults"].items():
            assert default != "required" or released["defaults"].get(parameter) == default, name


def test_classes_keep_their_members_and_bases_and_constants_their_values():
    for name, members in RELEASED["members"].items():
        assert set(members) <= set(TODAY["members"][name]), name
    assert {name: TODAY["constants"][name] for name in RELEASED["constants"]} == RELEASED[
        "constants"
    ]


def run_program(name, monkeypatch):
    monkeypatch.setattr("sys.argv", [name])
    variables = {"__name__": "__main__"}
    exec((FOLDER / f"programs/{name}.txt").read_text("utf-8"), variables)
    return variables


@pytest.mark.parametrize("name", sorted(PRINTED.keys() - {"results"}))
def test_an_example_prints_what_it_did(name, capsys, monkeypatch):
    run_program(name, monkeypatch)
    assert capsys.readouterr().out.splitlines() == PRINTED[name]


def test_the_simulation_example_prints_its_runs(capsys, monkeypatch):
    def runs(lines):
        return [
            (name, float(time_s), wrong)
            for name, time_s, wrong in (s.rsplit(" ", 2) for s in lines)
        ]

    run_program("results", monkeypatch)
    # The default rates of encryption follow the kernels, which have become faster.
    expected = [(n, pytest.approx(t, rel=0.02), wrong) for n, t, wrong in runs(PRINTED["results"])]
    assert runs(capsys.readouterr().out.splitlines())[:3] == expected


def test_the_precision_example_runs_on_fewer_trials(monkeypatch):
    for name in ("compare", "recommend", "round_trip"):
        monkeypatch.setattr(precision, name, partial(getattr(precision, name), trials=4))
    monkeypatch.setattr(precision, "figure3", partial(precision.figure3, trials=4, terms=16))
    found = run_program("precision", monkeypatch)
    assert {row["gamma"] for row in found["rows"] if row["scheme"] == "hfp"} == {0, 2}
    assert found["choice"]["error_of_magnitudes"]["worst"] <= 1e-7
    assert len(found["claims"]) == 18 + 3


@pytest.mark.parametrize(
    "case", stored("ciphertexts.json"), ids=lambda case: f"{case['dtype']} {case['options']}"
)
def test_stored_ciphertexts_open_and_combine_to_the_same_bytes(case):
    plan = Plan(case["dtype"], 4, 2, **case["options"])
    assert plan.scheme == case["scheme"]
    assert [list(each) for each in plan.rounds] == [each["round"] for each in case["rounds"]]
    for index, released in enumerate(case["rounds"]):
        assert [list(plane) for plane in plan.planes(index)] == released["planes"]
        sent = [Ciphertext.from_bytes(plan, bytes.fromhex(each)) for each in released["sent"]]
        assert hearsim.combine(sent).to_bytes().hex() == released["combined"]
