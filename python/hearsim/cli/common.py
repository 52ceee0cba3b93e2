"""What every command shares: its exit status and how it prints."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, NoReturn, TypeVar

import typer

import hearsim
from hearsim import _native
from hearsim._base.interruption import Interrupt, raising_on_signals
from hearsim.report.formats import to_json

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Report = TypeVar("Report", bound=Mapping[str, object])


def _fail(message: object, status: int) -> NoReturn:
    print(f"hear: {message}", file=sys.stderr)
    raise SystemExit(status)


@contextmanager
def exit_status() -> Iterator[None]:
    """The one place where an exception becomes a message and an exit status."""
    try:
        with raising_on_signals():
            yield
            print(end="", flush=True)
    except BrokenPipeError:
        raise  # Typer ends quietly, as a command before `head` should
    except OSError as error:
        # What is still buffered would fail again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}", 1)
    except (hearsim.InputError, _native.InputError) as error:
        _fail(error, 2)
    except hearsim.RunError as error:
        _fail(error, 1)
    except Interrupt as interrupt:
        notes = getattr(interrupt, "__notes__", [])
        _fail("; ".join(["interrupted", *notes]), 128 + interrupt.signal_number)


def show(report: Report, as_text: Callable[[Report], None], *, as_json: bool) -> None:
    if as_json:
        print(to_json(report), end="", flush=True)
    else:
        as_text(report)
