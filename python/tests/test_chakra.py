"""Chakra execution traces."""

import json

import pytest

from hearsim import InputError, load_scenario, simulate
from trace_files import (
    COLLECTIVE,
    COMPUTE,
    METADATA,
    RECEIVE,
    SEND,
    STAR,
    allreduce_us,
    chakra,
    node,
    repeats,
    replayed,
)

MIB = 1 << 20


@pytest.fixture
def run(tmp_path):
    """Takes the nodes of each rank."""

    def run(*ranks, **settings):
        for rank, nodes in enumerate(ranks):
            (tmp_path / f"llama-7b.{rank}.et").write_bytes(chakra(*nodes))
        return replayed(tmp_path, **settings)

    return run


def allreduce(number, **keys):
    return node(number, COLLECTIVE, comm_type=0, comm_size=MIB, **keys)


def test_nodes_follow_both_kinds_of_dependency_in_any_order(run):
    nodes = [node(1, COMPUTE, us=7, control=[5]), allreduce(5, after=[9]), node(9, COMPUTE, us=20)]
    assert run(nodes, nodes)["time_s"] * 1e6 == pytest.approx(27 + allreduce_us(MIB))


def test_computations_queue_for_the_gpu_as_they_become_ready(run):
    nodes = [
        allreduce(0),
        node(1, COMPUTE, us=10, after=[0]),
        node(2, COMPUTE, us=60),
        node(3, COMPUTE, us=60),
        node(4, COMPUTE, us=5, after=[3]),
        node(5, COMPUTE, us=125, is_cpu_op=True),
    ]
    assert run(nodes, nodes)["time_s"] * 1e6 == pytest.approx(135)
    slow = run(nodes, nodes, network_bandwidth="10 Gb/s")
    assert slow["time_s"] * 1e6 == pytest.approx(allreduce_us(MIB, 10) + 10)


@pytest.mark.parametrize(
    ("comm_type", "kind", "size"),
    [
        (1, "reduce", MIB),
        (2, "all-gather", MIB),
        (5, "broadcast", MIB),
        (6, "all-to-all", MIB),
        (7, "reduce-scatter", MIB // 4),
    ],
)
def test_comm_size_is_what_a_rank_contributes(run, comm_type, kind, size):
    steps = {"step": [{"kind": kind, "size": f"{size} B"}]}
    (listed,) = simulate(load_scenario({"workload": steps}, STAR | {"network.hosts": 4}))["runs"]
    traced = run(*[[node(0, COLLECTIVE, comm_type=comm_type, comm_size=MIB)]] * 4)
    assert (traced["time_s"], traced["wire_bytes"]) == (listed["time_s"], listed["wire_bytes"])


def test_a_pipeline_passes_messages_by_their_tags(run):
    first = [node(0, COMPUTE, us=30), node(1, SEND, after=[0], comm_dst=1, comm_size=0, comm_tag=4)]
    second = [node(0, RECEIVE, comm_src=0, comm_tag=4), node(1, COMPUTE, us=12, after=[0])]
    assert run(first, second)["time_s"] * 1e6 == pytest.approx(42.7 + 2 * 64 * 8e-5)


def test_a_generated_receive_on_the_cpu_needs_no_size(run):
    send = node(0, SEND, comm_dst=1, comm_size=MIB, is_cpu_op=True)
    result = run([send], [node(0, RECEIVE, comm_src=0, is_cpu_op=True)])
    assert repeats(result) == {"send": 1, "receive": 1}


def test_groups_are_the_ranks_that_name_them(run):
    ranks = [[allreduce(0, pg_name=str(5 + rank % 2))] for rank in range(4)]
    ranks[0].insert(0, node(1, COMPUTE, us=100))
    ranks[0][1] = allreduce(0, pg_name="5", after=[1])
    (row,) = (step for step in run(*ranks)["steps"] if step["kind"] == "allreduce")
    assert row["time_s"] * 1e6 == pytest.approx(allreduce_us(MIB) + 100 / 4, rel=0.01)


@pytest.mark.parametrize("comm_type", [0, 1, 2, 5, 6, 7, 9])
def test_a_group_of_one_rank_moves_nothing(run, comm_type):
    keys = {"comm_type": comm_type, "comm_size": MIB, "after": [0]}
    ranks = ([node(0, COMPUTE, us=5), node(1, COLLECTIVE, pg_name=g, **keys)] for g in "ab")
    result = run(*ranks, allreduce_scheme="auto")
    assert (result["time_s"] * 1e6, result["wire_packets"]) == (pytest.approx(5), 0)


def recorded_step():
    """As Chakra's converter writes it: kernels depend on nothing but the operator that launched."""
    groups = [
        {"pg_name": "0", "ranks": [], "group_size": 8},
        {"pg_name": "3", "ranks": [0, 1], "group_size": 2},
    ]
    cpu, gpu = {"is_cpu_op": True, "rf_id": 1, "tid": 1}, {"is_cpu_op": False, "stream": 7}
    tensor = {"inputs": "[[11, 12, 0, 131072, 8, 'cuda:0']]", "types": "['Tensor(long int)']"}
    return [
        node(1, METADATA, name="## process_group:init ##", inputs=str([json.dumps(groups)]), **cpu),
        node(2, COMPUTE, us=5, after=[1], control=[99], **cpu),
        node(3, COMPUTE, us=200, after=[2], control=[2], **gpu),
        node(4, COLLECTIVE, name="c10d::allreduce_", us=5, after=[2], control=[6], **cpu),
        allreduce(5, us=9000, after=[4], pg_name="3", is_cpu_op=False, stream=20, **tensor),
        node(6, COMPUTE, name="aten::_local_scalar_dense", us=9200, after=[4], **cpu),
        node(7, COMPUTE, name="Memcpy DtoH (Device -> Pinned)", us=2, after=[6], **gpu, **tensor),
        node(8, COMPUTE, us=30, after=[6], **cpu),
    ]


@pytest.mark.parametrize("gigabits", [10, 100])
def test_a_recorded_step_waits_for_the_simulated_network(run, gigabits):
    result = run(recorded_step(), network_bandwidth=f"{gigabits} Gb/s")
    assert result["time_s"] * 1e6 == pytest.approx(237 + allreduce_us(MIB, gigabits))
    assert (result["model"]["ranks"], repeats(result)["allreduce"]) == (8, 1)
    assert result["check"]["elements"] == 4 * MIB // 8  # four pairs, and 64-bit integers
    assert "file: 8, with 2 for collectives (1 on the GPU, and 1 l" in " ".join(result["notes"])


def test_a_lone_file_runs_on_the_scenarios_ranks(run):
    result = run([allreduce(0)], network_hosts=6)
    assert result["wire_packets"] == 6 * 2 * MIB // 4096
    assert any("only rank 0 of 6" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node(0, COLLECTIVE, comm_type=0)], "node 0: it has no comm_size; record with"),
        ([node(0, COLLECTIVE, is_cpu_op=True, rf_id=1)], "none of its collectives has a comm_size"),
        ([node(0, SEND, is_cpu_op=True, comm_dst=0)], "node 0: it has no comm_size"),
        ([node(0, COLLECTIVE, comm_type=44, comm_size=8)], "comm_type 44 is unknown"),
        ([node(3, SEND, name="a\x1bb", comm_size=8)], r'node 3 \("a\\x1bb"\): it has no comm_dst'),
        ([node(0, COMPUTE, num_ops=10**9)], "no computation has a time; set duration_micros"),
        ([node(0, COMPUTE, after=[1]), node(1, COMPUTE, after=[0])], "form a cycle"),
        ([node(0, COMPUTE, after=[8])], "cut off or damaged: node 0 needs node 8"),
        ([node(0, COMPUTE), node(0, COMPUTE)], "two nodes have the id 0"),
        ([], "it has no nodes"),
    ],
)
def test_what_a_trace_lacks_is_named(run, nodes, message):
    with pytest.raises(InputError, match=message):
        run(nodes)
