"""A steering model's metadata. Reading it needs neither JAX nor OpenCV."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.config.section import Section
from vgatewayd.core.errors import InputError

KEY = "steering"  # in the file's metadata
MEND = "make one with `vgatewayd steering learn`"


class SteeringHeader(Section):
    version: Literal[1] = 1
    design: NetworkDesign
    car: SteeringGeometry
    angle: str  # the signals that it was learned from
    speed: str
    unit: float = 1.0  # the curvature, in 1/m, for which the network gives 1


def read_header(path: Path) -> SteeringHeader:
    try:
        with path.open("rb"), safe_open(path, "numpy") as file:
            return SteeringHeader.model_validate_json((file.metadata() or {}).get(KEY, ""))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; {MEND}") from None
    except (SafetensorError, ValidationError):
        raise InputError(f"{path}: this is not a steering model of version 1; {MEND}") from None
