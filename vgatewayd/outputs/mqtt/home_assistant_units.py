"""A DBC's units in Home Assistant's spelling, which a device class insists on."""

import re

from vgatewayd.signals.roles import Quantity, names
from vgatewayd.signals.roles.units import unit_of
from vgatewayd.signals.signal import Signal

# For each device class: its units, and how DBCs spell them, in lower case without spaces or dots.
_UNITS = {
    "temperature": {
        "°C": "°c ºc ℃ degc degreec degreesc degreescelsius celsius degcelsius",
        "°F": "°f ºf degf degreef degreesf fahrenheit",
        "K": "kelvin",
    },
    "pressure": {
        "Pa": "pa",
        "hPa": "hpa",
        "kPa": "kpa kilopascal",
        "bar": "bar",
        "mbar": "mbar millibar",
        "psi": "psi",
    },
    "speed": {"km/h": "km/h kph kmh kmph km/hr", "mph": "mph mi/h", "m/s": "m/s mps"},
    "voltage": {"V": "v volt volts", "mV": "mv"},
    "current": {"A": "a amp amps ampere amperes", "mA": "ma"},
    "power": {"W": "w watt watts", "kW": "kw"},
    "energy_storage": {"Wh": "wh", "kWh": "kwh"},
    "distance": {"mm": "mm", "cm": "cm", "m": "m meter meters", "km": "km", "mi": "mi mile miles"},
    "duration": {"ms": "ms", "s": "s sec seconds", "min": "min minutes", "h": "h hr hours"},
    "volume_storage": {"L": "l liter liters litre litres", "gal": "gal"},
    "weight": {"kg": "kg"},
    "frequency": {"Hz": "hz"},
}
_SPELLINGS = {
    spelling: (device_class, unit)
    for device_class, units in _UNITS.items()
    for unit, spellings in units.items()
    for spelling in spellings.split()
}
_BARE_DEGREES = {"c": "°c", "f": "°f", "k": "kelvin"}
# The device classes that can accumulate, each with the one that Home Assistant wants for its total.
_AS_TOTALS = {
    "distance": "distance",
    "duration": "duration",
    "energy_storage": "energy",
    "volume_storage": "volume",
}


def measurement_options(signal: Signal) -> dict[str, str]:
    """The unit, device class and state class of a signal's entity, as far as they are known."""
    spelling = re.sub(r"[\s._]", "", signal.unit.lower())
    if spelling not in _SPELLINGS:
        spelling = unit_of(signal.unit).symbol.lower()
    if signal.quantity is Quantity.TEMPERATURE:
        spelling = _BARE_DEGREES.get(spelling, spelling)
    device_class, unit = _SPELLINGS.get(spelling, ("", signal.unit.strip()))
    if unit == "%" and names.is_state_of_charge(signal.name):
        device_class = "battery"
    state_class = "measurement" if signal.is_sensor and not signal.private else ""
    if device_class in _AS_TOTALS and names.counts_up(signal.name):
        device_class, state_class = _AS_TOTALS[device_class], "total_increasing"
    options = {
        "unit_of_measurement": unit,
        "device_class": device_class,
        "state_class": state_class,
    }
    return {key: value for key, value in options.items() if value}
