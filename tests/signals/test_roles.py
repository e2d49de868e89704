import re

import pytest
from cantools.database import Message
from cantools.database import Signal as Spec
from cantools.database.conversion import BaseConversion

from vgatewayd.config.root import Config
from vgatewayd.config.signal import QuantityName, StatedRole
from vgatewayd.signals.dbc import built_in_messages, load_messages
from vgatewayd.signals.roles import PARTS, Origin, Quantity, names, unit_of
from vgatewayd.signals.roles.resolve import role_of
from vgatewayd.signals.vehicle import load_vehicle


def role(name, unit="", bits=16, scale=1, offset=0, **more):
    message, _, signal = name.rpartition(".")
    conversion = BaseConversion.factory(scale, offset, is_float=more.pop("is_float", False))
    spec = Spec(signal, 0, bits, unit=unit, conversion=conversion, **more)
    return role_of(Message(1, message or "M", 8, [spec]), spec)


@pytest.fixture
def signal_of(tmp_path):
    def signal(dbc, name, notes=(), stated=None):
        (tmp_path / "a.dbc").write_text(f'VERSION ""\nBU_: E\n{dbc}\n', "utf-8")
        bus = {"name": "can", "channel": "can0", "dbc": [tmp_path / "a.dbc"]}
        catalog = load_vehicle(Config.model_validate({"bus": [bus], "signal": notes})).catalog()
        catalog.state_roles({name: StatedRole(**stated)} if stated else {})
        column = catalog.column(name)
        return catalog.signals[column]

    return signal


@pytest.mark.parametrize(
    ("spellings", "value", "standard"),
    [
        ("°C|degC|Cel|Â°C|ºC|℃|deg C|Grad C|Unit_DegreCelsi|[°C]|C", 90, 90),
        ("°F|degF|Â°F|Degrees F|℉|[degF]", 194, 90),
        ("K|degK|°K|Kelvin|Unit_Kelvin", 363.15, 90),
        ("psi|PSI|psig", 29.00755, 200),
        ("bar|Unit_Bar", 2, 200),
        ("mbar|Unit_MilliBar", 2000, 200),
        ("MPa", 0.2, 200),
        ("mV|Unit_MilliVolt", 12500, 12.5),
        ("mA", 500, 0.5),
        ("mph|MPH|mi/h", 50, 80.4672),
        ("m/s|Unit_MeterPerSecon", 10, 36),
        ("km / h|kph|kilometer/hour", 50, 50),
        ("1/min|U/min|min-1|min⁻¹|RPM", 800, 800),
        ("rad/s", 83.7758, 800),
    ],
)
def test_a_unit_converts_however_it_is_spelt(spellings, value, standard):
    (unit,) = set(map(unit_of, spellings.split("|")))
    assert unit.quantity is not Quantity.OTHER
    assert unit.to_standard(value) == pytest.approx(standard)
    assert unit.from_standard(standard) == pytest.approx(value)


def test_a_difference_has_no_offset():
    assert unit_of("°F").difference_from_standard(10) == pytest.approx(18)
    assert unit_of("K").difference_to_standard(10) == 10


@pytest.mark.parametrize(
    ("found", "quantity"),
    [
        (role("A", "K", 12, 0.1), Quantity.TEMPERATURE),
        (role("A", "K", 8, 0.5, -64), Quantity.OTHER),
        (role("A", "m/s", 16, 0.01), Quantity.ROAD_SPEED),
        (role("A", "m/s", 16, 0.01, is_signed=True), Quantity.OTHER),
        (role("A", "rad/s", 16, 0.0002, -6.5), Quantity.OTHER),
        (role("EngAout_N_Actl", "RPM"), Quantity.ENGINE_SPEED),
        (role("Engine.Speed", "rpm"), Quantity.ENGINE_SPEED),
        (role("Engine.FanSpeed", "1/min"), Quantity.ROTATION),
        (role("Turbo.Speed", "rpm"), Quantity.ROTATION),
        (role("SET_SPEED", "km/h"), Quantity.OTHER),
        (role("SteeringAngle", "deg"), Quantity.OTHER),
    ],
)
def test_what_a_signal_measures(found, quantity):
    assert found.measures is quantity


def test_what_only_a_name_suggests_is_not_known():
    found = role("EngineSpeedTargetFL", "rpm")
    assert (found.part, found.position, found.origin) == ("engine", "front left", "commanded")
    assert found.guessed == {"quantity", "part", "position", "origin"}
    assert found.known == role("S1", "rpm")


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("Engine.CoolantTemp", "cooling"),
        ("Engine.ChargeAirTemp", "intake"),
        ("Engine.ThrottleVoltage", "intake"),
        ("Engine.OutsideTemp", "ambient"),
        ("Engine.AccelPedal", "pedal"),
        ("Bms.CellVoltage", "traction_battery"),
        ("WHEEL_SPEEDS.WHEEL_SPEED_FL", "wheels"),
        ("Powertrain.TransOilTemp", "transmission"),
        ("BrakeData.Value3", "brakes"),
    ],
)
def test_a_part_is_guessed_from_the_name_and_then_from_the_message(name, part):
    assert role(name).part == part


def test_there_is_one_list_of_parts_and_one_of_quantities():
    messages = [*built_in_messages("obd2"), *built_in_messages("j1939")]
    standard = {role_of(message, spec).part for message in messages for spec in message.signals}
    assert standard - {""} | {part for part, _ in names._PART_WORDS} <= set(PARTS)
    assert set(QuantityName.__args__) == set(Quantity)


OBD = """BO_ 2024 OBD: 8 E
 SG_ P M : 23|8@0+ (1,0) [0|0] "" E
 SG_ A m5 : 31|8@0+ (1.8,-40) [0|0] "" E
 SG_ B m12 : 31|16@0+ (0.25,0) [0|0] "U/min" E
 SG_ C m250 : 31|8@0+ (1,0) [0|0] "" E
"""
J1939 = """BO_ 2566844414 M: 8 E
 SG_ A : 24|8@1+ (0.04,0) [0|0] "bar" E
BO_ 2566848766 N: 8 E
 SG_ A : 8|8@1+ (1,-40) [0|0] "" E
BA_DEF_ BO_ "VFrameFormat" ENUM "StandardCAN","ExtendedCAN","reserved","J1939PG";
BA_DEF_ SG_ "SPN" INT 0 524287;
BA_DEF_DEF_ "VFrameFormat" "J1939PG";
BA_DEF_DEF_ "SPN" 0;
BA_ "SPN" SG_ 2566848766 A 110;
"""


@pytest.mark.parametrize(
    ("dbc", "name", "quantity", "part", "value", "standard"),
    [
        (OBD, "OBD.A", Quantity.TEMPERATURE, "cooling", 194, 90),
        (OBD, "OBD.B", Quantity.ENGINE_SPEED, "engine", 800, 800),
        (J1939, "M.A", Quantity.PRESSURE, "lubrication", 2, 200),
        (J1939, "N.A", Quantity.TEMPERATURE, "cooling", 90, 90),
    ],
)
def test_a_standard_gives_the_role_under_any_name(
    signal_of, dbc, name, quantity, part, value, standard
):
    found = signal_of(dbc, name).role
    assert (found.quantity, found.part, found.guessed) == (quantity, part, set())
    assert found.unit.to_standard(value) == pytest.approx(standard)
    assert found.harmless


PLAIN = """BO_ 1 Spoiler: 8 E
 SG_ A : 0|32@1+ (1,0) [0|0] "" E
BA_DEF_ SG_ "Position" STRING;
BA_DEF_ SG_ "Origin" STRING;
BA_ "Position" SG_ 1 A "rear";
BA_ "Origin" SG_ 1 A "a supplier";
"""


def test_a_signal_of_no_part_goes_with_its_message_unless_that_holds_all_parts(signal_of):
    assert signal_of(PLAIN, "Spoiler.A").part == "Spoiler"
    assert signal_of(OBD, "OBD.C").part == "other"


def test_the_config_overrules_the_parts_file_and_that_the_dbc(signal_of):
    plain = signal_of(PLAIN, "Spoiler.A").role
    assert (plain.known.position, plain.origin, plain.private) == ("rear", Origin.MEASURED, True)
    stated = {"position": "front", "unit": "degF", "part": "body"}
    signal = signal_of(PLAIN, "Spoiler.A", [{"name": "Spoiler.A", "part": "wing"}], stated)
    assert (signal.role.position, signal.part, signal.unit) == ("front", "wing", "degF")
    assert (signal.quantity, signal.private) == (Quantity.TEMPERATURE, False)


def test_counters_checksums_flags_and_enumerations_are_not_sensors():
    gears = BaseConversion.factory(choices={0: "Park", 1: "Drive"})
    others = Spec("COUNTER", 0, 8), Spec("Brk_No_Cs", 0, 8), Spec("Door", 0, 1)
    for spec in *others, Spec("Gear", 0, 8, conversion=gears):
        assert not names.is_sensor(spec, Quantity.OTHER)
    assert names.is_sensor(Spec("Torque", 0, 8), Quantity.OTHER)


@pytest.mark.parametrize(
    ("found", "private", "harmless"),
    [
        (role("Nav.GPS_Latitude_Minutes"), True, False),
        (role("GnssPos.Lon"), True, False),
        (role("Telematics.Lat", "deg", 28), True, False),
        (role("VIN_1.Char3", "", 8), True, False),
        (role("A", "Unit_DegreOfArc", 24, 1e-5), True, False),
        (role("A", "rad", 32, 1e-9), True, False),
        (role("A", "mas", 30), True, False),
        (role("A", "度", 32, 1e-7), True, False),
        (role("A", "", 32), True, False),
        (role("A", "deg", 64, is_float=True), True, False),
        (role("A", "ASCII", 8), True, False),
        (role("A", "", 64, is_float=True), False, False),
        (role("A", "degree", 16, 0.04), False, False),
        (role("A", "km", 24), False, False),
        (role("Body.DrivingMode", "", 8), False, False),
        (role("Yaw.VehLat_A_Actl", "m/s^2", 28), False, True),
        (role("A", "V", 32, 1e-6), False, True),
    ],
)
def test_the_vin_and_the_position_are_private_under_any_name(found, private, harmless):
    assert (found.private, found.harmless) == (private, harmless)


POSITION = re.compile(
    r"PSD_Ort_(Breite|Laenge|Hoehe)|(?i:latitude|longitude)|Loc(Latt|Long)"
    r"|^(PPS|PsngSys)(Lat|Long)$"
)


def test_no_real_dbc_gives_the_position_away_even_without_its_names(data):
    found = []
    for path in sorted((data / "opendbc").rglob("*.dbc")):
        if not re.search(r"(?i)latitude|_Ort_|Lat\b|Latt", path.read_text("latin-1")):
            continue
        for message in load_messages(path):
            for spec in [spec for spec in message.signals if POSITION.search(spec.name)]:
                found.append(name := spec.name)
                assert role_of(message, spec).private, (path.name, name)
                message.name, spec.name = "M", "S"
                assert role_of(message, spec).private, (path.name, name)
    assert {"PSD_Ort_Breite", "PSD_Ort_Laenge", "MCU_latitude", "PPSLat"} <= set(found)
