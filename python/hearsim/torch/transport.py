"""A group's Gloo connections. Whatever is given to them is seen by the network."""

from contextlib import suppress
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

from hearsim.errors import RunError
from hearsim.host.arguments import Array, Bytes
from hearsim.torch.threads import preempting_no_thread

# A slot is what Gloo calls a tag: sends and receives match in order, by peer and slot.
SLOTS = 2**31
_UNUSED_SLOTS = 256
"""Reserved for `abort`, which needs a slot on each of the network interfaces that Gloo uses."""
USABLE_SLOTS = SLOTS - _UNUSED_SLOTS

_GLOO_OPS = {"add": dist.ReduceOp.SUM, "multiply": dist.ReduceOp.PRODUCT, "xor": dist.ReduceOp.BXOR}
LANE_OPS = frozenset(_GLOO_OPS)


class Transport:
    def __init__(self, store: dist.Store, rank: int, ranks: int, timeout: timedelta) -> None:
        self.rank, self.ranks, self.timeout = rank, ranks, timeout
        with preempting_no_thread():
            self._gloo = dist.ProcessGroupGloo(store, rank, ranks, timeout)

    def send(self, data: Bytes, peer: int, slot: int) -> dist.Work:
        """It ends only after the peer has posted the receive."""
        return self._open().send([torch.from_numpy(data)], peer, slot)

    def receive(self, room: Bytes, peer: int, slot: int) -> dist.Work:
        """The size must be known to match: on a longer message, Gloo ends the process."""
        return self._open().recv([torch.from_numpy(room)], peer, slot)

    def allreduce(self, lanes: Array, lane_op: str) -> dist.Work:
        """In place, on integers that wrap."""
        options = dist.AllreduceOptions()
        options.reduceOp = _GLOO_OPS[lane_op]
        options.timeout = self.timeout
        return self._open().allreduce([torch.from_numpy(lanes)], options)

    def abort(self) -> None:
        """Closes the connections, so that every wait on them fails, here and on the peers."""
        if (gloo := self._gloo) is None or self.ranks == 1:
            return
        # Gloo has no call for this, but does it when a receive times out.
        for interface in range(len(gloo.options._devices)):
            with suppress(RuntimeError):
                room = torch.from_numpy(np.empty(1, np.uint8))
                never_sent = gloo.recv_anysource([room], USABLE_SLOTS + interface)
                never_sent.wait(timedelta(milliseconds=1))

    def close(self) -> None:
        self._gloo = None

    def _open(self) -> dist.ProcessGroupGloo:
        if (gloo := self._gloo) is None:
            raise RunError("the group has been destroyed")
        return gloo
