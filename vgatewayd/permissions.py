"""Files that may hold the VIN or the position are the owner's alone."""

import os
from contextlib import suppress
from pathlib import Path

PRIVATE_FILE, PRIVATE_FOLDER, PRIVATE_UMASK = 0o600, 0o700, 0o077


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, PRIVATE_FILE)


def make_private(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):  # It may be gone, or on a file system that has no modes.
            if (mode := path.stat().st_mode) & PRIVATE_UMASK:
                path.chmod(mode & ~PRIVATE_UMASK)
