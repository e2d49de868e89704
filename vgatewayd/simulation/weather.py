"""The air's temperature and the daylight, inland in the northern temperate zone."""

import math
from datetime import datetime

_MEAN_C, _SEASON_K, _DAY_K = 10, 10, 4
_COLDEST_DAY, _SHORTEST_DAY, _WARMEST_HOUR = 20, -10, 15


def usual_air_c(when: datetime) -> float:
    time_of_day = math.cos(2 * math.pi * (_hour(when) - _WARMEST_HOUR) / 24)
    return _MEAN_C - _SEASON_K * _nearness(when, _COLDEST_DAY) + _DAY_K * time_of_day


def is_dark(when: datetime) -> bool:
    daylight_h = 12 - 4 * _nearness(when, _SHORTEST_DAY)
    return abs(_hour(when) - 12) > daylight_h / 2


def _nearness(when: datetime, day_of_year: int) -> float:
    """1 on that day, and -1 half a year from it."""
    return math.cos(2 * math.pi * (when.timetuple().tm_yday - day_of_year) / 365.25)


def _hour(when: datetime) -> float:
    return when.hour + when.minute / 60
