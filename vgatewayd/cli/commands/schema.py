"""Print the JSON Schema of the config or of a topic's payload."""

import json
from typing import Annotated

import typer

from vgatewayd.config.root import Config
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.mqtt.schemas import PAYLOADS, json_schema


def command(
    name: Annotated[
        str | None, typer.Argument(help="`config`, or a topic such as `event`. Default: all.")
    ] = None,
) -> None:
    models: dict[str, type] = {"config": Config, **PAYLOADS}
    if name is None:
        print(json.dumps({key: json_schema(model) for key, model in models.items()}, indent=2))
    elif name in models:
        print(json.dumps(json_schema(models[name]), indent=2))
    else:
        raise InputError(f"no schema is named {name!r}; choose from {', '.join(models)}")
