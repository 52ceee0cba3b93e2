"""Running one engine process and reading the JSON lines that every engine prints."""

import json
import os
import re
import selectors
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import IO, Any

from hearsim.errors import InputError, RunError, Stopped

Record = dict[str, Any]

_GRACE_S = 2
_POLL_S = 0.05
_LOG_TAIL_BYTES = 16 * 1024
_SST_FATAL = re.compile(r"FATAL: .*")
_BANNER = re.compile(r"^-{20,}\n(.*?)\n-{20,}$", re.MULTILINE | re.DOTALL)  # Open MPI's messages


@dataclass
class _Output:
    records: list[Record] = field(default_factory=list)
    failure: Record | None = None
    last_text: str = ""


def _lines(process: subprocess.Popen[bytes], stop: Event) -> Iterator[bytes]:
    """What the process prints until it exits. Raises Stopped once `stop` is set."""
    pending = bytearray()
    with selectors.DefaultSelector() as selector:
        if process.stdout:
            selector.register(process.stdout, selectors.EVENT_READ)
        while not stop.is_set():
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
                    yield bytes(pending)
                    return
                continue
            for key, _ in selector.select(_POLL_S):
                if not (chunk := os.read(key.fd, 2**16)):
                    selector.unregister(key.fileobj)
                pending += chunk
                if b"\n" in chunk:
                    *lines, pending = pending.split(b"\n")
                    yield from map(bytes, lines)
    raise Stopped


def _read_output(lines: Iterable[bytes], on_progress: Callable[[float], None]) -> _Output:
    output = _Output()
    for line in lines:
        text = line.decode(errors="replace").strip()
        record = None
        # A line that a crash cut short counts as text; its node is then reported missing.
        with suppress(json.JSONDecodeError):
            record = json.loads(text) if text.startswith("{") else None
        if record is None:
            output.last_text = text or output.last_text
        elif "progress" in record:
            on_progress(record["progress"])
        elif "error" in record:
            output.failure = output.failure or record
        else:
            output.records.append(record)
    return output


def read_records(path: Path) -> list[Record]:
    with path.open("rb") as lines:
        return _read_output(lines, lambda fraction: None).records


def tail_of(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
    return log.read().decode(errors="replace")


def _last_message(log: IO[bytes]) -> str:
    text = tail_of(log)
    if fatal := _SST_FATAL.findall(text):
        return str(fatal[-1])
    text = _BANNER.sub(lambda banner: " ".join(banner[1].split()), text)
    # A backtrace often follows the message that explains it.
    frames = ("Backtrace", "->", "#", "(backtrace")
    lines = (line.strip() for line in text.splitlines())
    messages = [line for line in lines if line and not line.startswith(frames)]
    return messages[-1] if messages else ""


def end_process_group(process: subprocess.Popen[bytes]) -> None:
    """End the engine and whatever it started."""
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_S)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _describe_exit(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the engine was killed, perhaps for lack of memory"
    if status < 0:
        return f"the engine died of signal {-status} ({signal.strsignal(-status)})"
    return f"the engine exited with status {status}"


def run_engine(
    command: Sequence[str],
    on_progress: Callable[[float], None],
    environment: Mapping[str, str] | None = None,
    stop: Event | None = None,
) -> list[Record]:
    """Return the per-node records. However this ends, it leaves no process behind."""
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                process_group=0,
                env=environment,
            )
        except OSError as error:
            raise RunError(f"cannot start {command[0]}: {error.strerror}") from None
        with process:
            try:
                output = _read_output(_lines(process, stop or Event()), on_progress)
                status = process.wait()
            except KeyboardInterrupt as interrupt:
                if message := _last_message(log):
                    interrupt.add_note(f"the engine's last message: {message}")
                raise
            finally:
                end_process_group(process)
        if output.failure:
            kind = InputError if output.failure.get("bad_input") else RunError
            raise kind(output.failure["error"])
        if status != 0:
            message = _last_message(log) or output.last_text
            raise RunError(_describe_exit(status) + (f": {message}" if message else ""))
    return output.records
