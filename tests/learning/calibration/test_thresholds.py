import numpy as np
import pytest

from vgatewayd.diagnosis.model.learned import Unseen
from vgatewayd.learning.calibration.thresholds import (
    FALSE_ALARMS_AN_HOUR,
    PRIOR_THRESHOLD,
    Peak,
    shrunk,
    signal_thresholds,
    threshold_for,
)
from vgatewayd.learning.evaluation.figures import upper_bound

PEAKS_AN_HOUR, WIDTH = 20, 0.6


def peaks(hours, seed=0):
    heights = np.random.default_rng(seed).exponential(WIDTH, round(hours * PEAKS_AN_HOUR))
    return [Peak(height, "", 0, 0) for height in heights]


def test_the_threshold_gives_about_the_stated_rate():
    thresholds = [threshold_for(peaks(40, seed), 40) for seed in range(40)]
    rate = PEAKS_AN_HOUR * np.exp(-np.median(thresholds) / WIDTH)
    assert rate == pytest.approx(FALSE_ALARMS_AN_HOUR, rel=0.4)


@pytest.mark.parametrize("measured", [3.3, 12.3])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_few_drives_draw_it_toward_the_prior_from_either_side(measured, share):
    unseen = Unseen(None, None, None, np.array([share]))
    expected = share * PRIOR_THRESHOLD + (1 - share) * measured
    assert shrunk(measured, PRIOR_THRESHOLD, unseen) == pytest.approx([expected])


def test_one_faulty_drive_hardly_raises_it():
    injected = [*peaks(40), Peak(8, "", 0, 0)]
    assert threshold_for(injected, 40) < threshold_for(peaks(40), 40) + 0.5


@pytest.mark.parametrize(("events", "bound"), [(0, 3.0), (1, 4.74), (10, 16.96)])
def test_confidence_bounds_are_poissons(events, bound):
    assert upper_bound(events) == pytest.approx(bound, abs=0.02)


def test_only_a_signal_that_is_high_in_two_drives_gets_a_threshold_of_its_own():
    common = threshold_for(peaks(40), 40)
    highest = np.full((20, 3), common - 5)
    highest[0, 1], highest[:2, 2] = common + 3, common - 0.2
    quiet, once, twice = signal_thresholds(peaks(40), highest, 40)
    assert quiet == once == pytest.approx(common)
    assert common < twice <= common + 1
