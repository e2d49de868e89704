"""What sets one car apart from its siblings of the same type, and from itself when it was new."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Car:
    """The defaults are the type's nominal values. A share is 1 when the part is new."""

    tyre_size: float = 1.0  # the rolling radius, over that which the control units assume
    tyre_kpa: float | None = None  # at 20 °C; None draws it afresh for each drive
    thermostat_c: float = 86
    regulator_v: float = 14.4  # at 0 °C
    idle_throttle: float = 4  # in percent
    radiator_share: float = 1.0  # of the heat that it sheds
    oil_pump_share: float = 1.0  # of the pressure that it makes
    tyre_air_share: float = 1.0  # of the rear left tyre's pressure
    gains: Mapping[str, float] = field(default_factory=dict)  # of sensors, by signal
    offsets: Mapping[str, float] = field(default_factory=dict)
