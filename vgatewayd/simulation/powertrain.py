"""Air, fuel, heat and oil in the engine and the gearbox."""

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.simulation.motion import PEAK_TORQUE_NM, SHAFT_RPM_PER_MPS, Motion
from vgatewayd.simulation.series import STEP_S, Series, lag
from vgatewayd.simulation.trip import Trip

DISPLACEMENT_L = 2.0
AIR_PER_FUEL = 14.7
FUEL_G_PER_L = 745
COOLANT_W_PER_L_H = 2900  # about a third of the fuel's energy
ENGINE_J_PER_K = 60e3
FAN_C = 91
BOILING_C = 122


def engine(trip: Trip, motion: Motion, coolant_loss: Array, oil_loss: Array) -> Series:
    rpm, ambient_c = motion.engine_rpm, trip.ambient_c
    load = np.clip((motion.torque_nm + 12 + 0.007 * rpm) / PEAK_TORQUE_NM, 0, 1.2)
    manifold_kpa = lag(np.where(trip.running, 22 + 105 * load, 100), 0.2)
    soak_k = lag(16 / (1 + motion.speed_mps / 5), 40, 14 * trip.warmth)
    air_g_per_l = manifold_kpa / (0.287 * (273 + ambient_c + soak_k))
    air_g_s = 0.85 * air_g_per_l * DISPLACEMENT_L * rpm / 120
    coasting = (motion.pedal < 0.01) & (rpm > 1300)
    fuel_l_h = air_g_s / AIR_PER_FUEL / FUEL_G_PER_L * 3600 * (trip.running & ~coasting)

    heat_w = fuel_l_h * COOLANT_W_PER_L_H
    coolant_c = _coolant(trip, motion.speed_mps, heat_w, coolant_loss)
    oil_c = lag(coolant_c + 0.003 * rpm + 8 * load - 3, 90, coolant_c[0])
    pumped_kpa = (60 * np.minimum(rpm / 600, 1) + 0.1 * rpm) * np.exp((95 - oil_c) / 130)
    oil_kpa = 560 * np.tanh(trip.car.oil_pump_share * pumped_kpa / 520) * (1 - 0.75 * oil_loss)
    return {
        "Engine.Speed": rpm,
        "Engine.Pedal": 100 * motion.pedal,
        "Engine.Throttle": lag(trip.car.idle_throttle + 88 * motion.pedal**1.2, 0.15),
        "Engine.Torque": motion.torque_nm,
        "EngineAir.ManifoldPressure": manifold_kpa,
        "EngineAir.AirFlow": air_g_s,
        "EngineAir.FuelRate": fuel_l_h,
        "EngineAir.IntakeTemp": ambient_c + soak_k,
        "EngineHeat.CoolantTemp": coolant_c,
        "EngineHeat.HeadTemp": coolant_c + lag(heat_w * (1 + coolant_loss) / 3500, 8),
        "EngineHeat.OilTemp": oil_c,
        "EngineHeat.AmbientTemp": ambient_c,
        "EngineHeat.FanDuty": 100 * np.clip((coolant_c - FAN_C) / 10, 0, 1),
        "EngineOil.Pressure": lag(oil_kpa, 0.3),
    }


def _coolant(trip: Trip, speed_mps: Array, heat_w: Array, loss: Array) -> Array:
    """The thermostat and the fan hold the temperature, unless the coolant is lost."""
    thermostat_c, radiator_share = trip.car.thermostat_c, trip.car.radiator_share
    celsius = float(trip.ambient_c[0] + trip.warmth * (thermostat_c + 2 - trip.ambient_c[0]))
    history = []
    for ambient, speed, heat, lost in np.column_stack(
        [trip.ambient_c, speed_mps, heat_w, loss]
    ).tolist():
        opening = min(max((celsius - thermostat_c) / 12, 0), 1)
        fan = min(max((celsius - FAN_C) / 10, 0), 1)
        radiator_w_per_k = radiator_share * (40 + 36 * speed + 450 * fan)
        cooling_w_per_k = 12 + opening * radiator_w_per_k * (1 - 0.97 * lost)
        shed_w = cooling_w_per_k * (celsius - ambient) + 4000 * max(celsius - BOILING_C, 0)
        celsius += (heat - shed_w) / (ENGINE_J_PER_K * (1 - 0.4 * lost)) * STEP_S
        history.append(celsius)
    return np.array(history)


def transmission(trip: Trip, motion: Motion, coolant_c: Array, clutch_wear: Array) -> Series:
    """Its fluid is cooled by the engine's coolant, and heated by slip."""
    slip_w = np.abs((motion.engine_rpm - motion.input_rpm) * motion.torque_nm) * np.pi / 30
    settled_c = 0.8 * coolant_c + 0.2 * trip.ambient_c + slip_w / 160
    line_kpa = (450 + 4 * np.maximum(motion.torque_nm, 0)) * np.minimum(motion.engine_rpm / 700, 1)
    return {
        "Transmission.InputSpeed": motion.input_rpm,
        "Transmission.OutputSpeed": motion.speed_mps * SHAFT_RPM_PER_MPS / trip.car.tyre_size,
        "Transmission.LinePressure": lag(line_kpa * (1 - 0.35 * clutch_wear), 0.3),
        "Transmission.FluidTemp": lag(settled_c, 150, settled_c[0]),
        "Transmission.Gear": motion.gear * trip.running,
    }
