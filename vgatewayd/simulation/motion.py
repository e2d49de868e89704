"""The driver's feet, the engine, the gearbox and the road, which all act on each other."""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.simulation.series import STEP_S
from vgatewayd.simulation.trip import Trip

GRAVITY_MPS2 = 9.81
GEAR_RATIOS = (3.6, 2.1, 1.4, 1.0, 0.8, 0.65)
FINAL_RATIO = 3.7
WHEEL_RADIUS_M = 0.31
SHAFT_RPM_PER_MPS = FINAL_RATIO / WHEEL_RADIUS_M * 60 / (2 * np.pi)
IDLE_RPM = 780
PEAK_TORQUE_NM = 240
SHIFT_PAUSE_S = 1.5


class Motion(NamedTuple):
    speed_mps: Array
    acceleration_mps2: Array
    pedal: Array  # 0..1
    brake_n: Array
    gear: Array  # from 1
    input_rpm: Array
    engine_rpm: Array
    torque_nm: Array


def move(trip: Trip, extra_drag_n: Array, clutch_wear: Array) -> Motion:
    """Follow the wanted speed, as a driver with an automatic gearbox would."""
    mass_kg, keenest_mps2 = trip.mass_kg, 1.2 + 1.4 * trip.eagerness
    road_n = mass_kg * GRAVITY_MPS2 * (0.011 + trip.grade) + extra_drag_n
    idle_rpm = IDLE_RPM * trip.running + 220 * trip.cranking
    demands = np.column_stack([trip.wanted_mps, road_n, trip.wind_mps, idle_rpm, clutch_wear])
    radius_m = WHEEL_RADIUS_M * trip.car.tyre_size
    shaft_rpm_per_mps = SHAFT_RPM_PER_MPS / trip.car.tyre_size
    speed = pedal = brake_n = input_rpm = rpm = in_gear_s = 0.0
    gear = 0
    rows = []
    for wanted, road, wind, idle, wear in demands.tolist():
        drag_n = road + 0.4 * (speed + wind) ** 2
        friction_nm = 12 + 0.007 * rpm
        full_nm = PEAK_TORQUE_NM * (1 - ((rpm - 3800) / 4600) ** 2) + friction_nm
        leverage = 0.92 * GEAR_RATIOS[gear] * FINAL_RATIO / radius_m

        wish_mps2 = min(max((wanted - speed) / 3, -1.4 * keenest_mps2), keenest_mps2)
        if wanted == 0:
            wish_mps2 = min(wish_mps2, -0.8)
        needed_n = mass_kg * wish_mps2 + drag_n + friction_nm * leverage
        pressed = min(max(needed_n / leverage / full_nm, 0), 1) if wanted else 0
        pedal += 0.2 * (pressed - pedal)
        brake_n += 0.25 * (max(-needed_n, 0 if wanted else 900) - brake_n)

        torque_nm = pedal * full_nm - friction_nm * min(max(input_rpm / IDLE_RPM - 1, 0), 1)
        pull_n = torque_nm * leverage * (1 - 0.2 * wear)
        change = max((pull_n - drag_n - brake_n) / mass_kg * STEP_S, -speed)
        speed += change

        geared_rpm = speed * shaft_rpm_per_mps * GEAR_RATIOS[gear]
        in_gear_s += STEP_S
        if in_gear_s > SHIFT_PAUSE_S:
            if gear < len(GEAR_RATIOS) - 1 and geared_rpm > 2100 + 2600 * pedal:
                gear, in_gear_s = gear + 1, 0
            elif gear > 0 and geared_rpm < 1100 + 1300 * pedal:
                gear, in_gear_s = gear - 1, 0
        input_rpm += 0.6 * (geared_rpm - input_rpm)
        slip_rpm = pedal * (120 + 1400 * wear) + 250 * wear * (speed > 1)
        rpm += 0.5 * (max(input_rpm + slip_rpm, idle + 1700 * pedal) - rpm)
        rows.append((speed, change / STEP_S, pedal, brake_n, gear + 1, input_rpm, rpm, torque_nm))
    return Motion(*np.array(rows).T)
