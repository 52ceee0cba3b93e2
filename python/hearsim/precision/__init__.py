"""The error of each float scheme against MPFR. Each function returns what its command prints."""

from hearsim.precision.comparison import compare
from hearsim.precision.paper import figure3, round_trip
from hearsim.precision.recommendation import recommend

__all__ = ["compare", "figure3", "recommend", "round_trip"]
