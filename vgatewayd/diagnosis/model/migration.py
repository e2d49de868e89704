"""Opens a model of format 1 as one of today's, so that the same code runs both.

The strings here are the names that format 1 stored, and so they never change.
"""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.diagnosis.model.features import Norms
from vgatewayd.diagnosis.model.forest import Forest
from vgatewayd.diagnosis.model.inputs import Profile
from vgatewayd.diagnosis.model.learned import (
    Calibration,
    Classifiers,
    Correlated,
    Learned,
    PaperLearned,
    Predictors,
    Reference,
    Unseen,
)
from vgatewayd.diagnosis.model.recurrent import Recurrent
from vgatewayd.diagnosis.model.vehicle_network import VehicleNetwork
from vgatewayd.diagnosis.model.virtual_sensors import VirtualSensors

VERSION = "1"

_FIELDS: dict[Any, str] = {
    Forest: "features thresholds leaves alphas sharpness",
    Correlated: "signals correlations",
    Norms: "centre scale scale_below neighbours traits",
    Profile: "mean spread low high quantum step travel period slow leeway seasonal judged "
    "restless geared_to ratio_origin in_gear",
    Recurrent: "first first_bias hidden hidden_bias last last_bias",
    Unseen: "usual plausible is_slow inexperience",
    VehicleNetwork: "first hidden bias last last_bias",
    VirtualSensors: "partners reliance first second last error log_spread",
}
# Format 1 did not record its features. These are the ones that each method used.
_FEATURES = {
    "paper": "z_score",
    "healthy": """
        input_z_score input_step input_trend_3 input_trend_15 input_trend_60 input_trend_300
        input_step_lead start_value start_value_60 start_value_600 clock_60 clock_600
        error_2 error_8 error_30 error_120 shift_8 shift_30 outside_4 outside_30 outside_shift
        gap_8 gap_shift creep_4 creep_30 jump own_jump gain rise_60 rise_300 out_of_range
        size_8 size_30 jitter_15 surprise_4 surprise_15 surprise_60 zigzag_15 jump_age jump_kept
        still missed rough_4 rough_30 out_of_gear_10 out_of_gear_60
        z_score floor expected uncertainty doubted running direction
        closest_error_8 closest_error_30 closest_outside_30 closest_jump closest_own_jump
        closest_surprise_15 closest_missed closest_rough_30
        lead_error_8 lead_error_30 lead_outside_30 lead_jump lead_own_jump
        lead_surprise_15 lead_missed lead_rough_30 usual_error usual_step_error usual_step
    """,
}


def migrate_header(header: Mapping[str, Any]) -> dict[str, Any]:
    return {**header, "features": _FEATURES.get(header["method"], "").split()}


def migrate_arrays(method: str, stored: Mapping[str, Array]) -> Learned | PaperLearned:
    arrays = {name.removeprefix(f"{method}."): array for name, array in stored.items()}
    vehicle = _table(VehicleNetwork, "vehicle", arrays)
    if method == "paper":
        return PaperLearned(
            arrays["part_of"],
            arrays["mean"],
            arrays["spread"],
            _tables(Forest, "forests", arrays),
            _tables(Recurrent, "recurrents", arrays),
            arrays["group_of"],
            vehicle,
        )
    classifiers = Classifiers(
        _tables(Forest, "classifiers.forests", arrays),
        _tables(Recurrent, "classifiers.recurrents", arrays),
        np.full(2, 0.5, np.float32),
    )
    predictors = Predictors(_table(VirtualSensors, "sensors", arrays), classifiers, vehicle)
    reference = Reference(
        _table(Profile, "profile", arrays),
        _table(Correlated, "kin", arrays),
        _table(Unseen, "unseen", arrays),
    )
    return Learned(arrays["part_of"], predictors, _calibration(arrays), reference)


def _calibration(arrays: Mapping[str, Array]) -> Calibration:
    """Format 1 kept a divisor of the features and two offsets of the score beside its threshold."""
    norms = _table(Norms, "norms", arrays).widened(arrays["classifiers.caution"])
    shared = arrays["thresholds"] + arrays["classifiers.handicaps"]
    return Calibration(norms, arrays["bands"], shared[:, None] + arrays["classifiers.quirks"])


def _table(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    return kind(*(arrays[f"{name}.{field}"] for field in _FIELDS[kind].split()))


def _tables(kind: Any, name: str, arrays: Mapping[str, Array]) -> tuple[Any, ...]:
    first = _FIELDS[kind].split()[0]
    indexes = takewhile(lambda index: f"{name}.{index}.{first}" in arrays, count())
    return tuple(_table(kind, f"{name}.{index}", arrays) for index in indexes)
