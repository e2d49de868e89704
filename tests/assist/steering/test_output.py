import asyncio
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from structlog.testing import capture_logs

from tests.support.mosquitto import Mosquitto
from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.model import load_model
from vgatewayd.assist.steering.pictures import crop, read_video
from vgatewayd.assist.steering.recording import ANGLE, SPEED, record, training_drives
from vgatewayd.buses.kernel_frames import to_kernel_bytes
from vgatewayd.buses.logs import read_log
from vgatewayd.config.steering import Steering
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.steering import SteeringOutput
from vgatewayd.pipeline.step import Observation, Step
from vgatewayd.signals.windows import CELL, FAULTY, OK, Windows

CONFIG = """vehicle = "van"
state_dir = "state"
mqtt.url = "{url}"
steering = {{ model = "{model}", video = "{folder}/drive.avi" }}
[[bus]]
name = "chassis"
interface = "socket"
channel = "bus.sock"
dbc = ["{folder}/drive.dbc"]
"""


def step(catalog, degrees, km_h, angle_state=OK):
    cells = np.zeros((1, len(catalog.signals)), CELL)
    columns = [catalog.column(ANGLE), catalog.column(SPEED)]
    cells["last"][0, columns], cells["state"][0, columns] = (degrees, km_h), (angle_state, OK)
    return Step(0, observations=[Observation(Windows(np.zeros(1), cells), None)])


def run_until(output, condition):
    async def main():
        task = asyncio.create_task(output.run())
        async with asyncio.timeout(180):
            while not condition() and not task.done():  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())


def test_the_actual_steering_is_given_only_while_it_can_be_trusted(
    untrained_model, recorded_vehicle, tmp_path, monkeypatch
):
    catalog, now = recorded_vehicle.catalog(), [0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    output = SteeringOutput(Steering(model=untrained_model, camera=tmp_path), catalog, print)
    degrees = SteeringGeometry().degrees(0.01, 10)
    output.take(step(catalog, degrees, 36))
    payload = output.message(0.01).payload
    expected = {"angle_deg": round(degrees, 1), "curvature_per_m": 0.01}
    assert (payload["advised"], payload["actual"], payload["speed_mps"]) == (expected, expected, 10)
    output.take(step(catalog, degrees, 36, FAULTY))
    assert output.message(0.01).payload["actual"] is None
    output.take(step(catalog, degrees, 36))
    now[0] = 2
    payload = output.message(0.01).payload
    assert (payload["actual"], payload["advised"]["angle_deg"]) == (None, None)


def test_a_missing_video_is_refused_at_the_start(untrained_model, recorded_vehicle, tmp_path):
    settings = Steering(model=untrained_model, video=tmp_path / "absent.avi")
    with pytest.raises(InputError, match=r"absent\.avi"):
        SteeringOutput(settings, recorded_vehicle.catalog(), print)


@pytest.mark.slow
def test_a_video_gives_the_models_advice_and_then_none(
    untrained_model, recorded_vehicle, moments, tmp_path
):
    record(tmp_path, moments[:10])
    settings, messages = Steering(model=untrained_model, video=tmp_path / "drive.avi"), []
    output = SteeringOutput(settings, recorded_vehicle.catalog(), messages.append)
    run_until(output, lambda: messages and messages[-1].payload["advised"] is None)
    _, first_picture = next(read_video(settings.video))
    [expected] = load_model(untrained_model).curvatures(crop(first_picture, NetworkDesign())[None])
    assert abs(expected) > 1e-4
    assert messages[0].payload["advised"]["curvature_per_m"] == pytest.approx(expected, abs=1e-5)
    assert len(messages) <= 3  # A second at 2 Hz, and the end.


@pytest.mark.slow
def test_a_missing_camera_is_named_and_stops_nothing(untrained_model, recorded_vehicle, tmp_path):
    settings, messages = Steering(model=untrained_model, camera=tmp_path / "video7"), []
    with capture_logs() as logs:
        output = SteeringOutput(settings, recorded_vehicle.catalog(), messages.append)
        run_until(output, lambda: logs)
    assert "video7: the camera gives no picture" in logs[0]["event"]
    assert not messages


@pytest.mark.slow
def test_the_daemons_side_loads_neither_jax_nor_opencv():
    code = "import sys, vgatewayd.outputs.steering; print({'jax', 'cv2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.slow
def test_the_daemon_publishes_advised_and_actual_steering(untrained_model, recording, tmp_path):
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(tmp_path))
        heard = stack.enter_context(broker.subscribe("vgatewayd/van/steering"))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        listener.bind(str(tmp_path / "bus.sock"))
        listener.listen()
        listener.settimeout(180)
        config = tmp_path / "van.toml"
        config.write_text(CONFIG.format(url=broker.url, model=untrained_model, folder=recording))
        daemon = subprocess.Popen([sys.executable, "-m", "vgatewayd", "run", "--config", config])
        stack.callback(daemon.wait)
        stack.callback(daemon.terminate)
        bus = stack.enter_context(listener.accept()[0])
        logged = next(read_log(recording / "drive.log", lambda _: 0, Counter()))[:2]
        for _ in range(9000):
            for message in to_kernel_bytes(logged):
                bus.send(message)
            time.sleep(0.02)
            if both := [each for each in heard.payloads() if each["actual"] and each["advised"]]:
                break
        [worker] = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()
    _, curvature, speed_mps = next(training_drives(0))
    assert both[0]["actual"]["curvature_per_m"] == pytest.approx(curvature, abs=1e-4)
    assert both[0]["speed_mps"] == pytest.approx(speed_mps, abs=0.01)
    assert daemon.returncode == 0
    assert not Path("/proc", worker).exists()
