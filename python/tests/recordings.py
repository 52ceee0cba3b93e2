"""Writing small recordings, and showing the programs that are read from them."""

from hearsim.traces.program import COLLECTIVES
from hearsim.traces.replay import open_trace


def rank_file(lines, rank=0, ranks=2, job="a1"):
    """`lines` are separated by semicolons. Communicator 0 has all the ranks."""
    own = [f"hear-recording 1 job {job} rank {rank} of {ranks}"]
    own += [f"communicator world 0 0-{ranks - 1}", *filter(None, map(str.strip, lines.split(";")))]
    return "".join(f"{line}\n" for line in [*own, f"end {len(own)}"]).encode()


def write_recording(folder, *programs):
    folder.mkdir()
    for rank, lines in enumerate(programs):
        (folder / f"rank-{rank}.txt").write_bytes(rank_file(lines, rank, len(programs)))
    return folder


def traces_in(folder):
    return open_trace(folder).files.by_rank


def compute_s(trace):
    kinds = [call.kind for call in trace.calls]
    pairs = zip(trace.call, trace.value, strict=True)
    return sum(value for call, value in pairs if kinds[call] == "compute") * 1e-12


def program_of(trace):
    """A line for each operation but computations, with partners and roots as ranks of the job.

    A wait names the lines that it waits for. A call that blocks is shown with no wait of its own.
    """
    calls, channels = list(trace.calls), list(trace.channels)
    communicators, after = list(trace.communicators), iter(trace.after)
    lines, blocking = {}, set()
    for index, number in enumerate(trace.call):
        call, awaited = calls[number], [next(after) for _ in range(trace.waits[index])]
        if call.kind == "compute":
            continue
        if call.kind == "wait":
            lines[index] = f"wait({', '.join(sorted(lines[each] for each in awaited))})"
            continue
        communicator, partner = channels[trace.channel[index]]
        members = communicators[communicator].ranks
        if call.kind in COLLECTIVES:
            root = call.kind in ("broadcast", "reduce") and f"root {members[call.root]}"
            among = "".join(map(str, members))
            words = [call.name, str(call.size_bytes), call.dtype, call.op, root, f"on {among}"]
        else:
            size = call.kind == "send" and str(call.size_bytes)
            tag = trace.value[index] < 2**31 and f"tag {trace.value[index]}"
            direction = "to" if call.kind == "send" else "from"
            words = [call.name, size, f"{direction} {members[partner]}", tag]
        lines[index] = " ".join(filter(None, words))
        if trace.blocks[index]:
            blocking.add(index)
    return [
        line if index in blocking or line.startswith("wait") else f"start {line}"
        for index, line in lines.items()
    ]
