"""The ways a command or a call fails, and help with wording them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be run. The message names the file, the key and the remedy."""


class RunError(RuntimeError):
    """A valid run did not finish."""


class PadReuseError(RuntimeError):
    """The request would have used a pad or a key twice. Nothing was written."""


class AuthenticationError(RuntimeError):
    """A sealed message or a verified result was altered, dropped, repeated or replayed."""


class Stopped(KeyboardInterrupt):
    """Another thread asked for the work to be ended."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` in front of the message of any of our errors raised inside."""
    try:
        yield
    except (InputError, RunError) as error:
        raise type(error)(f"{where}: {error}") from None


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a typo of, if any is close."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return matches[0] if matches else None
