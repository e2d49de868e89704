"""What the rebound check carries from one run to the next, as plain data."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from vgatewayd.core.frames import Array
from vgatewayd.core.verdicts import TestResult
from vgatewayd.diagnosis.rebound.presence import LONGEST_WAIT_S
from vgatewayd.diagnosis.rebound.tables import (
    AT_RAIL,
    ERRATIC,
    FIXED_MODES,
    MOST_MODES,
    SHORTEST_WAIT_S,
    SILENT,
    THIS_DRIVE,
)
from vgatewayd.signals.signal import Signal
from vgatewayd.signals.windows import FAULTY


class SensorMemory(BaseModel):
    modes: int = Field(0, ge=0, lt=1 << MOST_MODES)
    wait_s: float = Field(SHORTEST_WAIT_S, ge=SHORTEST_WAIT_S, le=LONGEST_WAIT_S)
    is_signed: bool = False


class Memory(BaseModel):
    """The fields are those of the same names in the TRACK and VEHICLE records."""

    signals: dict[str, SensorMemory] = {}
    other_rates: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        [0] * FIXED_MODES, min_length=FIXED_MODES, max_length=MOST_MODES
    )


def dump_memory(signals: Sequence[Signal], tracks: Array, vehicle: np.void) -> dict[str, Any]:
    sensors = {
        signal.name: SensorMemory(modes=modes & ~THIS_DRIVE, wait_s=wait_s, is_signed=is_signed)
        for signal, (modes, wait_s, is_signed) in zip(
            signals, tracks[["modes", "wait_s", "is_signed"]].tolist(), strict=False
        )
    }
    blank = SensorMemory()
    return Memory(
        signals={name: sensors[name] for name in sorted(sensors) if sensors[name] != blank},
        other_rates=vehicle["other_rates"][: vehicle["mode_count"]].tolist(),
    ).model_dump(exclude_defaults=True)


def load_memory(memory: Memory, signals: Sequence[Signal], tracks: Array, vehicle: np.void) -> None:
    for signal, track in zip(signals, tracks, strict=True):
        for name, value in memory.signals.get(signal.name, ()):
            track[name] = value
    vehicle["mode_count"] = len(memory.other_rates)
    vehicle["other_rates"][: len(memory.other_rates)] = memory.other_rates


def load_fault(fault: TestResult, signal: Signal, track: np.void) -> None:
    """Restores a fault with its cause, so that the same rail is not taken for a good reading."""
    value = fault.evidence.get("value")
    track["state"] = track["reported"] = FAULTY
    if value is None:
        track["cause"] = SILENT
    else:
        track["cause"] = AT_RAIL if value in (signal.lowest, signal.highest) else ERRATIC
        track["odd_value"] = value
