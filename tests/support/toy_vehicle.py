"""A simulated vehicle so small that a model of it is learned in seconds."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from vgatewayd.buses.logs.drives import log_config
from vgatewayd.learning.learn import learn
from vgatewayd.pipeline.replay import Replay
from vgatewayd.signals.vehicle import load_vehicle

START, STEP_S = 1_700_000_000, 0.5
# Each signal is a message of its own: its part, unit and scale.
SIGNALS = {
    "Engine.Speed": ("engine", "rpm", 0.25),
    "Oil.Pressure": ("engine", "kPa", 0.1),
    "Coolant.Temp": ("engine", "degC", 0.1),
    "PedalA.Travel": ("pedals", "%", 0.1),
    "PedalB.Travel": ("pedals", "%", 0.1),
    "Battery.Voltage": ("battery", "V", 0.01),
    "Alternator.Voltage": ("battery", "V", 0.01),
    "Lamp.Voltage": ("lights", "V", 0.01),
    "Ambient.Temp": ("air", "degC", 0.1),
    "Gps.Latitude": ("gps", "deg", 0.01),
    "Spare.Pressure": ("spare", "kPa", 1),
}
OFFSET = -100


def write_dbc(path):
    lines = ['VERSION ""', "NS_ :", "BS_:", "BU_: Ecu"]
    attributes = ['BA_DEF_ SG_ "Part" STRING ;']
    for can_id, (name, (part, unit, scale)) in enumerate(SIGNALS.items(), 0x100):
        message, signal = name.split(".")
        lines += [f"\nBO_ {can_id} {message}: 2 Ecu"]
        lines += [f' SG_ {signal} : 0|16@1+ ({scale},{OFFSET}) [0|0] "{unit}" Ecu']
        attributes += [f'BA_ "Part" SG_ {can_id} {signal} "{part}";']
    path.write_text("\n".join([*lines, "", *attributes, ""]))
    return path


def healthy_values(seed, duration_s=600, ambient=None):
    random, steps = np.random.default_rng(seed), round(duration_s / STEP_S)

    def lag(values, span_s):
        share = STEP_S / span_s
        return lfilter([share], [1, share - 1], values)

    def noise(size):
        return random.normal(0, size, steps)

    pedal = 40 + 30 * np.tanh(lag(lag(noise(6), 4), 2))
    speed = 2000 + 40 * lag(pedal - 40, 2)
    voltage = 14 + 0.3 * np.tanh((speed - 2000) / 600) + lag(noise(0.3), 5)
    ambient = 15 + seed % 6 if ambient is None else ambient
    return {
        "Engine.Speed": speed + noise(8),
        "Oil.Pressure": 100 + speed / 10 + noise(2),
        "Coolant.Temp": 90 + lag(pedal - 40, 200) + noise(0.05),
        "PedalA.Travel": pedal + noise(0.2),
        "PedalB.Travel": pedal + noise(0.2),
        "Battery.Voltage": voltage + noise(0.01),
        "Alternator.Voltage": voltage + 0.2 + noise(0.01),
        "Lamp.Voltage": voltage - 0.3 + noise(0.01),
        "Ambient.Temp": ambient + lag(noise(4), 200),
        "Gps.Latitude": 48 + lag(pedal, 100) / 10,
        "Spare.Pressure": np.full(steps, 100.0),
    }


def write_log(path, values):
    """A value of NaN sends nothing."""
    scales = np.array([scale for _, _, scale in SIGNALS.values()])
    raws = np.round((np.column_stack([values[name] for name in SIGNALS]) - OFFSET) / scales)
    path.write_text(
        "".join(
            f"({START + step * STEP_S + 0.01 * (i + 1):.3f}) can0 "
            f"{0x100 + i:X}#{int(raw).to_bytes(2, 'little').hex()}\n"
            for step, row in enumerate(raws.clip(0, 0xFFFF).tolist())
            for i, raw in enumerate(row)
            if raw == raw
        )
    )
    return path


def ramp(values, onset_s, rise_s):
    """From 0 to 1."""
    return ((np.arange(len(values["Engine.Speed"])) * STEP_S - onset_s) / rise_s).clip(0, 1)


@cache
def folder():
    """With the DBC, and twelve healthy drives of ten minutes."""
    kept = tempfile.TemporaryDirectory()
    path = Path(kept.name)
    for seed in range(12):
        write_log(path / f"healthy-{seed}.log", healthy_values(seed))
    return write_dbc(path / "toy.dbc").parent, kept


def dbc():
    return folder()[0] / "toy.dbc"


def healthy_logs():
    return sorted(folder()[0].glob("*.log"))


@cache
def vehicle():
    return load_vehicle(log_config([dbc()], None))


@cache
def training_result():
    return learn(healthy_logs(), vehicle(), effort=0.3)


def replay(log, model=None):
    steps = Replay(log, vehicle(), model or training_result().model).steps()
    return [message for step in steps for message in step.messages]


def alarms(messages):
    events = [payload for topic, payload, _ in messages if topic == "event"]
    return [
        event
        for event in events
        if event["state"] in ("faulty", "check", "danger") and event["kind"] != "vehicle"
    ]


def last(messages, topic):
    return next(payload for name, payload, _ in reversed(messages) if name == topic)
