"""The life of a fault, as in AUTOSAR's Diagnostic Event Manager.

A confirmed fault ends in three ways only: its own test runs again and passes, its monitor puts it
down to another subject, or the owner clears it. Time has no place in this table, so a restart, a
reload or a night parked heals nothing.
"""

from enum import Enum, auto

from vgatewayd.core.verdicts import Outcome


class Status(Enum):
    NOT_TESTED = auto()  # also after the owner has cleared a fault
    HEALTHY = auto()
    PENDING = auto()
    CONFIRMED = auto()


_WITHOUT_A_FAULT = {
    Outcome.PASSED: Status.HEALTHY,
    Outcome.PREFAILED: Status.PENDING,
    Outcome.FAILED: Status.CONFIRMED,
    Outcome.NOT_TESTED: Status.NOT_TESTED,
    Outcome.REASSIGNED: Status.NOT_TESTED,
}
TRANSITIONS = {
    Status.NOT_TESTED: _WITHOUT_A_FAULT,
    Status.HEALTHY: _WITHOUT_A_FAULT,
    Status.PENDING: _WITHOUT_A_FAULT,
    Status.CONFIRMED: {
        Outcome.PASSED: Status.HEALTHY,
        Outcome.PREFAILED: Status.CONFIRMED,
        Outcome.FAILED: Status.CONFIRMED,
        Outcome.NOT_TESTED: Status.CONFIRMED,
        Outcome.REASSIGNED: Status.NOT_TESTED,
    },
}
