import http.client
import json
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from tests.support.running import running
from tests.support.steps import (
    COOLANT,
    SIGNALS,
    driving,
    event,
    message,
    part,
    saying,
    sensor,
    vehicle,
)
from vgatewayd.config.web import Web
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.dashboard import Dashboard

TOKEN = "a token+of/some=length, ü"
PATHS = ["/", "/api/state", "/api/plot?event=x", "/metrics"]


def serving(*steps, **settings):
    dashboard = Dashboard(Web(port=0, **settings), "van", SIGNALS)
    for step in steps:
        dashboard.take(step)
    return running(dashboard)


def ask(dashboard, path, method="GET", **headers):
    connection = http.client.HTTPConnection(dashboard.url.split("/")[2])
    connection.request(method, path, headers={key: text.encode() for key, text in headers.items()})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_it_serves_the_state_and_the_plots_on_loopback():
    fault = event(COOLANT, "faulty", "ok", 5)
    with serving(driving(0, 10, fault, sensor(COOLANT, "faulty"))) as dashboard:
        assert dashboard.url.startswith("http://127.0.0.1:")
        state = json.loads(ask(dashboard, "/api/state").text)
        plot = json.loads(ask(dashboard, f"/api/plot?event={state['events'][0]['id']}").text)
        assert ask(dashboard, "/api/plot?event=other").status == 404
    assert [(row["name"], row["tone"]) for row in state["sensors"]] == [(COOLANT, "grave")]
    assert plot["charts"][0]["measured"] == [90] * 20


def test_it_only_reads():
    with serving() as dashboard:
        answers = {ask(dashboard, path, how).status for path in PATHS for how in ("POST", "PUT")}
    assert answers == {405}


def test_only_known_host_names_are_answered():
    known = ["localhost", "LOCALHOST.:80", "[::1]:8470", socket.gethostname(), "van.test:8470"]
    unknown = ["other.test", "localhost.other.test", "127.0.0.1.other.test", "[", "a:b"]
    with serving(names=["Van.test"]) as dashboard:
        assert {ask(dashboard, "/", Host=host).status for host in known} == {200}
        for host in unknown:
            assert {ask(dashboard, path, Host=host).status for path in PATHS} <= {400, 403}


def test_a_token_is_shown_once_in_the_address_or_each_time_in_a_header():
    with serving(token=TOKEN) as dashboard:
        for wrong in ({}, {"Authorization": "Bearer ä"}, {"Authorization": "Bearer "}):
            assert {ask(dashboard, path, **wrong).status for path in PATHS} == {401}
        assert ask(dashboard, "/?token=wrong").status == 401
        assert ask(dashboard, "/metrics", Authorization=f"Bearer {TOKEN}").status == 200

        welcome = ask(dashboard, "/?token=a%20token+of/some=length,%20%C3%BC")
        cookie = welcome.getheader("Set-Cookie")
        assert (welcome.status, welcome.getheader("Location")) == (303, "./")
        assert "HttpOnly" in cookie
        assert ask(dashboard, "/api/state", Cookie=cookie.split(";")[0]).status == 200
        assert ask(dashboard, "/api/state", Cookie=cookie.split(";")[0][:-1]).status == 401


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "0.0.0.0"}, "needs a token"),
        ({"address": "::"}, "needs a token"),
        ({"address": "0.0.0.0", "token": ""}, "at least 16"),
    ],
)
def test_beyond_loopback_it_needs_a_token(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Web(**settings)


def test_a_port_in_use_is_refused_at_the_start():
    refusal = pytest.raises(InputError, match="already in use; choose another `port`")
    with socket.create_server(("127.0.0.1", 0)) as other, refusal:
        Dashboard(Web(port=other.getsockname()[1]), "van", SIGNALS)


def test_steps_render_nothing_and_a_browser_that_never_reads_holds_up_no_other(monkeypatch):
    with serving() as dashboard, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", int(dashboard.url.split(":")[2].strip("/"))))
        stalled.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
        with monkeypatch.context() as patch:
            patch.delattr(View, "as_json")
            dashboard.take(saying(vehicle("danger")))
        assert json.loads(ask(dashboard, "/api/state").text)["vehicle"]["state"] == "danger"


def test_prometheus_reads_the_metrics():
    odd = 'front "left"\\\n'
    buses = {"can": {"state": "up", "frames": 7}}
    step = saying(
        *(vehicle("drivable", 0.25), part(odd, "check", -0.1), part("lights", "unknown")),
        *(sensor(COOLANT, "faulty"), sensor("A.B", "ok")),
        message("stats", frames=7, drops={"input_queue": 2}, buses=buses, routes={"out": 3}),
    )
    with serving(step) as dashboard:
        families = text_string_to_metric_families(ask(dashboard, "/metrics").text)
    samples = {
        (name.removeprefix("vgatewayd_"), *(v for k, v in labels.items() if k != "vehicle")): value
        for family in families
        for name, labels, value, *_ in family.samples
        if labels.get("vehicle") == "van" and value
    }
    assert samples == {
        ("vehicle_state", "drivable"): 1,
        ("vehicle_score",): 0.25,
        ("part_state", odd, "check"): 1,
        ("part_state", "lights", "unknown"): 1,
        ("part_score", odd): -0.1,
        ("sensors", "ok"): 1,
        ("sensors", "faulty"): 1,
        ("sensor_state", COOLANT, "faulty"): 1,
        ("bus_state", "can", "up"): 1,
        ("frames_total", "can"): 7,
        ("forwarded_total", "out"): 3,
        ("drops_total", "input_queue"): 2,
    }
