"""What a PyTorch job shows to the network, and how its groups get their keys."""

import json
import os
import socket
import struct
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist

import hearsim
from captures import ISOLATED, require_capturing, tcp_streams
from hearsim.torch.transport import Transport
from torch_jobs import attempt, errors, join, run, run_command, succeed, torchrun_command

PROGRAMS = Path(__file__).parent / "torch_programs"


@pytest.fixture
def key(tmp_path):
    return hearsim.keygen(tmp_path / "key")


@pytest.mark.parametrize(
    ("backend", "scheme"), [("gloo", "auto"), ("hear", "auto"), ("hear", "scaled")]
)
def test_a_capture_shows_every_marker_or_none(backend, scheme, key, tmp_path):
    require_capturing(tmp_path)
    capture = tmp_path / "job.pcap"
    command = [*ISOLATED, capture, *torchrun_command(2, PROGRAMS / "markers.py", backend)]
    done = run_command(command, tmp_path, HEAR_FLOAT=scheme, HEAR_KEY_FILE=key)
    assert done.returncode == 0, done.stderr
    names, traffic = (tmp_path / "names").read_text().split(), b"".join(tcp_streams(capture))
    assert len(names) == 25
    shown = [name for name in names if f"MARKER:{name}:".encode() in traffic]
    assert shown == (names if backend == "gloo" else [])
    assert len(traffic) > 25 * 2048
    assert key.read_bytes().strip() not in traffic


def test_restarted_workers_have_new_pads_and_end_quietly(key, tmp_path):
    command = torchrun_command(2, "--max-restarts=1", PROGRAMS / "restarting.py")
    done = run_command(command, tmp_path, HEAR_KEY_FILE=key, HEAR_REPORT="report.json")
    assert done.returncode == 0, done.stderr
    lanes = [np.fromfile(file, np.uint32) for file in tmp_path.glob("lanes-*")]
    assert np.unique(lanes).size == 4 * 64
    after_restart = done.stderr.rpartition("hear: ")[2]
    assert after_restart.splitlines()[0].endswith("Keys are authenticated.")
    assert not any(word in after_restart for word in ("leak", "Traceback", "terminate"))
    assert json.loads((tmp_path / "report.json").read_text())["bound_to_job"]


def ciphertexts_of_zeros(rank, ranks):
    """From two calls in each of two groups, and all that again on the store that they have used."""
    seen, allreduce = [], Transport.allreduce

    def spy(self, lanes, lane_op):
        seen.append(lanes.copy())
        return allreduce(self, lanes, lane_op)

    Transport.allreduce = spy
    store = dist.FileStore("kept", -1)
    for _ in range(2):
        dist.init_process_group("hear", store=store, rank=rank, world_size=ranks)
        for group in (None, dist.new_group()) * 2:
            dist.all_reduce(zeros := torch.zeros(50, dtype=torch.int64), group=group)
            assert not zeros.any()
        dist.destroy_process_group()
    return seen


def test_no_pad_comes_twice():
    seen = run(ciphertexts_of_zeros, 3, backend=None)
    assert np.unique(seen).size == 3 * 8 * 50


def in_a_forked_child(rank, ranks):
    if (child := os.fork()) == 0:
        try:
            dist.all_reduce(torch.ones(1))
        except hearsim.PadReuseError:
            dist.destroy_process_group()
            os._exit(7)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    dist.barrier()
    return status


def test_a_forked_child_cannot_use_its_parents_key():
    assert run(in_a_forked_child, 2) == [7, 7]


def nothing(rank, ranks):
    pass


@pytest.mark.parametrize(
    ("odd_rank", "setting", "message"),
    [
        (3, "HEAR_KEY_FILE=other", "HEAR_KEY_FILE differs"),
        (0, "HEAR_KEY_FILE=other", "HEAR_KEY_FILE differs"),
        (2, "HEAR_KEY_FILE=", "HEAR_KEY_FILE differs"),
        (1, "HEAR_FLOAT=scaled", "rank 0 has HEAR_FLOAT=auto and this rank HEAR_FLOAT=scaled"),
        (3, "HEAR_REPORT=report.json", "disagree on a setting"),
        (2, "HEAR_JOB_ID=another", "belongs to another job"),
        (2, "HEAR_KEY_FILE=missing", "cannot be read: No such file"),
        (0, "HEAR_GAMMA=many", "HEAR_GAMMA: 'many' is not a whole number"),
    ],
)
def test_one_odd_rank_stops_all_at_the_start(odd_rank, setting, message, key, tmp_path):
    hearsim.keygen(tmp_path / "other")
    name, value = setting.split("=")
    odd = {odd_rank: {name: tmp_path / value if value and "KEY" in name else value}}
    for error in errors(nothing, 5, of_rank=odd, HEAR_KEY_FILE=key, HEAR_JOB_ID="job"):
        assert message in error


def store_after_failure(rank, ranks):
    with pytest.raises((hearsim.InputError, hearsim.RunError), match="cannot be read"):
        join(".", rank, ranks)
    return Path("store").read_bytes()


def test_a_key_given_in_place_of_its_file_stays_out_of_the_store():
    odd = {1: {"HEAR_KEY_FILE": "5ec2e7" * 10}}
    for entries in run(store_after_failure, 2, backend=None, of_rank=odd):
        assert b"cannot be read" in entries
        assert b"5ec2e7" * 10 not in entries


def mixed_backends(rank, ranks):
    join(".", rank, ranks, ["hear", "gloo"][rank], timeout_s=2)


def test_a_rank_on_plain_gloo_gets_no_connection():
    assert 'that all use the backend "hear"' in errors(mixed_backends, 2, backend=None)[0]


class AlteringStore(dist.Store):
    """A store of the program's own, which flips a bit in the entries of one kind."""

    def __init__(self, kind):
        super().__init__()
        self.kind, self.file = kind, dist.FileStore("altered", -1)

    def set(self, name, value):
        value = bytearray(value)
        if f"/{self.kind} " in name and len(value) > 60:
            value[60] ^= 1
        self.file.set(name, bytes(value))

    def get(self, name):
        return self.file.get(name)

    def add(self, name, amount):
        return self.file.add(name, amount)

    def wait(self, names, timeout=timedelta(seconds=60)):
        self.file.wait(names, timeout)


def through_a_python_store(rank, ranks, kind):
    store, timeout = AlteringStore(kind), timedelta(seconds=3 if kind else 60)
    dist.init_process_group("hear", store=store, rank=rank, world_size=ranks, timeout=timeout)
    dist.barrier()
    dist.destroy_process_group()


def test_any_store_serves_unless_it_alters_the_exchange(key):
    succeed(through_a_python_store, 2, None, backend=None, HEAR_KEY_FILE=key)
    for kind in ("answer", "handover"):
        for error in errors(through_a_python_store, 2, kind, backend=None, HEAR_KEY_FILE=key):
            assert "key exchange" in error


def altered_on_the_way(rank, ranks, method, call):
    """Rank 0's transport flips a bit in whatever is long."""
    original = getattr(Transport, method)

    def alter(self, data, *rest):
        if rank == 0 and data.nbytes > 1000:
            data.view(np.uint8)[500] ^= 1
        return original(self, data, *rest)

    setattr(Transport, method, alter)
    tensor = torch.ones(5000)
    {
        "sum": lambda: dist.all_reduce(tensor),
        "max": lambda: dist.all_reduce(tensor, dist.ReduceOp.MAX),
        "broadcast": lambda: dist.broadcast(tensor, 0),
        "send": lambda: (dist.recv if rank else dist.send)(tensor, 1 - rank),
    }[call]()


@pytest.mark.parametrize(
    ("method", "call"),
    [("allreduce", "sum"), ("send", "max"), ("send", "broadcast"), ("send", "send")],
)
def test_altered_data_is_an_error(method, call):
    outcomes = attempt(altered_on_the_way, 2, method, call, HEAR_FLOAT="scaled", HEAR_VERIFY=1)
    assert outcomes[1].error.startswith("AuthenticationError")


def replayed(rank, ranks):
    earlier, send = {}, Transport.send
    Transport.send = lambda self, data, peer, slot: send(
        self, earlier.setdefault(slot, data), peer, slot
    )
    for _ in range(2):
        (dist.recv if rank else dist.send)(torch.ones(10), 1 - rank)


def test_a_replayed_message_is_an_error():
    assert attempt(replayed, 2)[1].error.startswith("AuthenticationError")


def bytes_sent():
    """By this process, on all its TCP connections, as the kernel counts them."""
    total = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError), socket.fromfd(int(descriptor.name), 0, socket.SOCK_STREAM) as each:
            info = each.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 216)
            sent, sent_again = struct.unpack_from("QQ", info, 200)
            total += sent - sent_again
    return total


def traffic(rank, ranks, dtype):
    tensor, shares = torch.ones(2**20, dtype=dtype), []
    for call in (dist.all_reduce, lambda tensor: dist.broadcast(tensor, 0)):
        before = bytes_sent()
        call(tensor)
        dist.barrier()
        shares.append((bytes_sent() - before) / tensor.nbytes)
    return shares


@pytest.mark.parametrize(
    ("scheme", "dtype"), [("scaled", torch.float32), ("auto", torch.bfloat16)], ids=str
)
@pytest.mark.parametrize("ranks", [2, 8])
def test_a_ranks_traffic_is_flat_in_the_number_of_ranks(ranks, scheme, dtype):
    for summing, broadcasting in run(traffic, ranks, dtype, HEAR_FLOAT=scheme):
        assert 1 <= summing / (2 * (ranks - 1) / ranks) < 1.06
        assert broadcasting < 2.01
