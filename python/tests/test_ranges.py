"""Each key has one range. The scenario states it in the user's units, and the core agrees."""

import json
import re
from typing import get_args

import pytest

from hearsim import InputError, _native, load_scenario
from hearsim._base import units
from hearsim.scenario.fields import Between
from hearsim.scenario.keys import known_keys
from hearsim.sim.program import Program
from hearsim.sim.spec import make_spec

# With these, the core reads every key of the machine.
MACHINE = {"network.hosts": 4, "host.scale_up.bandwidth": "1 GB/s"}
CORE_RANGE = re.compile(r"is not between|s at most|it must be between|must be above")


def scenario_of(settings):
    return load_scenario(MACHINE | settings).runs[0].scenario


def ranges_of(field):
    optional = [m for arm in get_args(field.annotation) for m in getattr(arm, "__metadata__", ())]
    return [mark for mark in (*field.metadata, *optional) if isinstance(mark, Between)]


SPEC = make_spec(scenario_of({}), Program())
RANGES = {
    key: ranges_of(field)
    for key, field in known_keys().items()
    if ranges_of(field) and key != "network.rails" and not key.startswith("workload.transformer")
}


def written(limits, value):
    return limits.write(value) if limits.write in (units.write_size, units.write_time) else value


def refusal(key, value):
    with pytest.raises(InputError) as raised:
        scenario_of({key: value})
    return str(raised.value).removeprefix(f"scenario: {key}: ")


def refusal_by_core(changes):
    try:
        _native.describe(json.dumps(SPEC | changes))
    except _native.InputError as error:
        return str(error)
    return ""


def test_every_value_outside_a_range_gets_the_same_limits():
    for key, (limits,) in RANGES.items():
        stated = f"must be between {limits.write(limits.low)} and {limits.write(limits.high)}, not "
        for value in (limits.low - 1, limits.high + 1, 2 * limits.high):
            if value in (limits.left_to_scheme or ()):
                continue
            message = refusal(key, written(limits, value))
            assert message.startswith(stated) or "is negative" in message, key


def test_the_core_takes_both_ends_of_every_range():
    # A spec with an unknown algorithm is refused only after its numbers have been read.
    stop = {"run.host_algorithms": ["none"]}
    assert refusal_by_core(stop).startswith("run.host_algorithms")
    for key in RANGES.keys() & SPEC.keys():
        (limits,) = RANGES[key]
        for value in (limits.low, limits.high):
            assert refusal_by_core(stop | {key: value}).startswith("run.host_algorithms"), key


def test_no_key_of_0_is_left_for_the_core_to_refuse_for_its_range():
    for key in known_keys().keys() & SPEC.keys():
        if CORE_RANGE.search(refusal_by_core({"run.host_algorithms": ["none"], key: 0})):
            for zero in (0, "0 B"):
                assert refusal(key, zero)


@pytest.mark.parametrize(
    ("key", "scheme"),
    [
        ("allreduce.gamma", "hfp"),
        ("allreduce.delta", "hfp"),
        ("allreduce.scale_bits", "fixed"),
        ("allreduce.scale_block", "scaled"),
        ("allreduce.exponent_block", "aligned"),
    ],
)
def test_a_scheme_has_the_same_upper_limit(key, scheme):
    (limits,) = RANGES[key]
    at, above = ({"allreduce.scheme": scheme, key: limits.high + more} for more in (0, 1))
    assert str(limits.high) not in refusal_by_core(at)
    assert str(limits.high) in refusal_by_core(above)


@pytest.mark.parametrize("key", ["gamma", "delta", "scale_bits", "exponent_block"])
def test_a_scheme_that_ignores_a_key_takes_any_value_as_in_the_first_release(key):
    scenario = scenario_of({"allreduce.scheme": "plain", f"allreduce.{key}": 5000})
    assert refusal_by_core(make_spec(scenario, Program())) == ""


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("background.load", 1.5, "must be between 0 and 0.95, not 1.5"),
        ("background.load", 0.97, "must be between 0 and 0.95, not 0.97"),
        ("background.load", "97%", "must be between 0% and 95%, not 97%"),
        ("fault.loss", "nan", "must be between 0 and 0.25, not nan"),
        ("network.packet", "2 GiB", "must be between 1 B and 1 GiB, not 2 GiB"),
        ("network.latency", "2000 s", "must be between 0 ns and 1125 s, not 2000 s"),
    ],
)
def test_limits_are_in_the_units_of_the_value(key, value, message):
    assert refusal(key, value) == message
