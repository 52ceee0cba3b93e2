"""How cases, sweeps and overrides become runs."""

import pytest

from hearsim import InputError, _native, load_scenario
from hearsim.scenario.host_rates import DEFAULT_RATES
from hearsim.scenario.keys import known_keys
from hearsim.sim.program import Program
from hearsim.sim.spec import make_spec

GRID = {
    "network": {"hosts": 2},
    "sweep": {"allreduce.gamma": [0, 2], "network": {"packet": ["1KiB", "2048 B"]}},
    "case": [{"name": "few"}, {"name": "many", "network.hosts": 9}],
}


def only(tables, overrides=()):
    (run,) = load_scenario(tables, overrides).runs
    return run.scenario


def test_every_case_meets_every_sweep_point():
    runs = load_scenario(GRID).runs
    values = [
        (s.network.hosts, s.allreduce.gamma, s.network.packet) for s in (r.scenario for r in runs)
    ]
    assert values == [(h, g, p) for h in (2, 9) for g in (0, 2) for p in (1024, 2048)]
    assert runs[-1].name == "many, gamma=2, packet=2 KiB"


def test_override_wins_over_a_case_and_leaves_the_sweep():
    runs = load_scenario(GRID, ["network.hosts=5", "allreduce.gamma = '1'"]).runs
    assert len(runs) == 4
    assert {(r.scenario.network.hosts, r.scenario.allreduce.gamma) for r in runs} == {(5, 1)}


def test_input_and_size_displace_each_other():
    swept_sizes = {"allreduce": {"size": "8 B"}, "sweep": {"allreduce.size": ["4 B", "8 B"]}}
    call = only(swept_sizes, ["allreduce.input=x.npy"]).allreduce
    assert call.input.name == "x.npy"
    assert "size" not in call.model_fields_set
    assert only({"allreduce": {"input": "x.npy"}}, ["allreduce.size=8B"]).allreduce.input is None


def test_one_host_rate_leaves_the_others_at_their_defaults():
    default, changed = only({}).host.rates, only({}, ["host.rates.hfp.encrypt=1B/s"]).host.rates
    slowed = {
        name: rates.model_copy(update={"encrypt": 1.0})
        for name, rates in default["hfp"].kernels.items()
    }
    assert changed == default | {"hfp": default["hfp"].model_copy(update={"encrypt": 1.0} | slowed)}


def test_every_scheme_has_finite_default_rates():
    assert set(DEFAULT_RATES) == set(_native.schemes) - {"plain", "auto"}
    for rates in only({}).host.rates.values():
        assert max(rates.encrypt, rates.decrypt) < float("inf")


def test_alu_words_reach_the_spec():
    alus = {"add": {"rate": "none"}, "xor": {"rate": "8 Gb/s", "latency": "1 ns"}}
    spec = make_spec(only({"switch": {"alu": alus}}), Program())
    rates = [spec[f"switch.alu.{name}.rate"] for name in ("add", "xor", "native")]
    assert rates == [0, 1e9, "ideal"]
    assert spec["switch.alu.xor.latency"] == 1000


@pytest.mark.parametrize("key", known_keys())
@pytest.mark.parametrize("value", [True, [1], -1])
def test_a_value_of_the_wrong_kind_names_its_key(key, value):
    is_flag = known_keys()[key].annotation in (bool, bool | None) or key == "network.rails"
    if (is_flag and value is True) or (key, value) == ("allreduce.scale_bits", -1):
        value = 0.5
    with pytest.raises(InputError, match=f"^scenario: {key}( 1)?: "):
        load_scenario({key: value})


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"hosts": 4}, "nearest known one is network.hosts"),
        ({"netwrk": {}}, "netwrk: unknown key"),
        ({"network": 4}, "network: this is a table"),
        ({"network.hosts": 1, "network": {"hosts": 2}}, "set twice"),
        ({"cases": [{}]}, "nearest known one is case$"),
        ({"case": {"name": "a"}}, "double brackets"),
        ({"case": [{"name": "a"}, {"name": "a"}]}, "two cases"),
        ({"case": [{"name": "a", "sed": 1}]}, 'case "a": sed: unknown key'),
        ({"sweep": {"seed": []}}, "sweep: seed: expected a list"),
        ({"sweep": {"seed": [1]}, "case": [{"seed": 2}]}, "both case"),
        ({"sweep": {"seed": [1] * 200, "network.hosts": [1] * 200}}, "40,000 runs"),
    ],
)
def test_malformed_structure(tables, message):
    with pytest.raises(InputError, match=message):
        load_scenario(tables)
