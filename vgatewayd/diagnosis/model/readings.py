"""The few numbers of a window that the models read."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.signals.windows import FAULTY, UNAVAILABLE, WINDOW_S

# Readings are float32 [window, signal, 3].
VALUE = 0  # NaN while the sensor is unavailable or faulty
ABS_CHANGE = 1  # the mean change from sample to sample; NaN if the window brought no sample
AGE = 2  # seconds from the value's moment to the window's end

PAUSE_S = 2.0  # after a longer gap between windows, the recent past says nothing of the present


def to_readings(cells: Array) -> Array:
    readings = np.empty((*cells.shape, 3), np.float32)
    count, state = cells["count"], cells["state"]
    usable = (state != UNAVAILABLE) & (state != FAULTY) & np.isfinite(cells["mean"])
    readings[..., VALUE] = np.where(usable, cells["mean"], np.nan)
    readings[..., ABS_CHANGE] = np.where(
        count > 0, cells["abs_change"] / np.maximum(count, 1), np.nan
    )
    readings[..., AGE] = np.where(count > 1, WINDOW_S / 2, cells["age"])
    return readings
