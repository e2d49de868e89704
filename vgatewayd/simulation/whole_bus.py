"""A bus of any size, for measuring how learning and the daemon scale.

Each part has a few hidden causes. Each of its signals is a bent mix of two of those and of one
quantity of the simulated vehicle, with noise. 600 signals make 1,200 frames a second.
"""

from collections.abc import Sequence
from typing import cast

import cantools
import numpy as np
from cantools.database import Database

from vgatewayd.simulation.drive import Drive, simulate_drive
from vgatewayd.simulation.faults import SensorFault
from vgatewayd.simulation.sensors import inject_fault
from vgatewayd.simulation.series import lag, wander
from vgatewayd.simulation.traffic import encode, identifier

SIGNALS_PER_MESSAGE = 5
SIGNAL_BITS = 12
CYCLE_TIMES_MS = (50, 100, 100, 200, 200)  # of a part's messages
CAUSE_PERIODS_S = (2, 5, 12, 40)
GROSS_ERROR = 15  # healthy values stay within about 10..90

# The vehicle's quantities that affect every part, each with its mean and standard deviation.
SHARED = {
    "Brakes.VehicleSpeed": (60, 40),
    "Engine.Speed": (1800, 700),
    "Engine.Pedal": (20, 20),
    "EngineHeat.OilTemp": (70, 30),
    "Motion.LateralAcceleration": (0, 0.8),
}


def whole_bus_dbc(signals: int = 600) -> str:
    """The text of its DBC. Signal 7 is `Unit0Message1.Value2`, of the part `unit0`."""
    nodes, layouts, attributes = {}, [], []
    for index in range(signals):
        message, slot = divmod(index, SIGNALS_PER_MESSAGE)
        unit, number = divmod(message, len(CYCLE_TIMES_MS))
        dbc_id = 1 << 31 | identifier(number + 1, number, 0xFF, unit)
        nodes[unit] = f"Ecu{unit}"
        if slot == 0:
            layouts.append(f"\nBO_ {dbc_id} Unit{unit}Message{number}: 8 {nodes[unit]}")
            attributes.append(f'BA_ "GenMsgCycleTime" BO_ {dbc_id} {CYCLE_TIMES_MS[number]};')
        place = f"{slot * SIGNAL_BITS}|{SIGNAL_BITS}@1+"
        layouts.append(f' SG_ Value{slot} : {place} (0.05,-50) [-50|154.75] "" Vector__XXX')
        attributes.append(f'BA_ "Part" SG_ {dbc_id} Value{slot} "unit{unit}";')
    head = ['VERSION "1"', "NS_ :", "BS_:", f"BU_: {' '.join(nodes.values())}"]
    definitions = ['\nBA_DEF_ BO_ "GenMsgCycleTime" INT 0 65535;', 'BA_DEF_ SG_ "Part" STRING ;']
    return "\n".join([*head, *layouts, *definitions, *attributes, ""])


def simulate_whole_bus(
    seed: int, duration_s: float, faults: Sequence[SensorFault] = (), *, signals: int = 600
) -> Drive:
    """A drive of that bus. The relations between its signals are the same for every seed."""
    vehicle = simulate_drive(seed, duration_s, errands=False).readings
    shared = [(vehicle[name] - middle) / std for name, (middle, std) in SHARED.items()]
    steps = len(shared[0])
    build, random, failing = np.random.default_rng(0), *np.random.default_rng([seed, 1]).spawn(2)
    messages = cast(Database, cantools.database.load_string(whole_bus_dbc(signals), "dbc")).messages
    streams = []
    for index, message in enumerate(messages):
        if index % len(CYCLE_TIMES_MS) == 0:
            causes = [wander(random, steps, period_s) for period_s in CAUSE_PERIODS_S]
            causes.append(lag(causes[1], 3))
        readings = {}
        for signal in message.signals:
            first, second = build.choice(len(causes), 2, replace=False)
            weights = build.uniform(0.4, 1, 3) * build.choice([-1, 1], 3)
            mix = weights @ [causes[first], causes[second], shared[build.integers(len(shared))]]
            noise = build.uniform(0.1, 0.5) * random.standard_normal(steps)
            readings[f"{message.name}.{signal.name}"] = 50 + 40 * np.tanh(mix / 2.5) + noise
        for fault in faults:
            if fault.signal in readings:
                readings[fault.signal] = inject_fault(
                    failing, readings[fault.signal], fault, GROSS_ERROR
                )
        streams.append(encode(random, message, readings, np.ones(steps, bool)))
    return Drive(duration_s, streams, readings={}, alive={})
