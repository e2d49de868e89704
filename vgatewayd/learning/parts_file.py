"""The parts file: which signals belong to which part, for the user to edit."""

import json
from itertools import chain, count
from pathlib import Path
from typing import Literal

from pydantic import Field

from vgatewayd.config.reading import read_toml
from vgatewayd.config.section import Name, Section
from vgatewayd.diagnosis.parts import Parts
from vgatewayd.errors import InputError
from vgatewayd.signals.catalog import Catalog
from vgatewayd.vehicle import require_signal

_HEADING = """\
# The signals of each part. Rename parts, or move signals between them, and then learn again with
# --parts. A signal that is left out is not judged by the model.
version = 1

[parts]
"""


class PartsFile(Section):
    version: Literal[1] = 1
    parts: dict[Name, tuple[str, ...]] = Field(min_length=1)


def read_parts(path: Path, catalog: Catalog) -> Parts:
    parts = read_toml(path, PartsFile).parts
    owners: dict[str, str] = {}
    for part, names in parts.items():
        for name in names:
            require_signal(catalog, name, f"{path}: {part}")
            if owners.setdefault(name, part) != part:
                raise InputError(
                    f'{path}: "{name}" is in both {owners[name]} and {part}; keep it in one'
                )
    return {part: tuple(dict.fromkeys(names)) for part, names in parts.items() if names}


def write_parts(parts: Parts, path: Path) -> Path:
    """Gives where it went: beside a file that differs, since the user may have edited that."""
    lines = [
        "\n".join([f"{_quoted(part)} = [", *(f"    {_quoted(name)}," for name in names), "]\n"])
        for part, names in parts.items()
    ]
    content = (_HEADING + "".join(lines)).encode()
    try:
        names = chain([path], (path.with_suffix(f".new{n or ''}.toml") for n in count()))
        path = next(name for name in names if not name.exists() or name.read_bytes() == content)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    return path


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
