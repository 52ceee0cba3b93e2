"""Training on the backend, beside the same training on plain Gloo."""

import functools
import runpy

import pytest
import torch
from safetensors.torch import load_file
from torch.distributed import checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

import hearsim
import hearsim.torch
from torch_jobs import ROOT, run, same_bits, seeded

STEPS = 10


def train(rank, ranks, *arguments):
    """The losses, the last loss scale, and the whole model as this rank has it."""
    example = runpy.run_path(ROOT / "examples/train.py")
    small = f"--steps {STEPS} --width 32 --context 16 --batch 4".split()
    # In float16 the first steps overflow, and must be skipped by all ranks alike.
    training = example["Training"](example["parse"]([*small, "--loss-scale=4194304", *arguments]))
    losses = list(training.losses())
    weights = [
        (each.full_tensor() if hasattr(each, "full_tensor") else each).detach().flatten()
        for each in training.model.parameters()
    ]
    return losses, training.scaler.get_scale(), torch.cat(weights).cpu()


@functools.cache
def trained(ranks, parallel, dtype, backend="hear", **settings):
    return run(train, ranks, "--parallel", parallel, "--dtype", dtype, backend=backend, **settings)


@pytest.mark.parametrize("scheme", ["auto", "scaled"])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 2e-2), ("float16", 5e-3)]
)
@pytest.mark.parametrize("parallel", ["ddp", "fsdp"])
@pytest.mark.parametrize("ranks", [2, 4])
def test_the_loss_follows_gloo_and_replicas_are_identical(
    ranks, parallel, dtype, tolerance, scheme
):
    plain_losses, plain_scale, _ = trained(ranks, parallel, dtype, "gloo")[0]
    (losses, scale, weights), *others = trained(ranks, parallel, dtype, HEAR_FLOAT=scheme)
    assert losses == pytest.approx(plain_losses, abs=tolerance)
    assert losses[-1] < losses[0] - 0.2
    assert scale == plain_scale
    assert dtype != "float16" or scale < 4194304
    assert all(other[1] == scale and same_bits(other[2], weights) for other in others)


def test_hfp_trains_too():
    (losses, _, weights), other = trained(2, "ddp", "float32", HEAR_FLOAT="hfp", HEAR_GAMMA=2)
    assert losses == pytest.approx(trained(2, "ddp", "float32", "gloo")[0][0], abs=1e-3)
    assert same_bits(other[2], weights)


def older_fsdp(rank, ranks):
    torch.manual_seed(0)
    layers = torch.nn.Sequential(torch.nn.Linear(30, 50), torch.nn.Tanh(), torch.nn.Linear(50, 1))
    model = FullyShardedDataParallel(layers, device_id=torch.device("cpu"))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        (loss := model(seeded(rank, (8, 30))).square().mean()).backward()
        optimizer.step()
    return loss.item()


def test_fully_sharded_data_parallel():
    assert run(older_fsdp, 2) == pytest.approx(run(older_fsdp, 2, backend="gloo"), rel=1e-5)


def small_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(30, 8), torch.nn.BatchNorm1d(8))


def gradients_of(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def compiled(rank, ranks):
    model = torch.compile(DistributedDataParallel(small_model()), backend="eager")
    model(seeded(rank, (4, 30))).sin().sum().backward()
    return gradients_of(model)


def uneven_inputs(rank, ranks):
    model = DistributedDataParallel(small_model())
    with model.join(divide_by_initial_world_size=False):
        for step in range(1 + 2 * rank):
            model(seeded(rank + step, (4, 30))).sin().sum().backward()
    return gradients_of(model)


def checkpointed(rank, ranks):
    model = fully_shard(small_model(), mesh=init_device_mesh("cpu", (ranks,)))
    checkpoint.async_save(model.state_dict(), checkpoint_id="saved").result()
    torch.nn.init.zeros_(model[0].weight)
    checkpoint.load(model.state_dict(), checkpoint_id="saved")
    return model[0].weight.full_tensor().detach()


@pytest.mark.parametrize("program", [compiled, uneven_inputs, checkpointed])
def test_programs_give_what_they_give_on_gloo(program):
    for ours, plain in zip(run(program, 2), run(program, 2, backend="gloo"), strict=True):
        assert torch.allclose(ours, plain, atol=1e-6)


def hybrid_gradients(rank, ranks):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("replicas", "shards"))
    model = fully_shard(torch.nn.Linear(30, 2, bias=False), mesh=mesh)
    with pytest.raises(hearsim.InputError, match="group="), hearsim.torch.save_gradients("all"):
        model(seeded(rank, 30)).sum().backward()
    with hearsim.torch.save_gradients("own", group=mesh.get_group("shards")):
        model(seeded(rank, 30)).sum().backward()
    (saved,) = load_file(f"own/rank{rank}.safetensors").values()
    assert torch.equal(saved, seeded(rank, 30).repeat(2))


def test_gradients_of_several_groups_are_not_mixed():
    run(hybrid_gradients, 4)


def save_known_gradients(rank, ranks, folder, by_name):
    layers = torch.nn.Linear(300, 1, bias=False)
    layers.unused = torch.nn.Parameter(torch.ones(5))
    model = DistributedDataParallel(layers, find_unused_parameters=True)
    with hearsim.torch.save_gradients(folder, model if by_name else None):
        model(seeded(rank, 300)).backward()
    with pytest.raises(hearsim.InputError, match="exists"), hearsim.torch.save_gradients(folder):
        pass
    empty = hearsim.torch.save_gradients(folder / "empty", model if by_name else None)
    with pytest.raises(hearsim.InputError, match="put the backward pass inside"), empty:
        pass


@pytest.mark.parametrize(("backend", "by_name"), [("hear", False), ("gloo", True)])
def test_saved_gradients_are_each_ranks_own(backend, by_name, tmp_path, hear):
    folder = tmp_path / "gradients"
    run(save_known_gradients, 2, folder, by_name, backend=backend)
    for rank in range(2):
        saved = load_file(folder / f"rank{rank}.safetensors")
        assert list(saved) == (["module.unused", "module.weight"] if by_name else ["sum000000"])
        values = torch.cat([tensor.flatten() for tensor in saved.values()])
        # DDP divides by the number of ranks before it sums.
        assert torch.equal(values[values != 0], seeded(rank, 300) / (1 if by_name else 2))
    done = hear("precision", "--input", folder, "--json")
    assert done.returncode == 0, done.stderr
