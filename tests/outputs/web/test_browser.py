"""The dashboard and the report, in Chromium."""

import subprocess
import sys

import pytest

from tests.support.browser import chromium
from tests.support.mosquitto import Mosquitto
from tests.support.running import running
from tests.support.schemas import check_payload
from tests.support.steps import driving, event, message, part, sensor, vehicle
from vgatewayd.config.web import Web
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.dashboard import Dashboard
from vgatewayd.outputs.web.report import Report
from vgatewayd.signals.signal import Signal

pytestmark = pytest.mark.slow

PHONE, DESKTOP = 360, 1280
MARKUP = "</script><img src=x onerror=document.title=1>" + "W" * 60
TOKEN = "0123456789abcdef"
A_DROP = 0.2  # of a chart's height; a flat line spans about a hundredth

# How far apart the highest and the lowest pixel of the measured line are, as a share of the chart.
LINE_SPAN = """
const canvas = document.querySelector("details[open] .chart canvas");
if (!canvas) return 0;
const line = getComputedStyle(canvas).getPropertyValue("--line");
const {width, height} = canvas;
const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
const rows = [];
for (let at = 0; at < data.length; at += 4) {
  const colour = "#" + (data[at] << 16 | data[at + 1] << 8 | data[at + 2]).toString(16);
  if (colour === line) rows.push(Math.floor(at / 4 / width));
}
return rows.length && (rows.at(-1) - rows[0]) / height;
"""


@pytest.fixture(scope="module")
def one_browser(program):
    with chromium(program("chromium"), program("chromedriver")) as browser:
        yield browser


@pytest.fixture
def browser(one_browser):
    one_browser.get("about:blank")
    one_browser.errors()
    one_browser.resize(PHONE)
    return one_browser


@pytest.fixture(scope="module")
def demo(one_browser, tmp_path_factory):
    """Its dashboard's address, and what it publishes. It starts once the browser is ready."""
    with Mosquitto(tmp_path_factory.mktemp("demo")) as broker, broker.subscribe() as heard:
        command = [sys.executable, "-m", "vgatewayd", "demo", "--port=0", "--mqtt", broker.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield next(line for line in process.stdout if "http://" in line).strip(), heard
            finally:
                process.terminate()
                process.communicate()


def test_the_demos_sensor_fault_appears_and_opens_its_plot(browser, demo, wait_for):
    browser.get(demo[0])
    wait_for(lambda: browser.texts(".sensors .badge") == ["Faulty"])
    assert browser.texts(".sensors .row b") == ["EngineHeat.CoolantTemp"]
    browser.click(".sensors .link")
    wait_for(lambda: browser.execute_script(LINE_SPAN) > A_DROP)
    assert browser.texts("figcaption b") == ["EngineHeat.CoolantTemp °C"]
    assert (browser.errors(), browser.overflows()) == ([], False)


def test_the_report_of_a_real_fault_shows_the_drop(browser, data, vgatewayd, tmp_path, wait_for):
    logs = [data / "lancer" / name for name in ("healthy.log.gz", "coolant-unplugged.log.gz")]
    vgatewayd("replay", *logs, "--dbc", data / "lancer/lancer.dbc", "--report", tmp_path / "r.html")
    browser.get((tmp_path / "r.html").as_uri())

    assert browser.texts(".verdict h2") == ["1 problem found"]
    assert browser.texts(".findings summary b") == ["Engine.CoolantTemp"]
    assert "\N{MINUS SIGN}40 °C" in browser.texts(".findings dd")
    for width in (DESKTOP, PHONE):
        browser.resize(width)
        wait_for(lambda: browser.execute_script(LINE_SPAN) > A_DROP and not browser.overflows())
    browser.click(".drives button")
    assert browser.texts(".verdict h2") == ["No problems found"]
    assert browser.errors() == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_wear_is_shown_with_the_years_in_which_its_limit_is_reached(browser, tmp_path):
    evidence = {"size": 6.0, "unit": "°C", "per_month": 1.0, "limit_reached": [1.75e9, 1.78e9]}
    view = View("van", [])
    view.take(driving(0, 10, event("engine", "drifted", "normal", 5, kind="wear", **evidence)))
    with Report(tmp_path / "r.html") as report:
        report.add("a.log", view)
    browser.get((tmp_path / "r.html").as_uri())
    assert browser.texts(".findings summary b") == ["engine"]
    assert any("2025" in text and "2026" in text for text in browser.texts(".findings dd"))
    assert browser.errors() == []


def marked_up_drive():
    buses = {MARKUP: {"state": "bus-off", "frames": 1}}
    return driving(
        *(0, 10, vehicle("danger", -1), sensor(MARKUP, "faulty", MARKUP)),
        part(MARKUP, "danger", -1, MARKUP, [MARKUP]),
        event(MARKUP, "faulty", "ok", 5, unit=MARKUP, value=1, **{MARKUP: MARKUP}),
        message("dtc", active=[{"name": MARKUP, "reason": MARKUP}]),
        message("stats", frames=1, drops={MARKUP: 1}, buses=buses, routes={MARKUP: 1}),
    )


def test_names_stay_text_on_both_pages(browser, tmp_path, wait_for):
    signals = [Signal(MARKUP, unit=MARKUP)]
    view, dashboard = View(MARKUP, signals), Dashboard(Web(port=0, token=TOKEN), MARKUP, signals)
    for output in (view, dashboard):
        output.take(marked_up_drive())
    with Report(tmp_path / "r.html") as report:
        report.add(MARKUP, view)
    with running(dashboard):
        for address in (f"{dashboard.url}?token={TOKEN}", (tmp_path / "r.html").as_uri()):
            browser.get(address)
            wait_for(lambda: browser.texts(".sensors .link"))
            browser.click(".sensors .link")
            wait_for(lambda: browser.texts(".events figcaption b"))
            for place in (".part h3", ".sensors b", ".codes b", ".events summary b"):
                assert browser.texts(place) == [MARKUP]
            assert browser.find_elements("css selector", "img") == []
            assert (browser.errors(), browser.overflows()) == ([], False)
            assert TOKEN not in browser.current_url


def test_old_parking_advice_is_blind_and_old_states_look_stale(browser, wait_for):
    rear = {"name": "rear", "state": "warning", "x_m": -2, "y_m": 0, "heading_deg": 180}
    parking = message(
        *("parking", 1),
        state="warning",
        obstacles=[{"x_m": -2.4, "y_m": 0.5, "size_m": 0.2, "distance_m": 0.3}],
        sensors=[rear | {"sector_deg": 90, "reach_m": 2}],
        gaps=[[[0, 1], [1, 1]]],
        body={"length_m": 4, "width_m": 2, "warn_m": 0.5},
    )
    with running(Dashboard(Web(port=0), "van", [])) as dashboard:
        dashboard.take(driving(0, 1, parking))
        browser.get(dashboard.url)
        wait_for(lambda: browser.texts(".parking .badge") == ["Too close"])
        body, obstacle = (
            browser.find_element("css selector", shape).rect for shape in (".body", ".near circle")
        )
        assert obstacle["y"] > body["y"] + body["height"]
        assert obstacle["x"] + obstacle["width"] < body["x"] + body["width"] / 2

        dashboard.take(driving(1, 10))
        wait_for(lambda: browser.texts(".parking .badge") == ["No data"])
        assert browser.texts(".obstacle") == []
        assert len(browser.texts(".sector.blind")) == 1
        wait_for(lambda: "has been silent" in "".join(browser.texts("body.stale .banner")))
        assert browser.errors() == []
    wait_for(lambda: browser.texts(".pulse") == ["Offline"])
    assert "The gateway does not answer" in browser.texts("body.stale .banner")[0]


# These two come last, so that the others run while the demo drives on.
def test_the_demos_part_fault_is_plotted_against_the_models_band(browser, demo, wait_for):
    browser.get(demo[0])
    wait_for(lambda: browser.texts(".part .link"))
    browser.click(".part .link")
    wait_for(lambda: {"Expected", "Safe"} <= set(browser.texts(".key")))
    assert browser.texts(".verdict h2") != ["Good"]
    assert (browser.errors(), browser.overflows()) == ([], False)


def test_all_that_the_demo_publishes_fits_the_schemas(demo):
    _, heard = demo
    heard.wait("vgatewayd/demo/event", kind="part", state="check")
    kinds = {check_payload(told.topic, told.payload) for told in heard.messages[:]}
    assert kinds >= {"status", "vehicle", "part", "sensor", "event", "dtc", "stats"}
