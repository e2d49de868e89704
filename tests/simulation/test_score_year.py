"""How scripts/score-year counts findings."""

import runpy
from datetime import timedelta
from pathlib import Path

from vgatewayd.simulation.year import FIRST_DAY, Year

score_wear = runpy.run_path(str(Path(__file__).parents[2] / "scripts/score-year"))["score_wear"]


def finding(day, kind, suspect, later_s=0):
    time = (FIRST_DAY + timedelta(days=day)).timestamp() + later_s
    return {
        "log": f"{day}.log",
        "time": time,
        "kind": kind,
        "name": "intake",
        "suspects": [suspect],
    }


def test_wear_is_found_by_the_first_drift_that_the_sound_vehicle_did_not_get():
    false = [finding(100, "wear", "OBD.AirFlow")]
    alarms = [finding(120, "part", "OBD.AirFlow", later_s) for later_s in (0, 30, 200)]
    drifts = [finding(145, "wear", "OBD.FuelRate"), finding(200, "wear", "OBD.AirFlow")]
    result, _ = score_wear(Year(), "OBD.AirFlow", false + alarms + drifts, false)
    assert result == {
        "found": True,
        "wear_findings": 2,
        "alarms": 2,
        "day": 145,
        "share": 0.2,
        "part": "intake",
        "suspect": "OBD.FuelRate",
        "named": False,
    }


def test_alarms_alone_do_not_find_wear():
    result, _ = score_wear(Year(), "OBD.AirFlow", [finding(120, "part", "OBD.AirFlow")], [])
    assert result == {"found": False, "wear_findings": 0, "alarms": 1}
