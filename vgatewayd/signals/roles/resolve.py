"""Gives a signal its role."""

from cantools.database import Signal as Spec

from vgatewayd.signals.roles import names
from vgatewayd.signals.roles.role import Origin, Role
from vgatewayd.signals.roles.units import Quantity, unit_of


def role_of(message_name: str, spec: Spec, private: bool = False) -> Role:
    unit = unit_of(spec.unit or "")
    part = spec.dbc.attributes.get("Part") if spec.dbc else None
    is_engine = names.quantity_of(spec, message_name) is Quantity.ENGINE_SPEED
    is_commanded = names.is_commanded(spec)
    guesses = {"quantity": is_engine, "origin": is_commanded}
    return Role(
        Quantity.ENGINE_SPEED if is_engine else unit.quantity,
        unit,
        str(part.value) if part else "",
        private=private or names.is_private(message_name, spec),
        origin=Origin.COMMANDED if is_commanded else Origin.MEASURED,
        guessed=frozenset(name for name, is_guessed in guesses.items() if is_guessed),
    )
