import numpy as np
import pytest

from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.learning.calibration.experience import count_drives, find_unseen
from vgatewayd.learning.calibration.thresholds import error_factors
from vgatewayd.learning.data.segments import Segment
from vgatewayd.learning.models.profile import measure_profile
from vgatewayd.signals.roles import Quantity, Role, unit_of
from vgatewayd.signals.signal import Signal

HOUR = 3600


def segment(start_s, length_s):
    return Segment(f"{start_s}.log", start_s, np.zeros((2 * length_s, 0, 3)))


@pytest.mark.parametrize(
    ("segments", "drives"),
    [
        ([segment(day * 24 * HOUR, HOUR) for day in range(5)], 5),
        ([segment(0, HOUR)] * 5, 5),  # Each log counts its time from 0.
        ([segment(part * 900, 900) for part in range(4)], 1),  # One drive fills four files.
        ([segment(0, 1200), segment(1800, 1200), segment(9 * HOUR, 1200)], 2),
        ([segment(0, 10 * HOUR)], 5),
        ([segment(day * 24 * HOUR, 120) for day in range(30)], 5),
    ],
)
def test_drives_are_counted_however_they_are_logged(segments, drives):
    assert count_drives(segments) == count_drives(segments[::-1]) == drives


def allowances(drives):
    """The error factors and plausible readings of a swinging speed and three steady signals."""
    quantities = Quantity.ROAD_SPEED, Quantity.TEMPERATURE, Quantity.VOLTAGE, Quantity.CURRENT
    signals = [
        Signal(str(q), role=Role(q), scale=0.01, lowest=-40, highest=200) for q in quantities
    ]
    readings = np.full((7200, 4, 3), 0.1, np.float32)
    swing = np.sin(np.arange(7200) / 7)[:, None]
    readings[..., VALUE] = [50, 90, 14, 3] + swing * [40, 2, 0.1, 0.1]
    segments = [Segment("a.log", 0, readings)]
    profile = measure_profile(segments, signals)
    unseen = find_unseen(segments, signals, profile, drives)
    return error_factors(unseen), (unseen.plausible * profile.std + profile.mean).T


def test_one_drive_allows_for_other_days_but_not_for_failures():
    factor, (_, coolant, voltage, lamp) = allowances(1)
    assert 1 < factor[0] < factor[1]
    assert -40 < coolant[0] < 0
    assert 105 < coolant[1] < 125
    assert 12.6 < voltage[0] < 13.6
    assert 10 < lamp[1] < 200


def test_the_allowance_shrinks_to_nothing_with_more_drives():
    factors = [allowances(drives)[0].max() for drives in (2, 5, 10, 20, 200)]
    assert factors[0] > factors[1] > factors[2] > factors[3] == factors[4] == 1
    assert allowances(20)[1][1] == pytest.approx([88, 92], abs=0.1)


@pytest.mark.parametrize("symbol", ["°F", "K"])
def test_the_same_temperatures_are_plausible_in_any_unit(symbol):
    def plausible(unit):
        lowest, highest = unit.from_standard(np.array([-40.0, 200.0]))
        role, scale = Role(Quantity.TEMPERATURE, unit), unit.difference_from_standard(0.01)
        signals = [Signal("A.B", role=role, scale=scale, lowest=lowest, highest=highest)]
        readings = np.full((7200, 1, 3), 0.1, np.float32)
        readings[:, 0, VALUE] = unit.from_standard(90 + 2 * np.sin(np.arange(7200) / 7))
        segments = [Segment("a.log", 0, readings)]
        profile = measure_profile(segments, signals)
        z_scores = find_unseen(segments, signals, profile, 1).plausible[:, 0]
        return unit.to_standard(z_scores * profile.std + profile.mean)

    assert plausible(unit_of("°C")) == pytest.approx([-12, 117], abs=0.1)
    assert plausible(unit_of(symbol)) == pytest.approx([-12, 117], abs=0.1)
