"""Telling the three kinds of measurement file apart."""

from pathlib import Path

from hearsim._base.text_files import MAX_TABLE_BYTES, read_text
from hearsim.calibration.measurements import Job, Measurements
from hearsim.calibration.readers import nccl_tests, osu, table
from hearsim.errors import InputError, located


def read_measurements(path: Path, stated: Job, base: Job) -> Measurements:
    """The job that the user `stated`, and after it the `base`, fill in for the file.

    Each reader decides whether the file's own description of its job overrides `stated`.
    """
    with located(str(path)):
        lines = read_text(path, MAX_TABLE_BYTES).split("\n")
        for reader in (osu, nccl_tests, table):
            if reader.recognises(lines):
                measurements: Measurements = reader.read(lines, stated, base)
                if not measurements.times_s:
                    raise InputError("it holds no allreduce time; was the run or the file cut off?")
                return measurements
        raise InputError(
            "this is not the output of osu_allreduce or of nccl-tests, nor a table with the "
            "columns nodes, ranks_per_node, algorithm, bytes and time_us"
        )
