"""Publishes the advised and the actual steering. The model runs in a process of its own."""

import asyncio
import contextlib
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import structlog

from vgatewayd.assist.steering import require_extra
from vgatewayd.assist.steering.controls import FRESH_S, Control, find_controls
from vgatewayd.assist.steering.header import read_header
from vgatewayd.config.steering import Steering
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import Array
from vgatewayd.core.verdicts import SCHEMA, Message
from vgatewayd.pipeline.step import Step
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.windows import OK, WINDOW_S

# The wait for the worker's next line. It must cover its start on a slow machine.
_PATIENCE_S = 120.0
_FIRST_RETRY_S, _LAST_RETRY_S = 5.0, 300.0
_NICENESS = 10
_WORKER = sys.executable, "-P", "-m", "vgatewayd.assist.steering.worker"

log = structlog.get_logger()


class SteeringOutput:
    def __init__(
        self, settings: Steering, catalog: Catalog, publish: Callable[[Message], None]
    ) -> None:
        require_extra()
        header = read_header(settings.model)
        if settings.video and not settings.video.is_file():
            raise InputError(f"[steering] video: there is no file {settings.video}")
        names = settings.angle or header.angle, settings.speed or header.speed
        self._controls = find_controls(catalog, *names, "[steering] angle and speed")
        self._settings, self._car, self._publish = settings, header.car, publish
        self._actual = [math.nan, math.nan]  # degrees and m/s
        self._actual_at = -math.inf  # monotonic
        self._advising = False

    def take(self, step: Step) -> None:
        for observation in step.observations:
            for cells in observation.windows.cells[-1:]:
                self._actual = [_reading(cells, control) for control in self._controls]
                self._actual_at = time.monotonic()

    async def run(self) -> None:
        """A camera that fails is tried again and again. A video plays once."""
        retry_s = _FIRST_RETRY_S
        while True:
            reason = await self._follow_worker()
            if self._advising:
                self._advising, retry_s = False, _FIRST_RETRY_S
                self._publish(self.message(None))
            if reason is None:
                log.info("The steering video has ended")
                await asyncio.Event().wait()
            log.warning(f"No steering advice: {reason}")
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _LAST_RETRY_S)

    def message(self, curvature: float | None) -> Message:
        is_fresh = time.monotonic() - self._actual_at < WINDOW_S + FRESH_S
        degrees, speed_mps = self._actual if is_fresh else (math.nan, math.nan)
        advised = actual = None
        if curvature is not None:
            advised = _steering(self._car.degrees(curvature, speed_mps), curvature)
        if math.isfinite(degrees):
            actual = _steering(degrees, self._car.curvature(degrees, speed_mps))
        payload = {"advised": advised, "actual": actual, "speed_mps": _number(speed_mps, 2)}
        return Message("steering", {"schema": SCHEMA, "time": round(time.time(), 3), **payload})

    async def _follow_worker(self) -> str | None:
        """Publish a worker's advice until it ends. Gives the reason, if it failed."""
        worker = await asyncio.create_subprocess_exec(
            *_WORKER,
            self._settings.model_dump_json(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the daemon, which ends the worker itself.
        )
        assert worker.stdout
        try:
            with contextlib.suppress(OSError):  # The service's unit forbids it.
                os.setpriority(os.PRIO_PROCESS, worker.pid, _NICENESS)
            while line := await asyncio.wait_for(worker.stdout.readline(), _PATIENCE_S):
                try:
                    curvature = float(line)
                except ValueError:
                    return line.decode(errors="replace").strip()
                self._advising = True
                self._publish(self.message(curvature))
            status = await worker.wait()
            return f"the model's process ended with status {status}" if status else None
        except TimeoutError:
            return f"{self._settings.source} gave no picture for {_PATIENCE_S:.0f} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()


def _reading(cells: Array, control: Control) -> float:
    cell = cells[control.column]
    is_good = cell["state"] == OK and cell["age"] <= FRESH_S
    return float(cell["last"]) * control.factor if is_good else math.nan


def _steering(degrees: float, curvature: float) -> dict[str, Any]:
    return {"angle_deg": _number(degrees, 1), "curvature_per_m": _number(curvature, 5)}


def _number(value: float, digits: int) -> float | None:
    return round(value, digits) if math.isfinite(value) else None
