"""Writes and reads data.h5 in parallel. `check` reads it on one process, without MPI."""

import sys

import h5py
import numpy as np

GRID = np.arange(600 * 400, dtype="f8").reshape(600, 400)
NAMES = {"rows": {}, "columns": {}, "compressed": {"chunks": (100, 100), "compression": "gzip"}}


def check(file):
    for name in (*NAMES, "independent"):
        assert np.array_equal(file[name][...], GRID), name
    print("right")


def in_parallel():
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    rows = np.s_[comm.rank * 600 // comm.size : (comm.rank + 1) * 600 // comm.size]
    columns = np.s_[:, comm.rank :: comm.size]
    with h5py.File("data.h5", "w", driver="mpio", comm=comm) as file:
        for name, options in NAMES.items():
            dataset = file.create_dataset(name, GRID.shape, GRID.dtype, **options)
            own = columns if name == "columns" else rows
            with dataset.collective:
                dataset[own] = GRID[own]
        file.create_dataset("independent", GRID.shape, GRID.dtype)[rows] = GRID[rows]
    with h5py.File("data.h5", "r", driver="mpio", comm=comm) as file:
        for name in NAMES:
            dataset = file[name]
            with dataset.collective:
                assert np.array_equal(dataset[columns], GRID[columns]), name


if sys.argv[1:] == ["check"]:
    with h5py.File("data.h5", "r") as whole:
        check(whole)
else:
    in_parallel()
