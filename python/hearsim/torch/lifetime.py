"""The start and the end of a group, which for the default group are those of the job."""

import json
import os
import socket
import sys
from datetime import timedelta
from typing import Any

import numpy as np

from hearsim.errors import AuthenticationError, RunError
from hearsim.host.arguments import Bytes
from hearsim.torch import movement
from hearsim.torch.group import Collective, Group
from hearsim.torch.messages import Channel
from hearsim.torch.notices import say
from hearsim.torch.recording import Recorder, write_job_file
from hearsim.torch.report import write_report

_LENGTH_BYTES = 8
_TIMEOUT_DURING_AN_EXCEPTION = timedelta(seconds=10)


def _length_of(data: Bytes) -> Bytes:
    return np.array([data.size], "<i8").view(np.uint8)


def _room_for(length: Bytes) -> Bytes:
    return np.empty(length.view("<i8")[0], np.uint8)


def _gather_to_rank_0(channel: Channel, value: object) -> list[Any]:
    """Every rank's value on rank 0, and an empty list on the others."""
    own = np.frombuffer(json.dumps(value).encode(), np.uint8)
    lengths = list(np.empty((channel.ranks if channel.rank == 0 else 0, _LENGTH_BYTES), np.uint8))
    movement.gather(channel, _length_of(own), lengths, 0)
    rooms = list(map(_room_for, lengths))
    movement.gather(channel, own, rooms, 0)
    return [json.loads(room.tobytes()) for room in rooms]


def _broadcast_from_rank_0(channel: Channel, text: bytes) -> bytes:
    data = np.frombuffer(text, np.uint8)
    length = _length_of(data)
    movement.broadcast(channel, length, 0)
    data = data if channel.rank == 0 else _room_for(length)
    movement.broadcast(channel, data, 0)
    return data.tobytes()


def _begin_recording(world: Group) -> None:
    """Ranks can differ in their working directory and in what %j stands for, so all take the
    folder that rank 0 chooses."""
    job, name = world.job, world.public_name[:12]
    hosts = _gather_to_rank_0(world.channel, socket.gethostname())
    chosen = write_job_file(job.settings.record_path, name, hosts) if hosts else b""
    if folder := _broadcast_from_rank_0(world.channel, chosen):
        job.recorder = Recorder(folder, name, world.rank, world.ranks)


def begin_group(group: Group, *, is_default: bool) -> None:
    """A first call shows that all ranks have the key, and that none is still connecting."""

    def run() -> None:
        if is_default and group.job.settings.record_path:
            _begin_recording(group)

    group.start([Collective("the making of a group", run)]).wait()


def _write_report(world: Group, timeout: timedelta | None) -> None:
    job = world.job

    def run() -> None:
        if tallies := _gather_to_rank_0(world.channel, job.tally.as_dict()):
            write_report(job.settings, job.tally.start_time, tallies)

    try:
        world.start([Collective("destroy_process_group", run)], timeout).wait()
    except (AuthenticationError, RunError):
        if world.rank == 0:
            path = os.fsdecode(job.settings.report_path)
            limit_s = (timeout or world.transport.timeout).total_seconds()
            say(
                f"HEAR_REPORT: {path} is not written. All ranks must end without an error, and "
                f"within {limit_s:g} s of each other, but: {world.failure}"
            )


def end_group(group: Group, *, is_default: bool, at_exit: bool) -> None:
    """Lets the calls under way finish, and with the default group the recording and the report."""
    if group.is_in_forked_child:
        return
    if at_exit and hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        group.fail(RunError("the process ends by an exception"))
    # If an exception is on its way out, the other ranks may never come, and must not delay it.
    is_handling = not isinstance(sys.exception(), SystemExit | None)
    timeout = _TIMEOUT_DURING_AN_EXCEPTION if is_handling else None
    group.finish_calls(timeout.total_seconds() if timeout else None)
    job = group.job
    if is_default and job.recorder and not group.failure:
        job.recorder.finish()
    if is_default and job.settings.report_path:
        _write_report(group, timeout)
    group.close()
