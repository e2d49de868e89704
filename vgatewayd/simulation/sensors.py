"""From what is true to what a sensor reads."""

from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from vgatewayd.core.frames import Array
from vgatewayd.simulation.faults import Failure, SensorFault
from vgatewayd.simulation.series import STEP_S, wander

DRIFT_S = 120  # to one gross error
GROSS_GAIN = 0.25


class Accuracy(NamedTuple):
    noise: float  # a healthy sensor's standard deviation, in its unit
    gross_error: float  # an error that an owner would want to hear of


# The first pattern that matches a signal holds.
ACCURACY = {
    "Transmission.Gear": Accuracy(0, 1),
    "Lights.*On": Accuracy(0, 1),
    "GpsPosition.*": Accuracy(2e-5, 0.01),
    "GpsMotion.*": Accuracy(0.3, 15),
    "WheelSpeeds.*": Accuracy(0.06, 12),
    "*.VehicleSpeed": Accuracy(0.04, 12),
    "*Speed": Accuracy(5, 500),
    "BrakeTemp.*": Accuracy(0.6, 50),
    "*Temp*": Accuracy(0.15, 20),
    "TyrePressure.*": Accuracy(0.6, 50),
    "*.ManifoldPressure": Accuracy(0.4, 20),
    "*.LinePressure": Accuracy(6, 200),
    "EngineOil.Pressure": Accuracy(3, 100),
    "Brakes.Pressure": Accuracy(0.1, 10),
    "*Voltage": Accuracy(0.02, 1.5),
    "Lights.*Current": Accuracy(0.03, 2),
    "*.AssistCurrent": Accuracy(0.12, 8),
    "*Current": Accuracy(0.4, 20),
    "*.Charge": Accuracy(0.05, 20),
    "*.FanDuty": Accuracy(0, 30),
    "*.DriverTorque": Accuracy(0.04, 2),
    "*.Torque": Accuracy(1.2, 45),
    "*.AirFlow": Accuracy(0.2, 12),
    "*.FuelRate": Accuracy(0.05, 4),
    "*Acceleration": Accuracy(0.05, 1.5),
    "*.YawRate": Accuracy(0.12, 6),
    "*.Angle": Accuracy(0.2, 45),
    "*.Pedal*": Accuracy(0.15, 18),
    "*.Throttle": Accuracy(0.15, 18),
}


def accuracy(signal: str) -> Accuracy:
    return next(found for pattern, found in ACCURACY.items() if fnmatchcase(signal, pattern))


def measure(random: Generator, signal: str, truth: Array) -> Array:
    """White noise, and a slow error of the same size. What is at rest reads exactly 0."""
    error = random.standard_normal(len(truth)) + wander(random, len(truth), 60)
    noise = accuracy(signal).noise
    at_rest = (np.abs(truth) < 1e-3) & ("Speed" in signal or "Pedal" in signal)
    return np.where(at_rest, 0, truth + noise * error)


def inject_fault(
    random: Generator, reading: Array, fault: SensorFault, gross_error: float
) -> Array:
    """The reading of a failing sensor. Infinity becomes a rail when it is encoded."""
    onset = min(round(fault.onset_s / STEP_S), len(reading) - 1)
    after, error = reading[onset:], gross_error * fault.severity
    faulty = {
        Failure.UNPLUGGED: np.full_like(after, -np.inf),
        Failure.SHORTED: np.full_like(after, np.inf),
        Failure.STUCK: np.full_like(after, after[0]),
        Failure.OFFSET: after + error,
        Failure.GAIN: after * (1 + GROSS_GAIN * fault.severity),
        Failure.DRIFT: after + error * np.minimum(np.arange(len(after)) * STEP_S / DRIFT_S, 2),
        Failure.NOISE: after + error / 2 * random.standard_normal(len(after)),
    }
    return np.concatenate([reading[:onset], faulty[fault.failure]])
