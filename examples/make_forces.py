"""Write forces.npy, a made-up input for docs/tutorial-analyst.md.

Each row is one rank's contribution to the forces on 2,048 particles, and an allreduce would sum the
rows. The forces span five powers of ten, and a rank that has no neighbour of a particle contributes
zero.
"""

import numpy as np

RANKS = 32
PARTICLES = 2048
SHARE_OF_ZEROS = 0.02


def main() -> None:
    random = np.random.default_rng(1)
    magnitudes = 10 ** random.uniform(-5, 0, PARTICLES)
    forces = magnitudes * random.normal(size=(RANKS, PARTICLES))
    forces[random.random(forces.shape) < SHARE_OF_ZEROS] = 0
    np.save("forces.npy", forces.astype(np.float32))


if __name__ == "__main__":
    main()
