"""Writes the files that a user names, so that nothing is lost and nothing leaks."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vgatewayd.core.errors import InputError

Recogniser = Callable[[Path], bool]

PRIVATE, PRIVATE_FOLDER, PRIVATE_UMASK = 0o600, 0o700, 0o077
_START_BYTES = 2**16


def require_writable(
    out: Path, inputs: Iterable[Path | None], is_replaceable: Recogniser, force: bool
) -> None:
    """Check an output path before the work, so that writing cannot fail or destroy a file."""
    with writing(out):
        if out.is_dir():
            raise InputError(f"{out}: is a folder; give the name of a file")
        if not os.access(out if out.exists() else out.parent, os.W_OK):
            raise InputError(f"{out}: cannot be written; {out.parent} must be a folder open to you")
        if any(_is_same_file(out, other) for other in inputs if other):
            raise InputError(f"{out}: is named twice, and would be lost; give another name")
        if out.is_file() and out.stat().st_size and not (force or is_replaceable(out)):
            raise InputError(
                f"{out}: exists, and would be lost; give another name, or replace it with --force"
            )


def require_model_writable(
    out: Path, inputs: list[Path | None], is_model: Recogniser, force: bool
) -> None:
    """Also checks the `old_version` path, to which any model at `out` will move."""
    require_writable(out, inputs, is_model, force)
    with writing(out):
        if out.is_file() and is_model(out):
            require_writable(old_version(out), inputs, is_model, force)


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def start_of(path: Path) -> bytes:
    """Enough of a file to tell its kind."""
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def has_mark(mark: bytes) -> Recogniser:
    return lambda path: mark in start_of(path)


def has_metadata(key: str) -> Recogniser:
    """Recognises a safetensors file by its first key, even if the rest is damaged."""
    return has_mark(f'{{"__metadata__":{{"{key}":'.encode())


def old_version(path: Path) -> Path:
    return Path(f"{path}.old")


@contextmanager
def keeping_old(path: Path, is_worth_keeping: Recogniser = Path.is_file) -> Iterator[None]:
    """If the block changes the file, what it held is kept as its `old_version`."""
    if not (path.is_file() and is_worth_keeping(path)):
        yield
        return
    copy = path.with_name(f".{path.name}.{os.getpid()}.old")
    try:
        with open(copy, "wb", opener=open_private) as file:
            file.write(path.read_bytes())
        with suppress(PermissionError):  # FAT has no permissions.
            shutil.copystat(path, copy)
    except OSError:
        copy.unlink(missing_ok=True)
        raise
    try:
        yield
    finally:
        if filecmp.cmp(path, copy, shallow=False):
            copy.unlink()
        else:
            copy.replace(old_version(path))


def open_private(path: str, flags: int) -> int:
    """An `opener` for a file that only its owner may read, also if it is there already."""
    descriptor = os.open(path, flags, PRIVATE)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        with suppress(PermissionError):  # FAT has no permissions.
            os.fchmod(descriptor, PRIVATE)
    return descriptor


def make_private(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):  # It may be gone, or on a file system that has no permissions.
            if (mode := path.stat().st_mode) & PRIVATE_UMASK:
                path.chmod(mode & ~PRIVATE_UMASK)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
