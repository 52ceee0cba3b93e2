"""Replaying recorded programs, whatever file they came from."""

import pytest

from hearsim import InputError, load_scenario, simulate
from hearsim.traces import readers
from hearsim.traces.program import RankTrace
from trace_files import STAR, repeats

US = 1_000_000


def message_s(size):
    """Through one switch at 100 Gb/s, as docs/collectives.md has it."""
    packets = max(-(-size // 4096), 1)
    return 2 * 300e-9 + 100e-9 + (min(size, 4096) + 64 + size + packets * 64) / 12.5e9


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Runs the programs that `write(trace, rank)` makes, as if a file held them."""

    def run(write, ranks, world_size=None, out=None, **settings):
        def read(data):
            present = range(ranks) if isinstance(ranks, int) else ranks
            traces = [RankTrace(rank, world_size or ranks) for rank in present]
            for trace in traces:
                write(trace, trace.rank)
            return traces

        monkeypatch.setattr(readers, "READERS", [readers.Reader("tests", bool, read)])
        path = tmp_path / f"made{len(list(tmp_path.iterdir()))}"
        path.write_text("made")
        keys = STAR | {key.replace("_", ".", 1): value for key, value in settings.items()}
        (result,) = simulate(load_scenario({}, keys | {"workload.trace": path}), out)["runs"]
        return result

    return run


def send_receive(trace, communicator, destination, send_tag, size, source, receive_tag):
    """MPI_Sendrecv."""
    sending = trace.send(communicator, destination, send_tag, size, blocks=False)
    trace.receive(communicator, source, receive_tag)
    trace.wait([sending])


def ping_pong(trace, rank):
    world = trace.communicator("world", range(2))
    if rank == 0:
        trace.compute(5 * US)
        trace.send(world, 1, 7, 10_000)
        trace.receive(world, 1, 8)
    else:
        trace.receive(world, 0, 7)
        trace.compute(2 * US)
        trace.send(world, 0, 8, 100)


def ring(trace, rank, size=4):
    world = trace.communicator("world", range(size))
    send_receive(trace, world, (rank - 1) % size, 0, 2048, (rank + 1) % size, 0)
    trace.collective("broadcast", world, 1 << 16, root=1)


def test_each_rank_runs_its_own_program(replay):
    run = replay(ping_pong, 2)
    assert run["time_s"] == pytest.approx(7e-6 + message_s(10_000) + message_s(100))
    assert run["scenario"]["network"]["hosts"] == 2
    assert repeats(run) == {"compute": 1, "send": 1, "receive": 1}


def test_repeats_and_jobs_apply(replay):
    once = replay(ping_pong, 2)
    run = replay(ping_pong, 2, workload_repeat=3, jobs_count=2)
    assert run["job_times_s"] == pytest.approx([3 * once["time_s"]] * 2)
    assert run["wire_bytes"] == 6 * once["wire_bytes"]
    assert repeats(run)["send"] == 3


def test_an_iteration_waits_for_all_streams_of_the_one_before(replay):
    def streams(trace, rank):
        first = trace.compute(3 * US, blocks=False)
        trace.compute(4 * US, blocks=False, after=[first])
        trace.compute(5 * US, blocks=False)

    assert replay(streams, 1, workload_repeat=2)["time_s"] == pytest.approx(14e-6)


def test_a_wait_is_for_its_own_operation_alone(replay):
    def write(trace, rank):
        one, other = (trace.communicator(name, [0, 1]) for name in "ab")
        if rank == 0:
            trace.send(other, 1, 0, 8)
            trace.compute(50 * US)
            trace.send(one, 1, 0, 8)
        else:
            late, early = (trace.receive(each, 0, 0, blocks=False) for each in (one, other))
            trace.wait([early])
            trace.compute(100 * US)
            trace.wait([late])

    assert replay(write, 2)["time_s"] == pytest.approx(message_s(8) + 100e-6)


@pytest.mark.parametrize(
    "kind", ["allreduce", "reduce", "broadcast", "all-gather", "reduce-scatter", "all-to-all"]
)
def test_a_collective_takes_as_long_as_the_same_step(replay, kind):
    members, root = [5, 0, 3, 2], 2 * (kind in ("reduce", "broadcast"))

    def write(trace, rank):
        if rank in members:
            group = trace.communicator("some", members)
            trace.collective(kind, group, 40_000, dtype="int32", op="sum", root=root)

    size = 10_000 if kind == "reduce-scatter" else 40_000
    step = {"kind": kind, "size": f"{size} B", "group": "g", "dtype": "int32", "root": root}
    workload = {"step": [step], "group": [{"name": "g", "ranks": [members]}]}
    keys = STAR | {"network.hosts": 6, "allreduce.scheme": "masked"}
    (listed,) = simulate(load_scenario({"workload": workload}, keys))["runs"]
    run = replay(write, 6, allreduce_scheme="masked")
    assert (run["time_s"], run["wire_bytes"]) == (listed["time_s"], listed["wire_bytes"])
    assert (run["check"]["elements"], run["check"]["wrong"]) == (listed["check"]["elements"], 0)


def test_many_sizes_make_one_row(replay):
    def write(trace, rank):
        world = trace.communicator("world", range(2))
        for size in range(3000):
            send_receive(trace, world, 1 - rank, size, size, 1 - rank, size)

    run = replay(write, 2)
    assert repeats(run) == {"send": 3000, "receive": 3000, "wait": 3000}
    assert run["time_s"] == pytest.approx(sum(map(message_s, range(3000))))


def test_lone_members_and_messages_to_oneself_run(replay):
    def write(trace, rank):
        alone = trace.communicator("self", [rank])
        send_receive(trace, alone, 0, 0, 64, 0, 0)
        for kind in ("allreduce", "broadcast", "all-gather", "all-to-all", "reduce-scatter"):
            trace.collective(kind, alone, 64)
            trace.collective(kind, trace.communicator("world", range(2)), 0)

    assert replay(write, 2, allreduce_scheme="auto")["check"]["wrong"] == 0


def test_auto_replaces_a_scheme_that_does_not_cover_a_type(replay):
    def write(trace, rank):
        world = trace.communicator("world", range(2))
        trace.collective("allreduce", world, 4096, dtype="float32", op="sum")
        trace.barrier(world)

    run = replay(write, 2, allreduce_scheme="hfp")
    schemes = {step["name"]: step["scheme"] for step in run["steps"]}
    assert schemes["allreduce"] == "hfp" != schemes["barrier"]
    assert "The scheme was auto for what hfp does not cover: sum of int32." in run["notes"]


def test_uneven_all_to_alls_take_the_mean(replay):
    def write(sizes):
        return lambda trace, rank: trace.collective(
            "all-to-all", trace.communicator("world", range(2)), sizes[rank]
        )

    run = replay(write([1000, 9000]), 2)
    assert run["time_s"] == replay(write([5000, 5000]), 2)["time_s"]
    assert any("the mean" in note for note in run["notes"])


def unequal_sizes(trace, rank):
    trace.compute(1)
    trace.collective("allreduce", trace.communicator("w", range(2)), 8 << rank)


def one_barrier_too_many(trace, rank):
    for _ in range(1 + rank):
        trace.barrier(trace.communicator("w", range(2)))


def wrong_tag(trace, rank):
    send_receive(trace, trace.communicator("w", range(2)), 1 - rank, 3, 8, 1 - rank, 3 + rank)


def receives_first(trace, rank):
    trace.receive(trace.communicator("w", range(2)), 1 - rank, 4)
    trace.send(trace.communicator("w", range(2)), 1 - rank, 4, 8)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (unequal_sizes, "rank 1 makes allreduce of 16 B in its operation 2"),
        (one_barrier_too_many, "collective 2 .* rank 0 makes none"),
        (wrong_tag, "rank 0 sends a message with tag 3 in its operation 1, which rank 1 never"),
        (receives_first, r"rank 0 waits in its operation 1 \(receive from rank 1 with tag 4\)"),
        (lambda trace, rank: trace.barrier(trace.communicator("w", [0])), "rank 1 .* no member"),
    ],
)
def test_programs_that_cannot_finish_are_refused(replay, write, message):
    with pytest.raises(InputError, match=message):
        replay(write, 2)


def grid(size):
    """Pairs of neighbours, and groups of the even and of the odd ranks."""

    def write(trace, rank):
        pair = trace.communicator(f"pair {rank // 2}", [rank & ~1, rank | 1])
        across = trace.communicator(f"across {rank % 2}", range(rank % 2, size, 2))
        trace.compute(US)
        send_receive(trace, pair, 1 - rank % 2, 0, 512, 1 - rank % 2, 0)
        trace.collective("allreduce", pair, 4096)
        trace.collective("reduce-scatter", across, 96 << 10)
        trace.collective("all-gather", across, (96 << 10) // (size // 2))

    return write


def same_run(one, other):
    return all(one[key] == other[key] for key in ("time_s", "wire_bytes", "wire_packets"))


@pytest.mark.parametrize("present", [[0], [0, 1], [5], [2, 7]])
def test_missing_ranks_are_filled_in_as_they_were(replay, present):
    run = replay(grid(8), present, 8)
    assert same_run(run, replay(grid(8), 8))
    assert any("of 8. The other ranks were filled in" in note for note in run["notes"])


def test_ranks_that_differ_are_not_filled_in(replay):
    def first_stage(trace, rank):
        trace.send(trace.communicator("world", range(4)), 1, 0, 8)

    with pytest.raises(InputError, match=r"1 of 4 ranks, .* give the files of all ranks"):
        replay(first_stage, [0], 4)


@pytest.mark.parametrize("hosts", [4, 12, 16])
def test_regular_groups_scale_like_the_real_job(replay, hosts):
    run = replay(grid(8), 8, network_hosts=hosts)
    assert same_run(run, replay(grid(hosts), hosts))
    assert any(note.startswith(f"Scaled from 8 to {hosts} ranks") for note in run["notes"])


@pytest.mark.parametrize("hosts", [7, 64])
def test_a_ring_keeps_its_neighbours(replay, hosts):
    tree = {"network_topology": "fat-tree", "network_radix": 8}
    run = replay(ring, 4, network_hosts=hosts, **tree)
    assert same_run(run, replay(lambda trace, rank: ring(trace, rank, hosts), hosts, **tree))


def butterfly(trace, rank):
    send_receive(trace, trace.communicator("w", range(4)), rank ^ 2, 0, 8, rank ^ 2, 0)


def pairs_in_the_world(trace, rank):
    send_receive(trace, trace.communicator("w", range(4)), rank ^ 1, 0, 8, rank ^ 1, 0)


def irregular(trace, rank):
    if rank != 2:
        trace.barrier(trace.communicator("w", [0, 1, 3]))


@pytest.mark.parametrize(
    ("write", "ranks", "hosts", "message"),
    [
        (butterfly, 4, 8, "rank 0 exchanges messages with rank 2, which is not its neighbour"),
        (pairs_in_the_world, 4, 8, "form no ring"),
        (irregular, 4, 8, "no regular block or stride"),
        (ping_pong, 2, 8, "cannot be told from any other partner"),
        (grid(8), 8, 9, "need a multiple of 2 ranks"),
        (ring, 4, 2, "fewer than 3 members"),
    ],
)
def test_unsound_scaling_is_refused(replay, write, ranks, hosts, message):
    with pytest.raises(InputError, match=f"cannot be scaled to {hosts}: .*{message}"):
        replay(write, ranks, network_hosts=hosts)


def test_a_trace_takes_the_first_hosts_of_a_fabric(replay, tmp_path):
    edges = tmp_path / "edges.txt"
    edges.write_text("".join(f"h{host} leaf\n" for host in range(5)))
    run = replay(ping_pong, 2, network_edges=edges)
    assert (run["time_s"], run["model"]["ranks"]) == (replay(ping_pong, 2)["time_s"], 2)


def test_gigabytes_take_few_events_and_the_time_of_fine_packet_groups(replay):
    def write(trace, rank):
        trace.collective("allreduce", trace.communicator("world", range(4)), 1 << 30)

    run = replay(write, 4, allreduce_algorithm="ring")
    assert run["time_s"] == pytest.approx(6 * message_s(1 << 28), rel=0.01)
    assert (run["check"]["wrong"], run["scenario"]["allreduce"]["payload"]) == (0, "sampled")
    assert any('allreduce.payload = "sampled", network.segment' in note for note in run["notes"])
    own = replay(write, 4, allreduce_payload="none", network_segment="1 MiB")
    assert own["scenario"]["network"]["segment"] == "1 MiB"
    assert not any("To run quickly" in note for note in own["notes"])
