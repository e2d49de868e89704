import numpy as np
import pytest

from tests.support.onboard import make_catalog
from vgatewayd.diagnosis.model.weather import WeatherTest
from vgatewayd.signals.windows import CELL, OK, UNAVAILABLE, Windows

NAME = "OBD.AmbientTemp"


@pytest.mark.parametrize(
    ("value", "jump", "state"), [(75, 0, OK), (-40, 0, OK), (35, 15, OK), (20, 0, UNAVAILABLE)]
)
def test_the_weather_is_safe_only_while_it_is_read_possible_and_steady(value, jump, state):
    catalog = make_catalog()[1]
    weather, column = WeatherTest("ambient", [NAME], catalog), catalog.column(NAME)
    cells = np.zeros((3, len(catalog.signals)), CELL)
    cells[["last", "jump", "state"]][:, column] = [(20, 1, OK), (21, 1, OK), (value, jump, state)]
    results = weather.test(Windows(np.arange(3.0), cells))
    assert [(result.time, result.state) for result in results] == [(0, "safe"), (2, "unknown")]
