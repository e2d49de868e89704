"""Failures that the user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Bad input or config. The message gives the file, the place, the cause and what to do.

    The command line prints it without a traceback, and exits with status 2.
    """


@contextmanager
def within(config: Path | None) -> Iterator[None]:
    """Add the config file's name to an error that names only one of its tables."""
    try:
        yield
    except InputError as error:
        if config and str(error).startswith(("[", "bus ", "route ")):
            raise InputError(f"{config}: {error}") from error
        raise
