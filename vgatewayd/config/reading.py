"""Reads a TOML file into a section, or says in one message what is wrong with it."""

import difflib
import io
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from vgatewayd.core.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path, model: type[Model]) -> Model:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: is over the limit of {MAX_BYTES // 2**20} MB")
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        table = tomllib.loads(text)
        _check_values(table, [])
        return model.model_validate(table, context={"folder": path.parent})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        hint = "; retype its no-break spaces, which come from a web page" * ("\xa0" in text)
        raise InputError(f"{path}: is not valid TOML: {error}{hint}") from error
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the cause.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(first, model)}") from error
    except RecursionError as error:
        raise InputError(f"{path}: its lists or tables are nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _check_values(value: Any, location: list[int | str]) -> None:
    """Refuse what TOML allows, but what no system call or library can take."""
    if len(location) > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str) and "\0" in value:
        raise ValueError(f"{_place(location)}: holds a NUL character; remove it")
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _check_values(key, location)
            _check_values(inner, [*location, key])


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    *table, key = error["loc"] or ("",)
    if error["type"] == "extra_forbidden":
        known = _keys(model, table)
        close = difflib.get_close_matches(str(key).lower(), known, n=1)
        mend = f'did you mean "{close[0]}"?' if close else f"its keys are {', '.join(known)}"
        return f'{_place(table) or "the file"} has no key "{key}"; {mend}'
    if error["type"] == "missing":
        return f'{_place(table) or "the file"} needs the key "{key}"'
    cause = error["msg"].removeprefix("Value error, ")
    if error["type"] == "tuple_type":
        cause = f"should be a list, as in {key} = [...] or [[{key}]]"
    return ": ".join(filter(None, [_place(list(error["loc"])), cause]))


def _place(location: list[int | str]) -> str:
    return " ".join(f"#{step + 1}" if isinstance(step, int) else step for step in location)


def _keys(model: type[BaseModel], location: list[int | str]) -> list[str]:
    """The keys of the table at a place in the file."""
    schema = model.model_json_schema()

    def table_in(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return schema["$defs"][node["$ref"].rpartition("/")[2]]
        inner = (
            node.get("anyOf", [None])[0] or node.get("items") or node.get("additionalProperties")
        )
        return table_in(inner) if isinstance(inner, dict) else node

    table = schema
    for step in location:
        table = table_in(table.get("properties", {}).get(step, table))
    return list(table.get("properties", {}))
