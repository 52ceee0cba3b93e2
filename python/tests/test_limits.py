"""What is beyond a stated limit is refused before it can use up the memory."""

import resource

import pytest

CAP_BYTES = 1500 * 2**20


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))


STEPS = 'workload.step=[{kind="compute", time="1 us", repeat=2000000000}]'


@pytest.mark.parametrize(
    ("settings", "fragment"),
    [
        (["network.hosts=2000000000"], "4,194,304 ranks"),
        (["network.hosts=4096", "host.ranks=4096"], "4,194,304 ranks"),
        (["network.hosts=4000000"], "of memory"),
        (["allreduce.size=1000TiB", "allreduce.payload=none"], "allreduce.size"),
        (["allreduce.size=32GiB", "allreduce.algorithm=ring"], "of memory"),
        (["allreduce.size=32GiB", "network.packet=4B", "network.hosts=64"], "network.segment"),
        ([STEPS], "2,000,000 steps"),
    ],
)
def test_a_run_beyond_a_limit(hear, settings, fragment):
    assert fragment in hear.refusal(*settings, preexec_fn=capped)


def test_too_many_sweep_points(hear):
    values = list(range(1, 1001))
    hear.append(f'[sweep]\nseed = {values}\n"host.cores" = {values}\n"network.hosts" = {values}\n')
    assert "limit of 10,000" in hear.refusal(preexec_fn=capped)


@pytest.mark.parametrize("key", [None, "allreduce.input", "network.edges"])
def test_a_huge_file(hear, key):
    with (hear.folder / "huge.txt").open("wb") as file:
        file.truncate(50 * 2**30)
    settings, scenario = ([f"{key}=huge.txt"], "quickstart") if key else ([], "huge.txt")
    assert " MiB" in hear.refusal(*settings, scenario=scenario, preexec_fn=capped)
