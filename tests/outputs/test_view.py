import json
import math
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.steps import (
    COOLANT,
    LATITUDE,
    SIGNALS,
    SPEED,
    driving,
    event,
    message,
    part,
    saying,
    sensor,
    vehicle,
    windows,
)
from vgatewayd.core.verdicts import ALARMING, SEVERITY
from vgatewayd.diagnosis.loopback.table import Result
from vgatewayd.outputs.overview import MAX_CODES_FOUND, MAX_EVENTS, trouble
from vgatewayd.outputs.trend import POINTS, Trend
from vgatewayd.outputs.view import View
from vgatewayd.pipeline.step import Observation, Step
from vgatewayd.signals.signal import Signal


def unplugged_at(onset):
    return lambda time: -40.0 if time > onset else 90.0


def plot_of(view, message):
    return view.plot(message.payload["id"])


def points(plot, row="measured", chart=0):
    return dict(zip(plot["times"], plot["charts"][chart][row], strict=True))


def test_a_plot_shows_the_signal_and_its_band_around_the_onset():
    view, fault = View("van", SIGNALS), event(COOLANT, "faulty", "ok", 102, onset=100)
    view.take(driving(0, 102, fault, coolant=unplugged_at(100), score=lambda _: 1))
    assert not plot_of(view, fault)["complete"]
    view.take(driving(102, 200, coolant=unplugged_at(100), score=lambda _: 1))

    plot = plot_of(view, fault)
    assert (plot["complete"], plot["confirmed"]) == (True, 2)
    assert (plot["times"][0], plot["times"][-1]) == (-30, 32)
    assert (points(plot)[0], points(plot)[0.5]) == (90, -40)
    assert (points(plot, "low")[1], points(plot, "high")[1]) == (85, 95)


@pytest.mark.parametrize(
    ("evidence", "band"),
    [
        ({}, [None, None]),
        ({"expected": [-35, 150]}, [-35, 150]),
        ({"expected": [None, 9]}, [None, 9]),
    ],
)
def test_without_a_model_only_the_evidence_gives_a_band(evidence, band):
    view, fault = View("van", SIGNALS), event(COOLANT, "faulty", "ok", 9, **evidence)
    view.take(driving(0, 10, fault))
    assert [points(plot_of(view, fault), edge)[0] for edge in ("low", "high")] == band


@settings(max_examples=6)
@given(st.lists(st.integers(1, 2999), max_size=4, unique=True))
def test_how_a_drive_is_cut_into_steps_changes_no_plot(cuts):
    fault = event("engine", "check", "safe", 400, kind="part", onset=200, suspects=[COOLANT])

    def shown(edges):
        view = View("van", SIGNALS)
        for start, end in zip([0, *edges], [*edges, 3000], strict=True):
            messages = [fault, part("engine", "check")] if start < 400 <= end else []
            view.take(driving(start, end, *messages, coolant=math.sqrt, score=math.cos))
        return plot_of(view, fault), view.as_json(private=False)

    plot, state = shown(sorted(cuts))
    assert (plot, state) == shown([])
    assert [chart["name"] for chart in plot["charts"]] == [COOLANT, "Score"]
    assert points(plot)[200] == 20


def test_a_slow_signal_is_joined_but_silence_and_a_pause_are_gaps():
    def every_two_seconds(time):
        return time if time % 2 == 0 and not 10 < time < 24 else math.nan

    view, fault = View("van", SIGNALS), event(COOLANT, "faulty", "ok", 30, onset=0)
    view.take(driving(0, 30, fault, coolant=every_two_seconds))
    view.take(driving(50, 60, coolant=every_two_seconds))
    measured = points(plot_of(view, fault))
    assert [measured[time] for time in (5, 10, 15, 24, 30.5, 52)] == [5, 10, None, 24, None, 52]


def test_a_worse_verdicts_plot_goes_back_to_where_the_trouble_began():
    view = View("van", SIGNALS)
    first = event(COOLANT, "suspect", "ok", 110, onset=100)
    worse = event(COOLANT, "faulty", "suspect", 160, onset=155)
    view.take(driving(0, 200, first, worse))
    assert plot_of(view, worse)["times"][0] == 100 - 30 - 155


def test_a_reading_that_the_sensor_check_refused_is_plotted():
    view, fault = View("van", SIGNALS), event(COOLANT, "faulty", "ok", 1)
    step = driving(0, 2, fault, coolant=lambda time: 90 if time <= 1 else math.nan)
    step.observations[0].windows.cells["rejected"][1:3, 0] = -40
    view.take(step)
    assert plot_of(view, fault)["charts"][0]["measured"] == [90, -40, -40, None]


def test_a_bus_fault_shows_before_the_next_counts():
    view = View("van", SIGNALS)
    counts = message("stats", frames=5, drops={}, buses={"can": {"state": "up", "frames": 5}})
    view.take(saying(counts, event("can", "bus-off", "up", kind="bus")))
    [bus] = view.as_json(private=True)["buses"]
    assert bus == {"name": "can", "state": "bus-off", "tone": "grave", "frames": 5}


def test_a_private_signal_is_never_plotted():
    view = View("van", SIGNALS)
    own = event(LATITUDE, "faulty", "ok", 5)
    other = event("gps", "check", "safe", 5, kind="part", suspects=[LATITUDE, SPEED])
    view.take(driving(0, 10, own, other))
    assert plot_of(view, own) is None
    assert [chart["name"] for chart in plot_of(view, other)["charts"]] == [SPEED]


def test_a_signal_that_is_first_heard_later_has_no_past():
    signals = SIGNALS[:1]
    view, fault = View("van", signals), event("Late.Signal", "faulty", "ok", 2)
    view.take(Step(1, observations=[Observation(windows(0, [[1], [1]]), None)]))
    signals.append(Signal("Late.Signal"))
    late = Observation(windows(1, [[1, 7], [1, math.inf]]), None)
    view.take(Step(2, saying().unix_offset, observations=[late], messages=[fault]))
    assert plot_of(view, fault)["charts"][0]["measured"] == [None, None, 7, None]


def test_scores_are_the_newest_and_an_unknown_state_has_none():
    view = View("van", SIGNALS)
    view.take(
        driving(0, 2, part("engine", "safe", 1), vehicle("unknown"), score=lambda t: 1 - t / 4)
    )
    state = view.as_json(private=True)
    assert (state["parts"][0]["score"], state["vehicle"]["score"]) == (0.5, None)
    assert state["parts"][0]["trend"] == [0.88, 0.75, 0.62, 0.5]


def test_a_long_pause_starts_the_trends_anew():
    view = View("van", SIGNALS, pause_s=600)
    view.take(driving(0, 20, part("engine", "safe"), score=lambda _: 0.5))
    view.take(driving(700, 701, score=lambda _: 1))
    assert view.as_json(private=True)["parts"][0]["trend"] == [1, 1]


def test_a_trend_keeps_a_short_dip_of_a_long_drive():
    trend, scores = Trend(1), np.ones((100_000, 1), "f4")
    scores[50_000] = -1
    for batch in np.array_split(scores, 37):
        trend.add(batch)
    assert POINTS / 2 <= len(trend.points(0)) <= POINTS
    assert sorted(trend.points(0))[:2] == [-1, 1]


def test_only_events_into_and_out_of_trouble_are_listed():
    view = View("van", SIGNALS)
    states = ["unavailable", "ok", "suspect", "faulty", "ok", "suspect", "ok", "unavailable"]
    view.take(saying(*(event(COOLANT, b, a) for a, b in pairwise(states))))
    assert [listed["state"] for listed in view.overview.events] == states[2:-1]
    [finding] = view.overview.worst_first()
    assert (finding.worst["state"], finding.latest["state"], finding.times) == ("faulty", "ok", 2)


def test_every_state_that_the_monitors_call_harmless_is_shown_so():
    for states in SEVERITY.values():
        assert all(bool(trouble(state)) == (rank >= ALARMING) for state, rank in states.items())
    assert [result for result in Result if not trouble(result)] == [Result.ANSWERED]


def test_endless_trouble_codes_crowd_out_no_other_finding():
    view = View("van", SIGNALS)
    codes = [event(f"P{n}", "active", "cleared", kind="dtc", suspects=[SPEED]) for n in range(2000)]
    view.take(saying(*codes, event(COOLANT, "faulty", "ok")))
    assert len(view.overview.findings) == MAX_CODES_FOUND + 1
    assert view.overview.worst_first()[0].worst["name"] == COOLANT
    assert plot_of(view, codes[1000]) is None


def test_memory_stops_growing_and_the_first_fault_keeps_its_plot():
    view, first = View("van", SIGNALS), event(COOLANT, "faulty", "ok", 10)
    view.take(driving(0, 60, first, sensor(COOLANT, "faulty"), coolant=unplugged_at(10)))

    def drive(minutes):
        most = 0
        for start in (60 * minute for minute in minutes):
            flapping = [event(SPEED, "suspect", "ok", start + second) for second in range(0, 60, 3)]
            view.take(driving(start, start + 60, *flapping))
            most = max(most, tracemalloc.get_traced_memory()[0])
        return most

    tracemalloc.start()
    early, late = drive(range(1, 30)), drive(range(30, 70))
    tracemalloc.stop()
    assert late < 1.2 * early
    state = json.loads(json.dumps(view.as_json(private=True), allow_nan=False))
    assert (len(state["events"]), state["unlisted_events"]) == (MAX_EVENTS, 1381 - MAX_EVENTS)
    assert points(plot_of(view, first))[1] == -40
