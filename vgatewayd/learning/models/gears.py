"""Finds pairs of signals that keep to a few fixed ratios, as road and engine speed do.

A virtual sensor cannot know the gear, so it lets such a signal be wrong by a whole gear's step.
"""

from collections.abc import Sequence

import numpy as np

from vgatewayd.diagnosis.model.inputs import MOVING, RATIO_BIN, RATIO_BINS, Profile
from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.learning.data.segments import Segment
from vgatewayd.learning.models.profile import Relations

_CANDIDATES = 8
_BLUR = np.hanning(41) / np.hanning(41).sum()  # wider than the step between two gears
_LEAST_CONTRAST = 0.4  # the share of time at the ratios, less the share that chance would give
_LEAST_RATIOS = 3


def find_gears(segments: Sequence[Segment], profile: Profile, relations: Relations) -> None:
    """Fills the profile's tables of gears."""
    values = np.concatenate([segment.readings[::4, :, VALUE] for segment in segments]).T
    is_moving = values > np.maximum(profile.mean + MOVING * profile.std, 0)[:, None]
    likeness = relations.z_scores * profile.tested
    for i in np.flatnonzero(profile.tested):
        best = _LEAST_CONTRAST
        for j in np.argsort(-likeness[i], kind="stable")[1 : _CANDIDATES + 1]:
            both = is_moving[i] & is_moving[j]
            if likeness[i, j] < 0.5 or both.sum() < 500:
                continue
            ratios = np.log(values[i, both] / values[j, both])
            origin = np.median(ratios) - RATIO_BIN * RATIO_BINS / 2
            counts, _ = np.histogram(ratios, origin + RATIO_BIN * np.arange(RATIO_BINS + 1))
            shares = counts / len(ratios)
            blurred = np.convolve(shares, _BLUR, "same")
            in_gear = (shares > blurred) & (shares > 0.002)
            contrast = (shares - blurred)[in_gear].sum()
            peaks = np.count_nonzero(np.diff((in_gear & (shares > 0.01)).astype(int)) > 0)
            if contrast > best and peaks >= _LEAST_RATIOS:
                best, profile.geared_to[i] = contrast, j
                profile.ratio_origin[i], profile.in_gear[i] = origin, in_gear
