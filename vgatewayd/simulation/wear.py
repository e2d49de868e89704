"""Wear that grows over months. It changes the car, and no random draw."""

from dataclasses import replace
from enum import StrEnum

from vgatewayd.simulation.car import Car


class WearKind(StrEnum):
    AIR_FLOW_SENSOR = "fouled-air-flow-sensor"
    RADIATOR = "clogged-radiator"
    THERMOSTAT = "weak-thermostat"
    THROTTLE = "dirty-throttle"
    REGULATOR = "tired-regulator"
    OIL_PUMP = "worn-oil-pump"
    TYRE = "seeping-tyre"


# The signal in which each shows most directly.
SHOWS_IN = {
    WearKind.AIR_FLOW_SENSOR: "EngineAir.AirFlow",
    WearKind.RADIATOR: "EngineHeat.CoolantTemp",
    WearKind.THERMOSTAT: "EngineHeat.CoolantTemp",
    WearKind.THROTTLE: "Engine.Throttle",
    WearKind.REGULATOR: "Battery.Voltage",
    WearKind.OIL_PUMP: "EngineOil.Pressure",
    WearKind.TYRE: "TyrePressure.RearLeft",
}


def worn(car: Car, wear: WearKind, share: float) -> Car:
    """The car with that share of the wear's final size."""
    match wear:
        case WearKind.AIR_FLOW_SENSOR:
            gain = car.gains.get(SHOWS_IN[wear], 1) * (1 - 0.2 * share)
            return replace(car, gains={**car.gains, SHOWS_IN[wear]: gain})
        case WearKind.RADIATOR:
            return replace(car, radiator_share=1 - 0.6 * share)
        case WearKind.THERMOSTAT:
            return replace(car, thermostat_c=car.thermostat_c - 12 * share)
        case WearKind.THROTTLE:
            return replace(car, idle_throttle=car.idle_throttle + 3 * share)
        case WearKind.REGULATOR:
            return replace(car, regulator_v=car.regulator_v - 0.6 * share)
        case WearKind.OIL_PUMP:
            return replace(car, oil_pump_share=1 - 0.25 * share)
        case WearKind.TYRE:
            return replace(car, tyre_air_share=1 - 0.2 * share)
