"""What `hear-message-bench --json` prints, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from hearsim.errors import InputError

Count = Annotated[int, Field(gt=0, le=2**40)]
Seconds = Annotated[float, Field(ge=1e-12, le=1e6)]


class Row(BaseModel):
    bytes: Count
    right: bool


class Chopped(Row):
    chunks: Count
    threads: Count
    tuned_s: Seconds


class PingPong(Chopped):
    native_s: Seconds
    naive_s: Seconds


class Pairs(Row):
    pairs: Count
    window: Count
    native_s: Seconds
    naive_s: Seconds


class Cipher(Row):
    threads: Count
    seal_s: Seconds
    open_s: Seconds


class Stream(Row):
    chunks: Annotated[Count, Field(gt=1)]
    work_s: Seconds
    idle_s: Seconds
    busy_s: Seconds


class Measurements(BaseModel):
    format: Literal[1]
    chop_above_bytes: Annotated[int, Field(ge=0)]
    ping_pong: list[PingPong]
    cipher: list[Cipher]
    stream: list[Stream]
    pairs: list[Pairs] = []
    chopping: list[Chopped] = []
    stencil: list[Row] = []
    allgather: list[Row] = []


def load(source: Path | str | Mapping[str, object]) -> Measurements:
    try:
        if isinstance(source, Mapping):
            found = Measurements.model_validate(source)
        else:
            found = Measurements.model_validate_json(Path(source).read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        problem = f"{where}: {first['msg']}" if where else first["msg"]
        raise InputError(f"{problem}; give the output of hear-message-bench --json") from None

    for name, rows in found:
        if isinstance(rows, list) and not all(row.right for row in rows):
            raise InputError(f"{name}: the benchmark received wrong data, so its times are void")
    distinct: dict[str, set[float]] = {
        "ping_pong": {row.bytes for row in found.ping_pong},
        "cipher": {row.bytes for row in found.cipher if row.threads == 1},
        "stream": {row.bytes / row.chunks for row in found.stream},
    }
    for name, sizes in distinct.items():
        if len(sizes) < 2:
            raise InputError(
                f"{name}: fewer than two sizes; run hear-message-bench without -m or --only"
            )
    return found
