"""Events, as the event manager makes them."""

import asyncio
import uuid
from contextlib import asynccontextmanager

from vgatewayd.core.verdicts import Message
from vgatewayd.diagnosis.events.faults import EventId
from vgatewayd.pipeline.step import Step

FAULTS = ("faulty", "check", "danger", "active", "drifted")


def event(name="Engine.CoolantTemp", state="faulty", previous="ok", kind="sensor", **evidence):
    return {
        "schema": 1,
        "time": 1.5,
        "id": str(uuid.uuid4()),
        "kind": kind,
        "name": name,
        "state": state,
        "previous": previous,
        "reason": "It reads -40 °C.",
        "suspects": [name],
        "evidence": {"onset": 1.0, "bus": "powertrain", "source": None} | evidence,
        "clock_synchronised": True,
    }


def step(*events, drive=0, **retained):
    messages = [Message(topic, payload, retain=True) for topic, payload in retained.items()]
    messages += [Message("event", each) for each in events]
    faults = {
        str(EventId.of_saved(as_fault(each))): as_fault(each) if each["state"] in FAULTS else None
        for each in events
    }
    return Step(0.0, messages=messages, faults=faults, drive=drive)


def as_fault(event):
    return event | {"test": "", "evidence": {"judge": "rebound"} | event["evidence"]}


@asynccontextmanager
async def running(*outputs):
    """Runs outputs as the daemon does. One that ends by itself fails the test."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(output.run()) for output in outputs]
        yield
        for task in tasks:
            assert task.cancel()


async def until(condition):
    async with asyncio.timeout(120):
        while not (result := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    return result
