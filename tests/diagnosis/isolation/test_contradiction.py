"""Which healthy signals contradict the first reading of a row, and when a coupling slips."""

import pytest

from tests.support.snapshots import (
    AIR_FLOW,
    COOLANT,
    CURRENT,
    ENGINE,
    OIL,
    OIL_PRESSURE,
    SHAFT,
    SUPPLY,
    TYRES,
    VOLTAGE,
    WHEELS,
    snapshot,
)
from vgatewayd.diagnosis.isolation.contradiction import contradicting_signals
from vgatewayd.diagnosis.isolation.driveline import outrun_shaft
from vgatewayd.signals.roles import Quantity

GROUP = {"redundancy_group": "one"}
EMPTY, LOOSE = TYRES[0].reads(0), AIR_FLOW.but(uncertainty=0.2)
ROWS = {
    "a high temperature": ([COOLANT.reads(120), OIL], []),
    "a low temperature": ([COOLANT.reads(60), OIL], ["Oil"]),
    "a low voltage": ([VOLTAGE.reads(12), SUPPLY], []),
    "a high voltage": ([VOLTAGE.reads(16), SUPPLY, CURRENT], ["Supply"]),
    "a low pressure": ([OIL_PRESSURE.reads(100), ENGINE], []),
    "a high pressure": ([OIL_PRESSURE.reads(500), ENGINE], []),
    "a low current": ([CURRENT.reads(5), VOLTAGE], []),
    "a high current": ([CURRENT.reads(70), VOLTAGE], []),
    "of one group": ([COOLANT.but(stated=GROUP).reads(120), OIL.but(stated=GROUP)], ["Oil"]),
    "of two groups": (
        [COOLANT.but(stated=GROUP).reads(120), OIL.but(stated={"redundancy_group": "two"})],
        [],
    ),
    "by a signal that is not heard": ([COOLANT.reads(60), OIL.but(tested=False)], []),
    "a tight prediction": ([AIR_FLOW.reads(40), ENGINE], ["Engine"]),
    "a loose prediction": ([LOOSE.reads(50), ENGINE], []),
    "a loose prediction, far off": ([LOOSE.reads(60), ENGINE], ["Engine"]),
    "a tyre that gains air": ([TYRES[0].reads(300), TYRES[1]], ["Tyre1"]),
    "a tyre that loses air": ([TYRES[0].reads(150), TYRES[1], *WHEELS], []),
    "an empty tyre that rolls as before": ([EMPTY, *WHEELS], ["Wheel0"]),
    "an empty tyre that turns faster": ([EMPTY, WHEELS[0].reads(60.4), *WHEELS[1:]], []),
    "an empty tyre at a crawl": ([EMPTY, WHEELS[0].but(expected=8)], []),
    "an empty tyre at 8 mph": ([EMPTY, WHEELS[0].but(expected=8, unit="mph")], ["Wheel0"]),
    "an empty tyre with a guessed role": (
        [EMPTY.but(stated={}, guessed=EMPTY.stated), *WHEELS],
        [],
    ),
    "a wheel 4% fast": ([WHEELS[0].reads(62.4), *WHEELS[1:]], []),
    "a wheel 6% fast": ([WHEELS[0].reads(63.6), *WHEELS[1:]], ["Wheel1", "Wheel2"]),
    "an engine slower than its shaft": ([ENGINE.reads(1500), SHAFT, AIR_FLOW], ["Shaft"]),
    "a little slip": ([ENGINE.reads(2300), SHAFT, AIR_FLOW], []),
    "much slip that takes no air": ([ENGINE.reads(3000), SHAFT, AIR_FLOW], ["AirFlow"]),
}


@pytest.mark.parametrize(("readings", "names"), ROWS.values(), ids=ROWS)
def test_contradicting_signals(readings, names):
    assert [readings[j].name for j in contradicting_signals(snapshot(*readings), 0)] == names


def test_a_signal_under_alarm_contradicts_nothing():
    moment = snapshot(COOLANT.reads(60), OIL)
    moment.masked[1] = True
    assert contradicting_signals(moment, 0) == []


RACING, GEARED = ENGINE.reads(3000), SHAFT.but(low=200, high=1000, expected=500)
THE_ENGINE = {"quantity": Quantity.ENGINE_SPEED}
SLIP = {
    "the faster on average outruns the slower": ([RACING, SHAFT], 1),
    "it lags": ([ENGINE.reads(1000), SHAFT], None),
    "both are fast": ([RACING, SHAFT.reads(2900)], None),
    "the slower outruns the faster": ([SHAFT.reads(3000), ENGINE], None),
    "a gear is between them": ([RACING, GEARED], None),
    "a stated engine": ([RACING.but(stated=THE_ENGINE), GEARED], 1),
    "a guessed engine": ([RACING.but(guessed=THE_ENGINE), GEARED], None),
    "the other is the engine": ([RACING, SHAFT.but(stated=THE_ENGINE)], None),
    "in another unit": ([RACING, SHAFT.but(unit="rad/s", low=63, high=398, expected=204)], 1),
    "the other is no shaft": ([RACING, SHAFT.but(unit="kPa")], None),
    "the other is not heard": ([RACING, SHAFT.but(tested=False)], None),
}


@pytest.mark.parametrize(("readings", "shaft"), SLIP.values(), ids=SLIP)
def test_outrun_shaft(readings, shaft):
    assert outrun_shaft(snapshot(*readings), 0) == shaft
