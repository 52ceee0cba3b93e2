"""through_ctypes.py LIBRARY PREFIX: does what broadcast.c does, by the library's handle."""

import ctypes
import sys

library, prefix = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), sys.argv[2]
if hasattr(library, "ompi_mpi_comm_world"):
    world, byte = library.ompi_mpi_comm_world, library.ompi_mpi_byte
else:
    world, byte = 0x44000000, 0x4C00010D
rank, text = ctypes.c_int(), ctypes.create_string_buffer(32)
library[f"{prefix}_Init"](None, None)
library[f"{prefix}_Comm_rank"](world, ctypes.byref(rank))
if rank.value == 0:
    text.value = b"the marker"
library[f"{prefix}_Bcast"](text, len(text), byte, 0, world)
if rank.value == 1:
    print(text.value.decode())
library[f"{prefix}_Finalize"]()
