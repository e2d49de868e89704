"""What holds for the fuel trims of every petrol engine, whatever its first drives showed."""

from vgatewayd.signals.roles import Quantity
from vgatewayd.signals.signal import Signal

NORMAL_TRIM = 10.0  # %, either way
TRIM_LIMIT = 25.0  # %, at about which a control unit sets a code for a lean or a rich mixture
_PIDS = (0x06, 0x07, 0x08, 0x09)


def is_fuel_trim(signal: Signal) -> bool:
    return signal.pid in _PIDS and signal.role.quantity is Quantity.PERCENT


def is_abnormal_trim(signal: Signal, value: float) -> bool:
    return is_fuel_trim(signal) and abs(value) > NORMAL_TRIM


def mixture_note(signal: Signal, value: float) -> str:
    """A sentence to follow another, or nothing. A trim adds fuel when the mixture is lean."""
    if not is_fuel_trim(signal) or abs(value) < NORMAL_TRIM / 2:
        return ""
    return f" The engine runs {'lean' if value > 0 else 'rich'}."
