"""Workloads, through the command."""

import json

import pytest

from test_trouble import assert_split_adds_up

TRAINING = """
[network]
hosts = 4
radix = 4

[host]
ranks = 2

[allreduce]
scheme = "hfp"

[workload]
repeat = 2
group = [{ name = "tensor", size = 2 }, { name = "data", size = 4, stride = 2 }]

[[workload.step]]
repeat = 3
step = [
  { name = "layer", kind = "compute", time = "5 us" },
  { name = "activations", kind = "all-gather", group = "tensor", size = "2 KiB" },
  { name = "gradients", kind = "allreduce", group = "data", size = "8 KiB", overlap = true },
]

[[workload.step]]
name = "pass"
kind = "send"
group = "data"
offset = 1
size = "1 KiB"

[[workload.step]]
name = "take"
kind = "receive"
source = "pass"

[[workload.step]]
name = "tokens"
kind = "allreduce"
elements = 10
dtype = "int64"
scheme = "masked"
"""
CALL = '{ kind = "allreduce", size = "16 KiB" }'
OVERLAPPED = '{ kind = "allreduce", size = "16 KiB", overlap = true }'
COMPUTE = '{ kind = "compute", time = "1 ms" }'
GATHER = '{ kind = "all-gather", size = "1 KiB" }'
SEND = '{ name = "out", kind = "send", offset = 1, wrap = true, size = "1 KiB" }'


def test_steps_repeat_and_carry_data(hear):
    hear.write(TRAINING)
    run = hear.run()
    steps = {step["name"]: step for step in run["steps"]}
    assert [step["repeats"] for step in run["steps"]] == [6, 6, 6, 2, 2, 2]
    assert steps["layer"]["time_s"] == pytest.approx(30e-6)
    assert (steps["gradients"]["scheme"], steps["tokens"]["scheme"]) == ("hfp", "masked")
    assert run["check"]["elements"] == 6 * (2 * 2048 + 4 * 4096) + 2 * 10
    assert_split_adds_up(run)

    hear.write(json.dumps(run["scenario"]), "again.json")
    assert hear.run(scenario="again.json") | {"wall_s": 0} == run | {"wall_s": 0}


def test_overlap_hides_a_call_until_a_wait(hear):
    call = hear.run()["time_s"]
    hear.append(f"[workload]\nstep = [{CALL}, {COMPUTE}]\n[[case]]\nname = 'in turn'\n")
    for name, steps in {"hidden": "", "awaited": '{ kind = "wait" },'}.items():
        hear.append(
            f"[[case]]\nname = '{name}'\nworkload.step = [{OVERLAPPED}, {steps} {COMPUTE}]\n"
        )
    assert [run["time_s"] for run in hear.runs()] == pytest.approx([1e-3 + call, 1e-3, 1e-3 + call])


def test_a_straggler_computes_longer(hear):
    slow = ("fault.stragglers=1", "fault.straggler_slowdown=3")
    assert hear.run(f"workload.step=[{COMPUTE}]", *slow)["time_s"] == pytest.approx(3e-3)


@pytest.mark.parametrize(
    ("settings", "scheme", "expected"),
    [
        ([], "masked", "sealed"),
        (["allreduce.scheme=plain"], "masked", "sealed"),
        (["allreduce.scheme=plain"], "plain", "plain"),
        (["workload.seal=false"], "masked", "plain"),
    ],
)
def test_nothing_is_plaintext_in_silence(hear, settings, scheme, expected):
    call = f'{{ kind = "allreduce", elements = 4, scheme = "{scheme}" }}'
    run = hear.run(f"workload.step=[{GATHER}, {call}]", *settings)
    assert run["steps"][0]["scheme"] == expected
    assert (run["leak"] == "nothing") == (expected == "sealed")


@pytest.mark.parametrize(
    ("keys", "others", "fragment"),
    [
        ("repeat = 2", "", "needs a kind"),
        ('kind = "alreduce"', "", "allreduce"),
        ('kind = "compute"', "", "needs time"),
        ('kind = "compute", tme = "1 us"', "", "time"),
        ('kind = "wait", size = "4 B"', "", "size means nothing"),
        ('kind = "wait"', '{ name = "it", kind = "wait" }', "rename"),
        ('kind = "allreduce"', "", "size or elements"),
        ('kind = "allreduce", size = "7 B"', "", "whole number"),
        ('kind = "allreduce", size = "8 B", scheme = "hfp"', "", "int32"),
        ('kind = "wait", group = "pairz"', "", "no group"),
        ('kind = "wait", group = "threes"', "", "4 ranks"),
        ('kind = "broadcast", size = "8 B", group = "uneven", root = 1', "", "a group has 1"),
        ('kind = "all-gather", size = "8 B", op = "sum"', "", "op means nothing"),
        ('kind = "wait", group = "twice"', "", "twice"),
        ('kind = "wait", group = "beyond"', "", "rank 4"),
        ('kind = "send", size = "8 B", offset = 4', "", "no other rank"),
        ('kind = "receive", source = "none"', "", "no step"),
        ('kind = "receive", source = "it"', "", "no send step"),
        ('kind = "receive", source = "out", repeat = 2', SEND, "2 times"),
        ('kind = "receive", source = "out"', SEND, "never finish"),
    ],
)
def test_an_inconsistent_step_is_refused_by_name(hear, keys, others, fragment):
    hear.append(f"""
[workload]
step = [{{ name = "it", {keys} }}, {others}]
group = [
  {{ name = "threes", size = 3 }},
  {{ name = "uneven", ranks = [[0], [1, 2]] }},
  {{ name = "twice", ranks = [[0, 1], [1, 2]] }},
  {{ name = "beyond", ranks = [[0, 4]] }},
]
""")
    message = hear.refusal()
    assert 'step "it"' in message
    assert fragment in message
