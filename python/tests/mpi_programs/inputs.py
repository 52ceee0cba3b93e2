"""Inputs of the real programs."""

MELT = "/usr/share/lammps/examples/melt/in.melt"


def hpcc_input(order: int, block: int, rows: int, columns: int) -> str:
    """One value on each line: a single problem, with one choice of every algorithm."""
    problem = [1, order, 1, block, 0, 1, rows, columns, 16.0]
    algorithms = [1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8]
    lines = ["#", "#", "HPL.out", 8, *problem, *algorithms, "#", 0, order, 0, block]
    return "".join(f"{line}\n" for line in lines)
