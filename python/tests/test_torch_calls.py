"""The backend's other collectives, its messages, its groups, and how calls overlap."""

import time
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor

from hearsim.torch.transport import Transport
from torch_jobs import SMALL_BLOCKS, join, run, same_bits, seeded, succeed


def all_same(received, expected):
    return all(same_bits(*pair) for pair in zip(received, expected, strict=True))


def move(rank, ranks, shape, dtype, device="cpu"):
    def block(source, target=0):
        return seeded(source * 100 + target, shape, dtype).to(device)

    def rooms():
        return [torch.zeros_like(block(0)) for _ in range(ranks)]

    everyone = [block(source) for source in range(ranks)]
    for root in {0, ranks - 1}:
        tensor = block(rank)
        dist.broadcast(tensor, root)
        assert same_bits(tensor, block(root))
        gathered = rooms() if rank == root else None
        dist.gather(block(rank), gathered, root)
        assert rank != root or all_same(gathered, everyone)
        dist.scatter(tensor, everyone if rank == root else None, root)
        assert same_bits(tensor, block(rank))

    dist.all_gather(gathered := rooms(), block(rank))
    assert all_same(gathered, everyone)
    stacked = torch.stack(rooms())
    stacked[rank] = block(rank)
    dist.all_gather_into_tensor(stacked, stacked[rank])
    assert all_same(stacked, everyone)

    outgoing = [block(rank, target) for target in range(ranks)]
    incoming = [block(source, rank) for source in range(ranks)]
    dist.all_to_all(received := rooms(), outgoing)
    assert all_same(received, incoming)
    dist.all_to_all_single(stacked := torch.stack(outgoing), stacked)
    assert all_same(stacked, incoming)


def every_movement(rank, ranks):
    for shape, dtype in [
        ((0,), torch.float32),
        ((), torch.int64),
        ((7, 301), torch.bfloat16),
        ((1000,), torch.bool),
        ((50,), torch.float8_e4m3fn),
    ]:
        move(rank, ranks, shape, dtype)

    uneven = [seeded(source, source * 333) for source in range(ranks)]
    dist.all_gather(gathered := [torch.empty_like(each) for each in uneven], uneven[rank])
    assert all_same(gathered, uneven)

    def rows(source, target):
        return seeded(source * 100 + target, ((source + 2 * target) % 4 * 90, 3))

    outgoing = [rows(rank, target) for target in range(ranks)]
    incoming = [rows(source, rank) for source in range(ranks)]
    received = torch.empty_like(torch.cat(incoming))
    dist.all_to_all_single(
        received, torch.cat(outgoing), [*map(len, incoming)], [*map(len, outgoing)]
    )
    assert same_bits(received, torch.cat(incoming))

    columns = torch.zeros(50, ranks)
    dist.all_gather(list(columns.t()), torch.full((50,), float(rank)))
    assert columns.tolist() == [list(range(ranks))] * 50


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_collectives_that_move_data(ranks):
    run(every_movement, ranks, **SMALL_BLOCKS)


def objects(rank, ranks):
    own = {"rank": rank, "text": "x" * 1000 * rank}
    everyone = [{"rank": each, "text": "x" * 1000 * each} for each in range(ranks)]
    dist.all_gather_object(gathered := [None] * ranks, own)
    assert gathered == everyone
    dist.gather_object(own, gathered := [None] * ranks if rank == 1 else None, dst=1)
    assert gathered == (everyone if rank == 1 else None)
    dist.broadcast_object_list(shared := [own, rank], src=2)
    assert shared == [everyone[2], 2]
    dist.scatter_object_list(dealt := [None], everyone if rank == 0 else None, src=0)
    assert dealt == [own]
    if rank == 0:
        dist.send_object_list(everyone, dst=2)
    if rank == 2:
        assert dist.recv_object_list(received := [None] * ranks, src=0) == 0
        assert received == everyone


def test_objects():
    run(objects, 3, **SMALL_BLOCKS)


def messages(rank, ranks):
    right, left = (rank + 1) % ranks, (rank - 1) % ranks
    # Under one tag in order, and across tags in any.
    tags, sizes = [5, 0, 5, 2**31 - 1, 5], [3000, 0, 1, 700, 0]
    sends = [dist.isend(seeded(rank + i, sizes[i]), right, tag=tags[i]) for i in range(5)]
    for i in (3, 1, 0, 2, 4):
        assert dist.recv(room := torch.empty(sizes[i]), left, tag=tags[i]) == left
        assert same_bits(room, seeded(left + i, sizes[i]))
    for work in sends:
        work.wait()

    batch = [
        dist.P2POp(dist.isend, seeded(rank, (40, 30)).t(), right),
        dist.P2POp(dist.irecv, room := torch.empty(40, 30).t(), left),
    ]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    assert torch.equal(room, seeded(left, (40, 30)).t())

    # A posted receive goes on while its rank is in a collective.
    if rank == 0:
        posted = dist.irecv(room := torch.zeros(2000), 1)
    if rank == 1:
        dist.send(torch.ones(2000), 0)
    dist.barrier()
    if rank == 0:
        posted.wait()
        assert room.all()

    if rank > 0:
        for turn in range(20):
            dist.send(torch.full((300,), rank * 100 + turn), 0, tag=9)
        return
    seen = {source: [] for source in range(1, ranks)}
    for _ in range(20 * (ranks - 1)):
        seen[dist.recv(room := torch.empty(300, dtype=torch.int64), tag=9)].append(int(room[-1]))
    assert seen == {source: [source * 100 + turn for turn in range(20)] for source in seen}


def test_messages():
    run(messages, 3, **SMALL_BLOCKS)


def named_and_wildcard(rank, ranks):
    """Receives match in the order in which they were posted, and a rank may leave early."""
    if rank == 1:
        for value in range(150):
            dist.send(torch.tensor([value]), 0)
    if rank == 0:
        rooms = torch.zeros(150, 1, dtype=torch.int64)
        for three in rooms.split(3):
            for work in [*map(dist.irecv, three, [1, 1, None])]:
                work.wait()
        assert rooms.flatten().tolist() == list(range(150))


def test_a_wildcard_does_not_overtake_earlier_receives():
    run(named_and_wildcard, 3)


def written_to(rank, ranks):
    peers, receive = set(), Transport.receive

    def spy(self, room, peer, slot):
        peers.add(peer)
        return receive(self, room, peer, slot)

    Transport.receive = spy
    if rank < 2:
        dist.send(torch.ones(1), 0) if rank else dist.recv(torch.ones(1))
    return peers


def test_a_wildcard_writes_to_no_rank_that_may_have_left():
    """Posting a receive does, and the reset in reply would drop what that rank has sent."""
    assert run(written_to, 3)[0] == {1}


def early_receive(rank, ranks):
    room = torch.zeros(1)
    posted = dist.irecv(room, 0) if rank == 1 else None
    dist.group.WORLD.set_timeout(timedelta(seconds=1))
    for _ in range(8):
        time.sleep(0.2)
        dist.barrier(async_op=False)
    (posted or dist.isend(torch.ones(1), 1)).wait()
    return room.item()


def test_a_receive_may_be_posted_longer_than_the_timeout():
    assert run(early_receive, 2)[1] == 1


def overlapping(rank, ranks):
    """Rank 1 makes its calls only after rank 0 has returned from all of its own."""
    tensors = [torch.full((5000,), float(step)) for step in range(20)]
    if rank == 1:
        dist.recv(torch.empty(1), 0)
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    if rank == 0:
        assert not any(work.is_completed() for work in works)
        with pytest.raises(RuntimeError, match="did not end within"):
            works[0].wait(timedelta(milliseconds=10))
        dist.send(torch.empty(1), 1)

    # A callback may make a further call and wait for it, as the PowerSGD hook does.
    def again(ended):
        return dist.all_reduce(ended.value()[0], async_op=True).get_future().wait()[0]

    assert (works[-1].get_future().then(again).wait() == 4 * 19).all()
    assert all(work.is_completed() for work in works)
    assert [tensor[-1] for tensor in tensors[:-1]] == [2 * step for step in range(19)]


def test_calls_return_at_once_and_end_in_order():
    run(overlapping, 2, HEAR_FLOAT="scaled", **SMALL_BLOCKS)


def groups(rank, ranks):
    halves = [dist.new_group([0, 2]), dist.new_group([1, 3])]
    half, again = halves[rank % 2], dist.new_group()
    assert {dist.get_backend(group) for group in (half, again)} == {"hear"}
    tensors = [torch.tensor([10**rank]) for _ in range(2)]
    # Groups run side by side, so their calls may come in any order.
    pairs = list(zip(tensors, (half, again), strict=True))[:: 1 if rank < 2 else -1]
    for work in [dist.all_reduce(tensor, group=group, async_op=True) for tensor, group in pairs]:
        work.wait()
    assert tensors == [1010 if rank % 2 else 101, 1111]
    dist.broadcast(tensor := torch.tensor([rank]), src=rank % 2 + 2, group=half)
    assert tensor == rank % 2 + 2
    dist.destroy_process_group(half)
    with pytest.raises(RuntimeError, match="has been destroyed"):
        half.barrier().wait()

    mesh = init_device_mesh("cpu", (2, 2))
    sharded = distribute_tensor(seeded(rank, (6, 8)), mesh, [Shard(0), Shard(1)])
    product = (sharded @ sharded.t()).redistribute(mesh, [Replicate(), Replicate()]).to_local()
    assert torch.allclose(product, seeded(0, (6, 8)) @ seeded(0, (6, 8)).t(), atol=1e-5)
    pending = functional.all_reduce(torch.ones(3), "avg", dist.group.WORLD)
    dist.all_reduce(pending)
    assert pending.tolist() == [4, 4, 4]


def test_new_groups_meshes_and_functional_collectives():
    run(groups, 4)


def methods(rank, ranks):
    """A group's own methods also take their options singly, and by name."""
    world, limit, tensor = dist.group.WORLD, timedelta(seconds=30), torch.tensor([rank + 1])
    world.allreduce(tensor=tensor, op=dist.ReduceOp.MAX, timeout=limit).wait()
    world.reduce(tensor, 1, dist.ReduceOp.SUM, limit).wait()
    world.allgather(
        input_tensor=tensor, output_tensors=list(both := torch.zeros(2, 1).long())
    ).wait()
    world.broadcast(tensor, root=1).wait()
    world.barrier(timeout=limit).wait()
    with pytest.raises(TypeError, match="rot"):
        world.broadcast(tensor, rot=1)
    return both.tolist(), tensor.item()


def test_the_methods_of_a_group():
    assert run(methods, 2) == [([[2], [4]], 4)] * 2


def other_backends(rank, ranks):
    return type(dist.new_group(backend="gloo")).__name__


def test_no_group_is_in_the_clear_unless_that_is_allowed():
    first, _ = succeed(other_backends, 2)
    assert first.value == "HearProcessGroup"
    assert "new_group(backend='gloo') makes an encrypted group" in first.stderr
    first, _ = succeed(other_backends, 2, HEAR_UNPROTECTED="warn")
    assert first.value == "ProcessGroup"
    assert "allowed in the clear: groups of other backends" in first.stderr
    assert "sends its data in the clear" in first.stderr


def refusals(rank, ranks):
    world, ones = dist.group.WORLD, torch.ones(4)
    for message, call in {
        "would send its data in the clear": lambda: dist.new_group(backend="cpu:gloo,cuda:nccl"),
        "float8_e5m2 cannot be reduced": lambda: dist.all_reduce(ones.to(torch.float8_e5m2)),
        "band": lambda: dist.all_reduce(ones, dist.ReduceOp.BAND),
        "AVG is not defined on int8": lambda: dist.all_reduce(ones.char(), dist.ReduceOp.AVG),
        "not meta": lambda: dist.all_reduce(ones.to("meta")),
        "make the tensor dense": lambda: dist.broadcast(ones.to_sparse(), 0),
        "one tensor from each rank": lambda: world.allreduce([ones, ones]),
        "must hold 2 times": lambda: dist.all_gather_into_tensor(torch.ones(9), ones),
        "2 times the output": lambda: dist.reduce_scatter_tensor(torch.ones(3), ones),
        "must have 2 tensors": lambda: dist.all_gather([ones], ones),
        "4 rows cannot go": lambda: dist.all_to_all_single(ones, ones, [1, 1], [2, 2]),
        "not one of this group's 2 ranks": lambda: world.broadcast(ones, 2),
        "cannot send to itself": lambda: world.send([ones], rank, 0),
        "tag: it must be": lambda: dist.isend(ones, 1 - rank, tag=-1),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    # What is not overridden has no Gloo behind it.
    with pytest.raises(RuntimeError, match="No backend"):
        dist.ProcessGroup.monitored_barrier(world)
    dist.all_reduce(ones)
    assert ones.tolist() == [2] * 4


def test_a_refused_call_leaves_the_group_usable():
    run(refusals, 2)


def beside_gloo(rank, ranks):
    join(".", rank, ranks, "gloo")
    dist.all_reduce(tensor := torch.ones(1), group=dist.new_group(backend="hear"))
    return tensor.item()


def test_one_encrypted_group_in_a_plain_job_says_so():
    first, _ = succeed(beside_gloo, 2, backend=None)
    assert first.value == 2
    assert "encrypted in this group; groups of other backends are in the clear" in first.stderr
