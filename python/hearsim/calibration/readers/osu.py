"""The output of `osu_allreduce`: a heading, and then a size and its times on each line.

It does not say how many ranks ran, so a line such as `# nodes: 4` or the launcher's command may.
`hear-mpi-bench` prints the same table.
"""

import re
from dataclasses import replace

from hearsim.calibration.measurements import (
    Call,
    Job,
    Measurements,
    algorithm_named,
    seconds,
    whole_number,
)
from hearsim.errors import InputError, located

_TITLE = re.compile(r"# (OSU .*|MPI \w+ Latency Test.*)")
_ROW = re.compile(r"(\d+)(?:\s+([\d.]+)(?:\s.*)?)?")
_STATEMENT = re.compile(r"#\s*(nodes|ranks[ _-]per[ _-]node|algorithm)\s*[:=]\s*(.+)", re.I)
_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec)\s")
_PER_NODE = r"--ntasks-per-node|--?ppn|--?npernode"


def recognises(lines: list[str]) -> bool:
    return any(_TITLE.match(line.strip()) for line in lines)


def _job_of_command(launcher: str, command: str) -> Job:
    def count(options: str) -> int | None:
        match = re.search(rf"\s(?:{options})[ =]?(\d+)\b", command)
        return whole_number(match[1], match[0].strip()) if match else None

    # To Slurm -N is the nodes, and to Open MPI the ranks on each.
    nodes = count("-N|--nodes") if launcher == "srun" else None
    per_node = count(_PER_NODE if launcher == "srun" else f"-N|{_PER_NODE}")
    ranks = count("-np|-n|--ntasks")
    if ranks and per_node and not nodes and ranks % per_node == 0:
        nodes = ranks // per_node
    if ranks and nodes and not per_node and ranks % nodes == 0:
        per_node = ranks // nodes
    return Job(nodes, per_node)


def _after_line(job: Job, line: str) -> Job:
    """What is known of the job once this line, which is no row, has been read."""
    if statement := _STATEMENT.fullmatch(line):
        name, value = statement[1].lower(), statement[2]
        if name == "algorithm":
            return replace(job, algorithm=algorithm_named(value))
        if name == "nodes":
            return replace(job, nodes=whole_number(value, name))
        return replace(job, ranks_per_node=whole_number(value, name))
    if "osu_allreduce" in line and (launcher := _LAUNCHER.search(line)):
        return _job_of_command(launcher[1], line)
    return job


def _call(size: str, jobs: tuple[Job, ...]) -> Call:
    nodes = next((job.nodes for job in jobs if job.nodes), None)
    if not nodes:
        raise InputError(
            "osu_allreduce does not print how many ranks ran; give --nodes and --ranks-per-node, "
            'or put lines such as "# nodes: 4" and "# ranks per node: 32" above its output'
        )
    return Call(
        nodes,
        next((job.ranks_per_node for job in jobs if job.ranks_per_node), 1),
        next((job.algorithm for job in jobs if job.algorithm), "hosts"),
        whole_number(size, "the size", least=0),
    )


def read(lines: list[str], stated: Job, base: Job) -> Measurements:
    measurements, own, in_table = Measurements(), Job(), False
    for number, line in enumerate(map(str.strip, lines), start=1):
        row = _ROW.fullmatch(line) if in_table else None
        with located(f"line {number}"):
            if title := _TITLE.match(line):
                if not re.search(r"\bAllreduce Latency", title[1]) or "Non-blocking" in title[1]:
                    raise InputError(f'this is the "{title[1][:60]}"; run osu_allreduce')
                if "shim" in title[1] and "WITHOUT the shim" not in title[1]:
                    raise InputError("these times include encryption; measure without the shim")
                in_table = True
                measurements.is_of_gpus |= bool(re.search("CUDA|ROCM|NCCL", title[1]))
            elif not row:
                own = _after_line(own, line)
            elif not re.fullmatch(r"\d+\.\d\d+", row[2] or ""):
                raise InputError("the row is cut off; remove it, or run the benchmark again")
            elif re.search(r"\bFail\b", line):
                raise InputError("the benchmark got a wrong sum, so its time is void")
            else:
                measurements.times_s.append((_call(row[1], (stated, own, base)), seconds(row[2])))
    jobs = dict.fromkeys((call.nodes, call.ranks_per_node) for call, _ in measurements.times_s)
    measurements.notes += [
        f"The output of osu_allreduce was taken for {nodes:,} × {ranks:,} ranks (nodes × each)."
        for nodes, ranks in jobs
    ]
    return measurements
