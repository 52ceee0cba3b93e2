"""What an observer on the network learns. Each function returns what its command's --json prints.

`progress` is told a label and the fraction done, and `out` names a folder for JSON, CSV and a plot.
"""

from hearsim.security.auditing import audit
from hearsim.security.guessing import map_adversary
from hearsim.security.noises import compare_noise
from hearsim.security.pairs import distinguish
from hearsim.security.products import product_growth

__all__ = ["audit", "compare_noise", "distinguish", "map_adversary", "product_growth"]
