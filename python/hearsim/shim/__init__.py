"""Running MPI programs under libhear.so, which encrypts their reductions."""

from hearsim.shim.key_file import keygen
from hearsim.shim.launching import Launch, launch, prepare_launch
from hearsim.shim.libraries import MPIS, shim_path

__all__ = ["MPIS", "Launch", "keygen", "launch", "prepare_launch", "shim_path"]
