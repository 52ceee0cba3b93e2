"""Loss, stragglers, other traffic and a dishonest switch, through the command."""

import pytest

LOSSY = "".join(
    f"""
[[case]]
name = "{scheme} {algorithm}"
network = {{ topology = "fat-tree", radix = 4, hosts = 7, packet = "256 B" }}
allreduce = {{ scheme = "{scheme}", dtype = "float32", algorithm = "{algorithm}" }}
fault.loss = "1%"
"""
    for scheme, algorithm in [
        ("hfp", "inc"),
        ("aligned", "inc"),
        ("aligned", "ring"),
        ("scaled", "inc"),
        ("scaled", "rabenseifner"),
        ("sealed", "ring"),
        ("sealed", "recursive-doubling"),
        ("sealed", "rabenseifner"),
    ]
)


def assert_split_adds_up(run):
    assert min(run["time_split_s"].values()) >= 0
    assert sum(run["time_split_s"].values()) == pytest.approx(run["time_s"], rel=1e-12)


def test_loss_costs_time_and_changes_no_bit(hear):
    hear.append(LOSSY)
    for lossy, clean in zip(hear.runs(), hear.runs("fault.loss=0"), strict=True):
        assert lossy["check"] == clean["check"]
        assert lossy["check"]["elements"] == 4096
        assert min(lossy["lost_packets"], lossy["retransmissions"]) > clean["lost_packets"] == 0
        assert lossy["time_s"] > clean["time_s"]
        assert_split_adds_up(lossy)


def test_everybody_waits_for_a_straggler(hear):
    late = hear.run("fault.stragglers=1", "fault.straggler_delay=50us")
    assert late["time_s"] - hear.run()["time_s"] == pytest.approx(50e-6)
    assert late["time_split_s"]["compute"] == pytest.approx(50e-6)
    assert "only 4 ranks" in hear.refusal("fault.stragglers=5")


def test_background_traffic_slows_a_call(hear):
    hear.append('[sweep]\n"background.load" = [0, "50%"]')
    quiet, busy = hear.runs("allreduce.size=256KiB")
    assert busy["time_s"] > 1.2 * quiet["time_s"]
    assert busy["check"] == quiet["check"]
    assert_split_adds_up(busy)


def test_jobs_share_a_switchs_slots(hear):
    shared = hear.run("jobs.count=2", "network.hosts=8", "switch.slots=2")
    assert shared["job_times_s"] == pytest.approx([hear.run("switch.slots=1")["time_s"]] * 2)
    assert shared["check"]["elements"] == 2 * 4096
    assert "jobs.count" in hear.refusal("jobs.count=3")


@pytest.mark.parametrize("fault", ["corrupt_packet", "replay_packet"])
@pytest.mark.parametrize(("verify", "words"), [("true", "verif"), ("false", "wrong result")])
def test_tampering_fails_the_run(hear, fault, verify, words):
    done = hear.simulate(f"fault.{fault}=1", f"allreduce.verify={verify}")
    assert done.returncode == 1
    assert words in done.stderr
