import pytest

from tests.support.traffic import in_order, new_pipeline, send
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.learning.models.rebound import RuleLearner


def test_rules_hold_what_the_drives_showed_and_not_the_pauses_between_them(tmp_path):
    catalog, learner = new_pipeline(tmp_path).catalog, RuleLearner()
    warming = {"CoolantTemp": lambda time: 215 if time < 4 else 20 + 3 * (time // 10)}
    first = send("Engine", 0, 30, **warming) + send("Engine", 30.9, 60, **warming)
    frames = in_order(first, send("Engine", 500, 560))
    for windows, _ in Collector(catalog).collect(frames, frames["time"][-1]):
        learner.add(windows)
    rules = learner.rules(catalog)
    assert "Engine.Alive" not in rules
    rule = rules["Engine.CoolantTemp"]
    assert (rule.low, rule.high, rule.jump, rule.gap_s, rule.blamed) == (20, 90, 3, 1, 0)
    assert rule.wait_s == pytest.approx(4, abs=0.5)
    assert rule.period_s == pytest.approx(0.1, rel=0.1)
