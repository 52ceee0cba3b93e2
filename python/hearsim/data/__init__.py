"""The user's data, in whichever way it was saved, as ranks by elements. See docs/data.md."""

from hearsim.data.array import InputArray, Span
from hearsim.data.opening import open_input, open_tensors
from hearsim.data.tensors import REAL_TYPES, Tensors

__all__ = ["REAL_TYPES", "InputArray", "Span", "Tensors", "open_input", "open_tensors"]
