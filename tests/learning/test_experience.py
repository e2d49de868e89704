import numpy as np
import pytest

from vgatewayd.diagnosis.readings import VALUE
from vgatewayd.learning.experience import caution_for, count_drives, find_unseen
from vgatewayd.learning.profile import measure_profile
from vgatewayd.learning.stretches import Stretch
from vgatewayd.signals.roles import Quantity, Role
from vgatewayd.signals.signal import Signal

HOUR = 3600


def stretch(start_s, length_s):
    return Stretch(f"{start_s}.log", start_s, np.zeros((2 * length_s, 0, 3)))


@pytest.mark.parametrize(
    ("stretches", "drives"),
    [
        ([stretch(day * 24 * HOUR, HOUR) for day in range(5)], 5),
        ([stretch(0, HOUR)] * 5, 5),  # Each log counts its time from 0.
        ([stretch(part * 900, 900) for part in range(4)], 1),  # One drive fills four files.
        ([stretch(0, 1200), stretch(1800, 1200), stretch(9 * HOUR, 1200)], 2),
        ([stretch(0, 10 * HOUR)], 5),
        ([stretch(day * 24 * HOUR, 120) for day in range(30)], 5),
    ],
)
def test_drives_are_counted_however_they_are_logged(stretches, drives):
    assert count_drives(stretches) == count_drives(stretches[::-1]) == drives


def allowances(drives):
    """The caution and the plausible readings of a swinging speed and three steady signals."""
    quantities = Quantity.ROAD_SPEED, Quantity.TEMPERATURE, Quantity.VOLTAGE, Quantity.CURRENT
    signals = [
        Signal(str(q), role=Role(q), scale=0.01, lowest=-40, highest=200) for q in quantities
    ]
    readings = np.full((7200, 4, 3), 0.1, np.float32)
    swing = np.sin(np.arange(7200) / 7)[:, None]
    readings[..., VALUE] = [50, 90, 14, 3] + swing * [40, 2, 0.1, 0.1]
    stretches = [Stretch("a.log", 0, readings)]
    profile = measure_profile(stretches, signals)
    unseen = find_unseen(stretches, signals, profile, drives)
    return caution_for(unseen), (unseen.plausible * profile.spread + profile.mean).T


def test_one_drive_allows_for_other_days_but_not_for_failures():
    caution, (_, coolant, voltage, lamp) = allowances(1)
    assert 1 < caution[0] < caution[1]
    assert -40 < coolant[0] < 0
    assert 105 < coolant[1] < 125
    assert 12.6 < voltage[0] < 13.6
    assert 10 < lamp[1] < 200


def test_the_allowance_shrinks_to_nothing_with_more_drives():
    cautions = [allowances(drives)[0].max() for drives in (2, 5, 10, 20, 200)]
    assert cautions[0] > cautions[1] > cautions[2] > cautions[3] == cautions[4] == 1
    assert allowances(20)[1][1] == pytest.approx([88, 92], abs=0.1)
