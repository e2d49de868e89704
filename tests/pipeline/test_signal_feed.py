import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.steps import EPOCH, windows
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.config.publish import Publish
from vgatewayd.core.errors import InputError
from vgatewayd.pipeline.signal_feed import SignalFeed
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.signals.windows import FAULTY

DBC = """VERSION ""
BU_: Ecu
BO_ 1 Engine: 8 Ecu
 SG_ CoolantTemp : 0|16@1+ (0.1,-40) [0|0] "degC" Ecu
BO_ 2 Gps: 8 Ecu
 SG_ Latitude : 0|32@1- (1e-7,0) [0|0] "deg" Ecu
 SG_ Speed : 32|16@1+ (0.01,0) [0|0] "km/h" Ecu
"""
NAMES = ["Engine.CoolantTemp", "Gps.Latitude", "Gps.Speed"]


@pytest.fixture(scope="module")
def van(tmp_path_factory):
    path = tmp_path_factory.mktemp("dbc") / "van.dbc"
    path.write_text(DBC)
    return load_vehicle(log_config([path], None))


def feed_of(van, *signals, **settings):
    catalog = van.catalog()
    feed = SignalFeed([Publish(signals=signals, **settings)], catalog)
    assert list(map(catalog.column, NAMES)) == [0, 1, 2]
    return feed


def published(feed, *tables):
    messages = [message for table in tables for message in feed.messages(table, EPOCH)]
    return [(payload["time"] - EPOCH, payload["value"]) for _, payload, _ in messages]


def coolant(values, start=0):
    return windows(start, np.array(values).reshape(-1, 1))


def test_a_value_is_published_on_change_and_a_hurried_one_when_its_time_comes(van):
    feed = feed_of(van, "Engine.CoolantTemp", interval_s=2)
    values = [80, 81, 82, 82, 82, 82, 82, 82, 82, 82, 0.1 * 3]
    assert published(feed, coolant(values)) == [(0.5, 80), (2.5, 82), (5.5, 0.3)]


def test_small_changes_add_up(van):
    feed = feed_of(van, "Engine.*", interval_s=0.5, min_change=0.3)
    assert published(feed, coolant([80, 80.1, 80.2, 80.3, 80.1])) == [(0.5, 80), (2, 80.3)]


def test_a_faulty_sensor_has_no_value(van):
    table = coolant([math.nan, 80, -40, -40, 80, math.inf])
    table.cells["state"][2:4] = FAULTY
    feed = feed_of(van, "Engine.CoolantTemp", interval_s=0.5)
    assert published(feed, table) == [(1, 80), (1.5, None), (2.5, 80), (3, None)]


@pytest.mark.parametrize(
    ("patterns", "names"),
    [(["*"], NAMES[::2]), (["Gps.Lat*"], []), (["Gps.*", "Gps.Latitude"], NAMES[1:])],
)
def test_the_position_leaves_only_by_its_whole_name(van, patterns, names):
    feed = feed_of(van, *patterns)
    messages = feed.messages(windows(0, [[80]]), 0) + feed.messages(windows(1, [[80, 48, 3]]), 0)
    assert [message.topic for message in messages] == [f"signal/{name}" for name in names]


@pytest.mark.parametrize("name", ["Engine.CoolantTmp", "CoolantTemp"])
def test_a_name_that_no_dbc_has_is_refused(van, name):
    with pytest.raises(InputError, match=rf'"{name}", which no DBC has; did you mean "\w+\.Cool'):
        feed_of(van, name)


@given(
    st.lists(st.integers(0, 3), min_size=2, max_size=40), st.sampled_from([0.5, 1, 3]), st.data()
)
def test_the_rate_holds_and_the_last_value_arrives_however_it_is_batched(van, values, every, data):
    values, cut = values + values[-1:] * 6, data.draw(st.integers(1, len(values) - 1))
    whole = published(feed_of(van, "Engine.*", interval_s=every), coolant(values))
    halves = coolant(values[:cut]), coolant(values[cut:], cut / 2)
    assert published(feed_of(van, "Engine.*", interval_s=every), *halves) == whole
    assert np.all(np.diff([time for time, _ in whole]) >= every)
    assert whole[-1][1] == values[-1]
