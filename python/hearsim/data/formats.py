"""Telling a data file's format, and saying what to do with one that cannot be read."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hearsim.errors import InputError

Format = Literal[".npy", ".npz", ".safetensors", "text"]

BINARY_SUFFIXES = (".npy", ".npz", ".safetensors")
SUFFIXES = (*BINARY_SUFFIXES, ".csv", ".tsv", ".txt")

_SAVE_ARRAY = "save its array with numpy.save"
_NPY_START = b"\x93NUMPY"
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
# A safetensors file opens with its header's length in 8 bytes, so the first four can spell the
# signature of any other format. The header, a JSON object, follows.
_SAFETENSORS_START = re.compile(rb".{4}\0{4}[ \t\r\n]*\{", re.DOTALL)


@dataclass(frozen=True)
class Unsupported:
    """`signature` matches the start of such a file, and of no table of text."""

    what: str
    remedy: str
    suffixes: tuple[str, ...]
    signature: bytes | None = None

    def error(self) -> InputError:
        return InputError(f"this is {self.what}; {self.remedy}")


PYTORCH = Unsupported(
    "a PyTorch pickle, which is never loaded because it can run code",
    "save the tensors as safetensors, with safetensors.torch.save_file(tensors, FILE)",
    (".pt", ".pth", ".ckpt", ".distcp"),
    rb"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46",
)
WORKBOOK = Unsupported(
    "a spreadsheet", "save the sheet as CSV", (".xlsx", ".xls", ".ods"), rb"\xd0\xcf\x11\xe0"
)
_UNSUPPORTED = (
    PYTORCH,
    WORKBOOK,
    Unsupported(
        "a pickle, which is never loaded because it can run code",
        _SAVE_ARRAY,
        (".pkl", ".pickle", ".joblib"),
        rb"\x80[\x02-\x05]",
    ),
    Unsupported(
        "compressed or archived",
        "unpack it first",
        (".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".zip"),
        rb"\x1f\x8b|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|.{257}ustar[ \0]",
    ),
    Unsupported(
        "in HDF5 or netCDF format",
        _SAVE_ARRAY,
        (".h5", ".hdf5", ".nc"),
        rb"\x89HDF|CDF[\x01\x02\x05]",
    ),
    Unsupported("a MATLAB file", _SAVE_ARRAY, (".mat",), rb"MATLAB [\d.]+ MAT-file"),
    Unsupported(
        "a Parquet or Arrow table",
        "save it as CSV, or its values with numpy.save",
        (".parquet", ".arrow", ".feather"),
        rb"PAR1\x15|ARROW1\0",
    ),
    Unsupported(
        "a GGUF or ONNX model",
        "save the tensors as safetensors",
        (".gguf", ".onnx"),
        rb"GGUF[\x01-\x08]\0",
    ),
    Unsupported(
        "only a Git LFS pointer to the data",
        "fetch the data with git lfs pull",
        (),
        rb"version https://git-lfs",
    ),
    Unsupported(
        "raw binary data, which does not state its type and shape",
        "load it with numpy.fromfile, reshape it, and save it with numpy.save",
        (".bin", ".raw"),
    ),
    Unsupported("JSON", f"{_SAVE_ARRAY}, or as CSV", (".json", ".jsonl")),
)


def unsupported_by_suffix(path: Path) -> Unsupported | None:
    return next((kind for kind in _UNSUPPORTED if path.suffix.lower() in kind.suffixes), None)


def detect(path: Path) -> Format:
    """Goes by the content. Raises InputError for a format that is known and is not supported."""
    with path.open("rb") as file:
        start = file.read(512)
    suffix = path.suffix.lower()
    if _SAFETENSORS_START.match(start):
        return ".safetensors"
    # A file that is cut off within its signature is left to its reader to report.
    if start.startswith(_ZIP_STARTS) or (suffix == ".npz" and start.startswith(b"PK")):
        return ".npz"
    if start.startswith(_NPY_START) or (suffix == ".npy" and _NPY_START.startswith(start)):
        return ".npy"
    for kind in _UNSUPPORTED:
        if kind.signature and re.match(kind.signature, start, re.DOTALL):
            raise kind.error()
    if suffix in BINARY_SUFFIXES:
        raise InputError(f"this is not a {suffix} file; save it again, or rename it if it is CSV")
    return "text"
