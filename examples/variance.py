"""The variance of samples that are spread over ranks, as in section 5.4 of the HEAR paper.

The network can only add, so each rank squares its own samples before it encrypts. The paper takes
the mean to be zero; here a first reduction finds it, which also avoids the cancellation in
E[X^2] - E[X]^2.

Usage: python examples/variance.py [SAMPLES.npy ...], with one file for each rank.
"""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import hearsim


def variance(samples: Sequence[NDArray[np.float64]]) -> float:
    total, count = hearsim.allreduce([np.array([own.sum(), own.size]) for own in samples])
    mean = total / count
    squares = hearsim.allreduce([np.square(own - mean).sum() for own in samples])
    return float(squares / count)


def main(paths: Sequence[str]) -> None:
    if paths:
        samples = [np.load(path).astype(np.float64) for path in paths]
    else:
        random = np.random.default_rng(1)
        samples = [random.normal(100, 3, size=1000 + rank) for rank in range(8)]
    print(variance(samples))


if __name__ == "__main__":
    main(sys.argv[1:])
