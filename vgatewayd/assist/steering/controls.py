"""The two signals that say how the driver steers."""

import math
from typing import NamedTuple

from vgatewayd.core.errors import InputError
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.roles import plain_unit
from vgatewayd.signals.vehicle import require_signal

FRESH_S = 0.5  # An older sample is too stale to pair with a picture.

_DEGREES = dict.fromkeys(["deg", "degree", "degrees", "°", "º", "grad", "degreofarc", ""], 1.0)
_DEGREES |= dict.fromkeys(["rad", "radian", "radians"], math.degrees(1))
_MPS = dict.fromkeys(["km/h", "km/hr", "kph", "kmh", "kilometerperhour", ""], 1 / 3.6)
_MPS |= {"m/s": 1.0, "mps": 1.0, "mph": 0.44704}


class Control(NamedTuple):
    column: int
    factor: float  # to degrees, or to m/s


def find_controls(catalog: Catalog, angle: str, speed: str, place: str) -> tuple[Control, Control]:
    """With no unit in the DBC, an angle is taken as degrees and a speed as km/h."""

    def find(name: str, factors: dict[str, float], wanted: str) -> Control:
        column = require_signal(catalog, name, place)
        unit = catalog.signals[column].unit
        if plain_unit(unit) not in factors:
            raise InputError(f'{place}: {name} is in "{unit}"; name {wanted}')
        return Control(column, factors[plain_unit(unit)])

    return (
        find(angle, _DEGREES, "the steering wheel's angle, in deg or rad"),
        find(speed, _MPS, "the road speed, in km/h, mph or m/s"),
    )
