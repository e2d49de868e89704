"""The model file: arrays in safetensors, the rest as JSON in its header, and a checksum of both."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open

from vgatewayd.config.signal import StatedRole
from vgatewayd.diagnosis.learned import Learned, PaperLearned
from vgatewayd.diagnosis.parts import Parts
from vgatewayd.errors import InputError
from vgatewayd.frames import Array
from vgatewayd.sensors.rules import Rule
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.signal import Signal

VERSION = "1"
_AGAIN = "make a new one with `vgatewayd learn`"
_KEY = "vgatewayd"  # One key holds all the text: several would be written in no fixed order.


class Coding(NamedTuple):
    """How a DBC turns a signal's bits into its value."""

    start_bit: int
    scale: float
    offset: float

    @classmethod
    def of(cls, signal: Signal) -> "Coding":
        return cls(signal.start_bit, signal.scale, signal.offset)

    def __str__(self) -> str:
        return f"start bit {self.start_bit}, scale {self.scale:g} and offset {self.offset:g}"


class Header(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_inf_nan="constants")

    method: Literal["rebound", "healthy", "paper"]
    hours: float
    rules: dict[str, Rule]
    parts: Parts
    codings: dict[str, Coding]
    signals: tuple[str, ...]
    learned_parts: tuple[str, ...]
    roles: dict[str, StatedRole] = {}


@dataclass(frozen=True)
class Model:
    hours: float  # of healthy driving that it was learned from
    rules: dict[str, Rule]
    parts: Parts
    codings: dict[str, Coding]  # of every signal that it names
    signals: tuple[str, ...] = ()  # in the order of `learned`
    learned_parts: tuple[str, ...] = ()  # likewise
    learned: Learned | PaperLearned | None = None  # None if there was too little data
    path: Path | None = None
    roles: dict[str, StatedRole] = field(default_factory=dict)  # as the parts file states them

    def check_fit(self, catalog: Catalog) -> None:
        """Give the catalog the stated roles, and refuse it if it decodes a signal otherwise."""
        catalog.state_roles(self.roles)
        mend = f"give the DBC that it was learned with, or {_AGAIN}"
        for name, coding in self.codings.items():
            try:
                column = catalog.column(name)
            except KeyError:
                raise InputError(
                    f'{self.path}: needs the signal "{name}", which no DBC has; {mend}'
                ) from None
            if (given := Coding.of(catalog.signals[column])) != coding:
                raise InputError(
                    f'{self.path}: learned "{name}" with {coding}, but the DBC has {given}; {mend}'
                )


_METHODS: dict[str, Any] = {"rebound": type(None), "healthy": Learned, "paper": PaperLearned}


def save_model(model: Model, path: Path) -> None:
    """A reader sees the old file or the new one, never a part of either."""
    method = next(name for name, kind in _METHODS.items() if isinstance(model.learned, kind))
    fields = {name: getattr(model, name) for name in Header.model_fields if name != "method"}
    header = Header.model_validate({"method": method, **fields}).model_dump_json()
    arrays = dict(_flatten(model.learned, method)) if model.learned else {}
    text = f"{VERSION} {_checksum(header, arrays)} {header}"
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(safetensors.numpy.save(arrays, {_KEY: text}))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def load_model(path: Path) -> Model:
    try:
        path.open("rb").close()  # safetensors would not say why it cannot.
        with safe_open(path, "numpy") as file:
            version, checksum, text = (file.metadata() or {})[_KEY].split(" ", 2)
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        if version != VERSION:
            raise InputError(f"{path}: has format {version}, but this is for {VERSION}; {_AGAIN}")
        if checksum != _checksum(text, arrays):
            raise InputError(f"{path}: is damaged, for its checksum is wrong; {_AGAIN}")
        header = Header.model_validate_json(text)
        learned = _rebuild(_METHODS[header.method], header.method, arrays) if arrays else None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; {_AGAIN}") from error
    except (SafetensorError, ValidationError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: is not a model, or is damaged; {_AGAIN}") from error
    fields = {name: value for name, value in header if name != "method"}
    return Model(**fields, learned=learned, path=path)


def _checksum(header: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Array]]:
    if isinstance(value, np.ndarray):
        yield name, np.ascontiguousarray(value)
    else:
        for key, item in zip(getattr(value, "_fields", count()), value, strict=False):
            yield from _flatten(item, f"{name}.{key}")


def _rebuild(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    if get_origin(kind) is tuple:
        item = get_args(kind)[0]
        names = (f"{name}.{index}" for index in count())
        stored = takewhile(lambda one: f"{one}.{item._fields[0]}" in arrays, names)
        return tuple(_rebuild(item, one, arrays) for one in stored)
    if hasattr(kind, "_fields"):
        hints = get_type_hints(kind).items()
        return kind(*(_rebuild(hint, f"{name}.{key}", arrays) for key, hint in hints))
    return arrays[name]
