"""The parts that the standards and the guesses use. A DBC or a parts file may name others."""

PARTS = (
    "ambient",
    "battery",  # the 12 V or 24 V system, with its alternator
    "body",
    "brakes",
    "chassis",
    "climate",
    "cooling",
    "engine",
    "exhaust",
    "fuel",
    "intake",
    "lights",
    "lubrication",
    "motor",  # an electric drive, with its inverter
    "network",
    "particulate_filter",
    "pedal",
    "restraints",
    "steering",
    "traction_battery",  # with its charger
    "transmission",
    "turbocharger",
    "tyres",
    "wheels",
    "other",
)
