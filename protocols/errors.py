"""The one kind of error that commands show without a traceback."""

import difflib
import io
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Something the user can put right. The message names the cause and the cure."""


class TooFewTrials(UserError):
    """The data are sound, but there are not enough of them to analyse."""


class DataWarning(UserWarning):
    """Something about the data that the user should know, though the work goes on."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or else all of them."""
    options = list(choices)
    nearest = difflib.get_close_matches(word.lower(), options, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(options)}."


@contextmanager
def reported_errors() -> Iterator[None]:
    """End a command with the message alone when the fault is the user's or the file system's."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows pipe has no Δ or →
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Note: {message}", file=sys.stderr)
            yield
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
