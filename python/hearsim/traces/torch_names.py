"""What PyTorch calls its element types and its collectives, in profiles and in Chakra traces."""

import re

# The profiler writes a type as ScalarType does in some places, and as C++ does in others.
_SPELLINGS = {
    "float32": ("float",),
    "float64": ("double",),
    "float16": ("half",),
    "bfloat16": ("bfloat16",),
    "int8": ("char", "signed char"),
    "uint8": ("byte", "unsigned char"),
    "int16": ("short", "short int"),
    "uint16": ("uint16", "unsigned short", "short unsigned int"),
    "int32": ("int",),
    "uint32": ("uint32", "unsigned int"),
    "int64": ("long", "long int", "long long"),
    "uint64": ("uint64", "unsigned long", "long unsigned int"),
    "bool": ("bool",),
    "complex64": ("complexfloat", "complex<float>"),
    "complex128": ("complexdouble", "complex<double>"),
}
_DTYPES = {spelling: dtype for dtype, spellings in _SPELLINGS.items() for spelling in spellings}
# A name is of the first kind whose word it holds.
_KINDS = {
    "allreduce": "allreduce",
    "reducescatter": "reduce-scatter",
    "allgather": "all-gather",
    "alltoall": "all-to-all",
    "broadcast": "broadcast",
    "barrier": "barrier",
    "reduce": "reduce",
    "gather": "gather",
    "scatter": "scatter",
    "send": "send",
    "recv": "receive",
}
STAND_INS = {"gather": "all-gather", "scatter": "broadcast"}
STAND_IN_NOTE = "Gathers ran as all-gathers, and scatters as broadcasts of the whole vector."


def dtype_of(name: str) -> str | None:
    """Floats of one byte count as bytes."""
    word = name.lower().removeprefix("c10::")
    return "uint8" if word.startswith(("float8", "float4")) else _DTYPES.get(word)


def kind_of(name: str) -> str | None:
    """Of a name such as `_allgather_base`, `nccl:all_reduce` or `c10d::recv_`."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((kind for word, kind in _KINDS.items() if word in letters), None)
