"""How much memory an engine process could get."""

import resource
from collections.abc import Iterator
from pathlib import Path


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _machine_limits(root: Path) -> Iterator[int]:
    for line in _read(root / "proc/meminfo").splitlines():
        if line.startswith("MemAvailable:"):
            yield int(line.split()[1]) * 1024


def _cgroup_limits(root: Path) -> Iterator[int]:
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        # A batch system sets its limit on an ancestor of the process's own group.
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            if (limit := _read(mount / folder / name).strip()).isdigit():
                yield int(limit)


def _process_limits() -> Iterator[int]:
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit


def available_bytes(root: Path = Path("/")) -> int | None:
    """The tightest of free memory, cgroup limits and resource limits; None if none is known."""
    return min([*_machine_limits(root), *_cgroup_limits(root), *_process_limits()], default=None)
