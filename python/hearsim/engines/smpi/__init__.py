"""Building real MPI programs for SimGrid's SMPI, and running them there."""
