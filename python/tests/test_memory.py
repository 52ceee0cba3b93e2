import pytest

from hearsim._base.memory import available_bytes


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 9000 * 1024),
        (
            {
                "proc/self/cgroup": "0::/job/step\n",
                "sys/fs/cgroup/job/memory.max": "5000\n",
                "sys/fs/cgroup/job/step/memory.max": "max\n",
            },
            5000,
        ),
        (
            {
                "proc/self/cgroup": "3:cpu:/other\n2:memory:/job\n",
                "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "7000\n",
            },
            7000,
        ),
    ],
    ids=["no cgroup", "v2 ancestor", "v1"],
)
def test_the_tightest_limit_counts(tmp_path, files, expected):
    meminfo = {"proc/meminfo": "MemTotal: 99999 kB\nMemAvailable: 9000 kB\n"}
    for name, text in (meminfo | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == expected
