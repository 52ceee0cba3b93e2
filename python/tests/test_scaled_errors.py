"""`scaled` has the errors that its design predicts, on the gradients of a small network."""

import numpy as np
import pytest

from hearsim import precision

# By gamma, the L2, p99 and worst error of a NumPy prototype of the scheme. Its gradients were those
# of the same network on the UCI optical digits, which are not bundled.
PREDICTED = {
    ("float32", 32): {0: (3e-8, 9e-6, 6e-4), 16: (3e-8, 4e-8, 6e-8)},
    ("float32", 1024): {0: (6e-8, 3e-5, 2e-3), 16: (3e-8, 4e-8, 8e-8)},
    ("bfloat16", 32): {0: (2e-3, 1, 1), 5: (2e-3, 5e-2, 1), 16: (2e-3, 3e-3, 4e-3)},
    ("bfloat16", 1024): {0: (1e-2, 1, 1), 5: (2e-3, 9e-1, 1), 16: (2e-3, 3e-3, 1e-2)},
}
RANKS = 32


def digits(random, count):
    """Noisy images of 8 by 8 pixels in ten classes, with a blank margin as handwriting has."""
    labels = random.integers(10, size=count)
    ink = np.sin(np.linspace(0, np.pi, 8))
    shapes = random.uniform(size=(10, 64)) * np.outer(0.5 + ink / 2, ink).ravel()
    images = np.clip(2 * shapes[labels] + random.normal(-0.45, 0.2, (count, 64)), 0, 1)
    return np.round(16 * images) / 16, np.eye(10)[labels]


def gradient(weights, images, targets):
    """Of the cross entropy of a ReLU network with one hidden layer."""
    hidden = np.maximum(images @ weights[0] + weights[1], 0)
    odds = np.exp(hidden @ weights[2] + weights[3])
    outer = (odds / odds.sum(axis=1, keepdims=True) - targets) / len(images)
    inner = outer @ weights[2].T * (hidden > 0)
    return [images.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)]


@pytest.fixture(scope="module")
def gradients(tmp_path_factory):
    """Each rank's, on its share of the images, after 200 steps of training."""
    random = np.random.default_rng(2)
    images, targets = digits(random, 56 * RANKS)
    first, second = random.normal(0, 0.15, (64, 128)), random.normal(0, 0.1, (128, 10))
    weights = [first, np.zeros(128), second, np.zeros(10)]
    for _ in range(200):
        batch = random.integers(len(images), size=128)
        steps = gradient(weights, images[batch], targets[batch])
        weights = [weight - 0.2 * step for weight, step in zip(weights, steps, strict=True)]
    shares = (gradient(weights, images[r::RANKS], targets[r::RANKS]) for r in range(RANKS))
    path = tmp_path_factory.mktemp("network") / "gradients.npy"
    np.save(path, np.array([np.concatenate(share, axis=None) for share in shares], np.float32))
    return path


@pytest.mark.parametrize(("dtype", "ranks"), PREDICTED)
def test_errors_are_as_predicted(gradients, dtype, ranks):
    predicted = PREDICTED[dtype, ranks]
    options = {"dtype": dtype, "ranks": ranks, "scheme": "scaled", "gamma": list(predicted)}
    rows = precision.compare(input=gradients, **options)["rows"]
    for row, (l2, *by_element) in zip(rows, predicted.values(), strict=True):
        assert l2 / 2 < row["l2_error"] < l2 * 2, row["gamma"]
        # How small the smallest elements of a block are depends on the images.
        for statistic, error in zip(("p99", "worst"), by_element, strict=True):
            measured = row["error_of_magnitudes"][statistic]
            assert error / 10 < measured < error * 10, (row["gamma"], statistic)
