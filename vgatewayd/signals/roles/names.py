"""What a DBC's units, names and value tables say about a signal."""

import re
from functools import cache

from cantools.database import Signal as Spec

from vgatewayd.signals.roles.units import Quantity, plain_unit, unit_of
from vgatewayd.signals.tables import NAMED_FAULT, NOT_AVAILABLE

_NOT_MEASURED = re.compile(
    r"\b(counter|cnt|cntr|ctr|alive|rolling|seq|sequence|checksum|chksum|chks|chk|csum|cs|crc|bz"
    r"|reserved|unused|padding|mux|dtc|id|mask|bits|flags?|vin)\b"
)
_WANTED = re.compile(
    r"\b(set|setpoint|target|trgt|request(ed)?|req|rq|cmd|command(ed)?|demand|desired|des|dsply"
    r"|limit|lim|max|maximum|mx|min|minimum|mn|threshold|soll|relative|rel)\b"
)
_PRIVATE = re.compile(
    r"\bvin\b|vehicle id(entification)?\b|\blatt?itude\b|\blongitude\b"
    r"|\b(gps|gnss|nav|pos|position)\b.*\b(lat|lon|long|lng)\b|\b(gps|gnss) (pos|position)\b"
)
_COORDINATE = re.compile(r"\b(lat|lon|long|lng)\b")
_NO_READING = re.compile(
    r"\b(invalid|sna|init|initial(i[sz]ation|i[sz]ing)?|unknown|unavailable|undefined|n a)\b"
    r"|\bnot (available|avail|valid|supported)\b|\bno (data|signal|value)\b|\bnicht verfuegbar\b"
)
_FAULT = re.compile(r"\b(faulty?|error|fail(ed|ure)?|fehler)\b")
_FEWEST_SENSOR_BITS = 5


@cache
def words(name: str) -> str:
    """`EngClnt_Te2` as `eng clnt te 2`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)).lower()


def is_commanded(spec: Spec) -> bool:
    return bool(_WANTED.search(words(spec.name)))


def quantity_of(spec: Spec, message_name: str = "") -> Quantity:
    """A value that is asked for, or a limit, may do what a measured one cannot: it is OTHER."""
    name = words(spec.name)
    if is_commanded(spec):
        return Quantity.OTHER
    quantity = unit_of(spec.unit or "").quantity
    shaft = words(message_name) if name in ("speed", "spd") else name
    if quantity is Quantity.ROTATION and re.search(r"\b(eng|engine|rpm|drehzahl)\b", shaft):
        return Quantity.ENGINE_SPEED
    return quantity


def named_statuses(spec: Spec) -> dict[int, int]:
    """The raw values that the value table names as something other than a reading."""
    names = {raw: words(str(choice)) for raw, choice in (spec.choices or {}).items()}
    faults = {raw: NAMED_FAULT for raw, name in names.items() if _FAULT.search(name)}
    gaps = {raw: NOT_AVAILABLE for raw, name in names.items() if _NO_READING.search(name)}
    return faults | gaps


def is_bookkeeping(spec: Spec) -> bool:
    """Whether it is a counter, a checksum, a multiplexer or the like."""
    has_unit = quantity_of(spec) is not Quantity.OTHER
    return spec.is_multiplexer or (not has_unit and bool(_NOT_MEASURED.search(words(spec.name))))


def is_sensor(spec: Spec) -> bool:
    if spec.length < _FEWEST_SENSOR_BITS or is_bookkeeping(spec):
        return False
    states = len(spec.choices or {}) - len(named_statuses(spec))
    return states < (2 if quantity_of(spec) is Quantity.OTHER else 2**spec.length // 4)


def is_private(message_name: str, spec: Spec) -> bool:
    """Whether its name or unit suggests the VIN or the position."""
    name, unit = words(spec.name), plain_unit(spec.unit or "")
    is_angle = unit in {"", "°"} or unit.startswith("deg")
    return bool(
        _PRIVATE.search(f"{words(message_name)} {name}")
        or re.fullmatch(r"(°|deg(rees?)?)(n|e|north|east|lat|lon)", unit)
        or (is_angle and spec.length >= 20 and _COORDINATE.search(name))
    )
