"""The user's data, in whichever way it was saved, as ranks by elements. See docs/data.md."""

from hearsim.data.array import InputArray
from hearsim.data.opening import open_input

__all__ = ["InputArray", "open_input"]
