"""The outputs that a config asks for, and their tasks."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgatewayd.buses.listeners import Listen
from vgatewayd.config.wave import Wave
from vgatewayd.outputs.mqtt.output import MqttOutput
from vgatewayd.outputs.viewers import open_viewers
from vgatewayd.pipeline.pipeline import Pipeline
from vgatewayd.pipeline.step import Output, Step
from vgatewayd.storage.spool import Spool

if TYPE_CHECKING:
    from vgatewayd.outputs.capture import Capture


def open_outputs(
    pipeline: Pipeline,
    spool: Spool,
    capture: "Capture | None",
    listen: Listen,
    earlier: Sequence[Output],
) -> list[Output]:
    """They start once the `earlier` ones have stopped. What is not configured is not imported."""
    config, catalog, drops = pipeline.vehicle.config, pipeline.catalog, pipeline.counts.drops
    mqtt = MqttOutput(config.mqtt, config.vehicle, spool, drops) if config.mqtt else None
    outputs: list[Output] = [mqtt] if mqtt else []
    if config.record:
        from vgatewayd.storage.recorder import Recorder

        recorder = next((output for output in earlier if isinstance(output, Recorder)), None)
        outputs.append(Recorder(config, drops, recorder))
    if config.wave or capture:
        from vgatewayd.outputs.wave.sender import WaveSender

        wave = config.wave or Wave()
        outputs.append(WaveSender(wave, config.vehicle, catalog.signals, drops, capture))
    if config.steering:
        from vgatewayd.outputs.steering import SteeringOutput

        outputs.append(SteeringOutput(config.steering, catalog, pipeline.publish))
    return outputs + open_viewers(config, catalog, mqtt, listen)


class OutputGroup:
    """Outputs that start and stop together. If one of them fails, `failure` gets its exception."""

    def __init__(self, outputs: Sequence[Output], failure: asyncio.Future[None]) -> None:
        self._outputs, self._failure = outputs, failure
        self._tasks = [asyncio.create_task(self._run(output)) for output in outputs]

    def take(self, step: Step) -> None:
        for output in self._outputs:
            output.take(step)

    async def stop(self) -> None:
        await asyncio.sleep(0)  # An output that never began could not clean up.
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _run(self, output: Output) -> None:
        try:
            await output.run()
        except Exception as error:
            if not self._failure.done():
                self._failure.set_exception(error)
