"""How Ctrl-C, SIGTERM and SIGHUP end the `hear` command. Start-up imports this first of all."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_S = 0.02


class Interrupt(KeyboardInterrupt):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def exit_at_once(signal_number: int, _frame: FrameType | None = None) -> None:
    with suppress(OSError):
        os.write(2, b"hear: interrupted\n")
    os._exit(128 + signal_number)


def exit_on_signals() -> None:
    """For the time before and after a command's work, when there is nothing to clean up."""
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, exit_at_once)


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


@contextmanager
def raising_on_signals() -> Iterator[None]:
    """Raise Interrupt inside the block when a signal arrives, and ignore any further one.

    An import is left to finish first, because libraries turn an exception in their start-up into
    an ImportError, swallow it or abort. Python drops an exception that is raised in a finalizer,
    so that one is raised again a moment later.
    """
    received: list[int] = []
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    unraisable_hook = sys.unraisablehook

    def retry_soon() -> None:
        signal.signal(signal.SIGALRM, lambda _, frame: interrupt(received[0], frame))
        signal.setitimer(signal.ITIMER_REAL, _RETRY_S)

    def interrupt(signal_number: int, frame: FrameType | None) -> None:
        received.append(signal_number)
        for number in _SIGNALS:  # a second signal must not cut the clean-up short
            signal.signal(number, signal.SIG_IGN)
        if not _is_importing(frame):
            raise Interrupt(signal_number)
        retry_soon()

    def on_unraisable(failure: "sys.UnraisableHookArgs") -> None:
        if isinstance(failure.exc_value, Interrupt):
            retry_soon()
        else:
            unraisable_hook(failure)

    sys.unraisablehook = on_unraisable
    try:
        for number, handler in handlers.items():
            if (number, handler) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
                signal.signal(number, interrupt)
        yield
    finally:
        sys.unraisablehook = unraisable_hook
        if received:
            signal.setitimer(signal.ITIMER_REAL, 0)
        else:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    if received:  # the block ended before the retry
        raise Interrupt(received[0])
