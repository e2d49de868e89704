import numpy as np
import pytest

from vgatewayd.diagnosis.model.residual_detector import HealthExaminer
from vgatewayd.diagnosis.model.tracker import TICK
from vgatewayd.learning.data.segments import FOLDS, Stretch, into_folds
from vgatewayd.learning.models.gears import find_gears
from vgatewayd.learning.models.profile import measure_profile, measure_relations
from vgatewayd.learning.training import train
from vgatewayd.signals.signal import Signal


def stretch(log, *columns):
    values = np.column_stack(columns)
    travel = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    return Stretch(log, 0, np.stack([values, travel, values * 0], axis=2).astype(np.float32))


def signals(count):
    return [Signal(f"A.S{i}", scale=1e-3, lowest=-1e9, highest=1e9) for i in range(count)]


@pytest.mark.parametrize("lengths", [[9000], [9000, 100], [600] * 14, [5000, 5000]])
def test_every_fold_gets_a_fair_share_and_no_window_is_lost(lengths):
    pieces = into_folds([stretch(str(i), np.zeros(n)) for i, n in enumerate(lengths)])
    shares = [sum(len(piece) for piece in pieces if piece.fold == k) for k in range(FOLDS)]
    assert sum(shares) == sum(lengths)
    assert min(shares) >= sum(lengths) / 5


def test_gears_are_found_where_there_are_some():
    random = np.random.default_rng(0)
    speed = random.uniform(30, 120, 8000)
    engine = speed * random.choice([20, 27, 38], 8000)
    stretches = [stretch("", speed, engine, speed + random.normal(0, 10, 8000))]
    profile = measure_profile(stretches, signals(3))
    find_gears(stretches, profile, measure_relations(stretches, profile))
    assert profile.geared_to.tolist() == [1, 0, -1]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("count", [1, 4])
def test_awkward_signals_train_to_finite_scores(count):
    """Alone; in one drive only; nearly always still; and huge, with gaps."""
    random, stretches = np.random.default_rng(0), []
    for drive in range(6):
        walk = random.normal(size=1200).cumsum()
        columns = [
            walk,
            walk * (1 if drive == 0 else np.nan),
            (random.random(1200) < 0.01) * 1.0,
            np.where(random.random(1200) < 0.3, np.nan, 1e8 + 1e6 * walk),
        ]
        stretches.append(stretch(str(drive), *columns[:count]))
    learned = train(stretches, signals(count), np.zeros(count, np.int32), effort=0.01).learned
    examiner = HealthExaminer(learned, signals(count), ["part"], np.zeros(count, bool))
    for tick, readings in enumerate(np.split(stretches[1].readings, 1200 // TICK)):
        examiner.follow(readings * (1e20 if tick == 200 else 1))
        assert np.isfinite(examiner.examine(tick, np.zeros(count, bool)).scores).all()
