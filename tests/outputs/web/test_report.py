import json
import re

import pytest
from rich.console import Console

from tests.support import steps
from tests.support.steps import COOLANT, LATITUDE, SIGNALS, driving, event, saying, sensor
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.terminal.summary import Summary
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.report import Report


def view_of(*messages):
    view = View("van", SIGNALS)
    view.take(driving(0, 180, *messages))
    return view


def healed_fault():
    return view_of(
        event(COOLANT, "suspect", "ok", 9),
        event(COOLANT, "faulty", "suspect", 10),
        event(COOLANT, "ok", "faulty", 20),
        sensor(COOLANT, "ok"),
    )


def drives_in(path):
    blocks = re.findall('<script type="application/json">(.*?)</script>', path.read_text("utf-8"))
    return list(map(json.loads, blocks))


def test_each_drive_has_its_findings_even_those_that_healed(tmp_path):
    with Report(tmp_path / "r.html") as report:
        report.add("</script>.log", healed_fault())
        report.add("b.log", view_of(sensor(COOLANT, "ok")))
    first, second = drives_in(tmp_path / "r.html")
    [found] = first["findings"]
    assert (first["log"], found["state"], found["latest"]["state"]) == (
        "</script>.log",
        "faulty",
        "ok",
    )
    assert first["plots"][found["id"]]["charts"][0]["name"] == COOLANT
    assert (second["findings"], second["checked"]["sensor"], second["end"] - second["start"]) == (
        [],
        1,
        180,
    )


def test_no_other_verdict_names_a_private_signal_or_gives_its_value(tmp_path):
    reason = f"{LATITUDE} reads 48.1234."
    suspects = [LATITUDE, COOLANT]
    view = view_of(
        steps.part("gps", "check", reason=reason, suspects=suspects),
        event("gps", "check", "safe", 9, kind="part", suspects=suspects, value=48.1234),
        event("engine", "check", "safe", 9, kind="part", suspects=suspects[::-1], value=131.25),
        steps.message("vehicle", state="drivable", score=None, reason=reason),
    )
    with Report(tmp_path / "r.html") as report:
        report.add("a.log", view)
    text = (tmp_path / "r.html").read_text("utf-8")
    assert not re.search(r"Latitude|48\.12", text)
    assert "<p>gps: check." in text
    assert "<p>engine: check. engine is check." in text
    assert "131.25" in text


def test_a_private_signals_fault_is_told_without_its_name_or_values(tmp_path):
    with Report(tmp_path / "r.html") as report:
        report.add("a.log", view_of(event(LATITUDE, "faulty", "ok", 9), sensor(LATITUDE, "faulty")))
    assert not re.search(r"Latitude|48\.12", (tmp_path / "r.html").read_text("utf-8"))
    assert "<p>A private signal: faulty." in (tmp_path / "r.html").read_text("utf-8")


def test_a_replay_that_fails_leaves_the_old_report(tmp_path):
    (tmp_path / "r.html").write_text("old")
    with pytest.raises(InputError, match="bad log"), Report(tmp_path / "r.html"):
        raise InputError("bad log")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"), [("drive.log", r"ends in \.html"), ("none/r.html", "No such file")]
)
def test_a_bad_place_is_refused_before_the_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), Report(tmp_path / name):
        pytest.fail("the work began")


def test_the_summary_is_short_and_calls_no_empty_drive_healthy():
    summary, console, empty = Summary(), Console(color_system=None), View("van", [])
    empty.take(saying())
    summary.add("[b]a.log", healed_fault())
    summary.add("empty.log", empty)
    for number in range(5):
        summary.add(f"{number}.log", view_of(sensor(COOLANT, "ok")))
    with console.capture() as capture:
        summary.print(console)
    assert re.sub(r"\d\d:\d\d:", "", capture.get()).splitlines() == [
        "5 drives: no problems",
        "[b]a.log: 1 problem (3 min, 1 sensor, no model for parts)",
        f"  30 sensor {COOLANT} faulty: {COOLANT} is faulty. (ok from 40)",
        "empty.log: nothing could be checked (0 s, 0 sensors, 0 parts)",
    ]
