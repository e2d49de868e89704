"""Steering, brakes, tyres, and the path that the vehicle takes."""

import numpy as np
from numpy.random import Generator

from vgatewayd.core.frames import Array
from vgatewayd.simulation.motion import GRAVITY_MPS2, Motion
from vgatewayd.simulation.series import STEP_S, Series, lag
from vgatewayd.simulation.trip import Trip

WHEELBASE_M = 2.7
TRACK_M = 1.55
STEERING_RATIO = 15
BRAKE_N_PER_BAR = 140
DRAGGING_N = 350
AIR_KPA = 101
METRES_PER_DEGREE = 111_320

# Each wheel's side (left is +1) and its share of the braking.
WHEELS = {
    "FrontLeft": (1, 0.33),
    "FrontRight": (-1, 0.33),
    "RearLeft": (1, 0.17),
    "RearRight": (-1, 0.17),
}
DRAGGING_WHEEL = "FrontRight"
PUNCTURED_WHEEL = "RearLeft"


def path_curvature(trip: Trip, motion: Motion) -> Array:
    """In 1/m, positive to the left. Bends are tight only where the vehicle is slow."""
    speed_mps = motion.speed_mps
    return lag(0.14 * np.tanh(7 * trip.bend_mps2 / (speed_mps**2 + 25)) * (speed_mps > 0.3), 0.6)


def steering(motion: Motion, curvature: Array, supply_v: Array) -> Series:
    """The motor does most of the work, and leaves more to the driver when its supply sags."""
    speed_mps = motion.speed_mps
    lateral_mps2 = curvature * speed_mps**2
    angle_deg = np.degrees(WHEELBASE_M * curvature + 0.003 * lateral_mps2) * STEERING_RATIO
    effort_nm = 4 * lateral_mps2 + 0.05 * angle_deg / (1 + speed_mps / 4)
    assisted = 0.78 * np.clip((supply_v - 9) / 4.2, 0, 1)
    motor_a = 0.6 + 42 * np.abs(effort_nm) * assisted / supply_v
    return {
        "Steering.Angle": angle_deg,
        "Steering.DriverTorque": effort_nm * (1 - assisted),
        "Steering.AssistCurrent": motor_a,
        "Steering.SupplyVoltage": supply_v - 0.1 - 0.012 * motor_a,
        "Motion.YawRate": np.degrees(curvature * speed_mps),
        "Motion.LateralAcceleration": lateral_mps2,
    }


def brakes(trip: Trip, motion: Motion, dragging: Array) -> Series:
    pressure_bar = motion.brake_n / BRAKE_N_PER_BAR
    series = {
        "Brakes.PedalTravel": 100 * (1 - np.exp(-pressure_bar / 55)),
        "Brakes.Pressure": pressure_bar,
        "Brakes.VehicleSpeed": 3.6 * motion.speed_mps / trip.car.tyre_size,
        "Brakes.Acceleration": motion.acceleration_mps2 + GRAVITY_MPS2 * trip.grade,
    }
    for wheel, (_, share) in WHEELS.items():
        force_n = share * motion.brake_n + DRAGGING_N * dragging * (wheel == DRAGGING_WHEEL)
        rise_k = lag(force_n * motion.speed_mps / 22, 160, 130 * share * trip.warmth)
        series[f"BrakeTemp.{wheel}"] = trip.ambient_c + rise_k
    return series


def tyres(
    random: Generator, trip: Trip, motion: Motion, curvature: Array, leak: Array, discs: Series
) -> Series:
    """A soft tyre flexes more, so it runs hotter, and is smaller, so it turns faster."""
    series = {}
    car, drawn_kpa = trip.car, random.uniform(225, 245)
    filled_kpa = car.tyre_kpa or drawn_kpa  # at 20 °C
    for wheel, (side, share) in WHEELS.items():
        lost = (0.55 * leak + (1 - car.tyre_air_share)) * (wheel == PUNCTURED_WHEEL)
        flexing_k = (0.4 + 0.6 * share) * motion.speed_mps * (1 + 4 * lost)
        from_brake_k = 0.05 * (discs[f"BrakeTemp.{wheel}"] - trip.ambient_c)
        celsius = trip.ambient_c + lag(flexing_k + from_brake_k, 240, 10 * trip.warmth)
        air_kpa = (filled_kpa + random.normal(0, 2)) * (1 - lost) + AIR_KPA
        slip = 6e-5 * motion.torque_nm * wheel.startswith("Front") - 6e-6 * share * motion.brake_n
        ratio = 1 - side * curvature * TRACK_M / 2 + slip + 0.03 * lost + random.normal(0, 5e-4)
        series[f"WheelSpeeds.{wheel}"] = 3.6 * motion.speed_mps * ratio / car.tyre_size
        series[f"TyrePressure.{wheel}"] = air_kpa * (273 + celsius) / 293 - AIR_KPA
        series[f"TyreTemp.{wheel}"] = celsius
    return series


def gps(random: Generator, motion: Motion, curvature: Array) -> Series:
    travel_m = motion.speed_mps * STEP_S
    heading = random.uniform(0, 2 * np.pi) + np.cumsum(curvature * travel_m)
    latitude = random.uniform(47, 52) + np.cumsum(travel_m * np.sin(heading)) / METRES_PER_DEGREE
    east_m = travel_m * np.cos(heading) / np.cos(np.radians(latitude))
    return {
        "GpsPosition.Latitude": latitude,
        "GpsPosition.Longitude": random.uniform(6, 12) + np.cumsum(east_m) / METRES_PER_DEGREE,
        "GpsMotion.GroundSpeed": lag(3.6 * motion.speed_mps, 0.4),
    }
