"""The host library on NumPy arrays: make keys, encrypt per rank, combine without keys, decrypt."""

from hearsim.host.call import Call
from hearsim.host.ciphertext import Ciphertext, combine
from hearsim.host.communicator import Communicator, allreduce, local_communicators
from hearsim.host.plan import Plan, Plane, Round
from hearsim.host.streams import SEGMENT_BYTES, OpeningStream, SealingStream

__all__ = [
    "SEGMENT_BYTES",
    "Call",
    "Ciphertext",
    "Communicator",
    "OpeningStream",
    "Plan",
    "Plane",
    "Round",
    "SealingStream",
    "allreduce",
    "combine",
    "local_communicators",
]
