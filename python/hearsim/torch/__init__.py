"""Importing this registers the backend "hear" with torch.distributed."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError(
        "hearsim.torch needs PyTorch; install it with `pip install torch`", name="torch"
    )

from hearsim.torch.gradients import save_gradients
from hearsim.torch.registration import register_backend

register_backend()

__all__ = ["save_gradients"]
