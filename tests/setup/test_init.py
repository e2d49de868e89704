import io
import re

import pytest

from vgatewayd import DATA
from vgatewayd.config.root import load_config
from vgatewayd.core.errors import InputError
from vgatewayd.setup import first_config
from vgatewayd.setup.candidates import choose, load_candidates, rank
from vgatewayd.setup.traffic import survey_log
from vgatewayd.signals.vehicle import load_vehicle

FRAMES = [(0x100, bytes([n]) * 2 + bytes(6)) for n in range(9)] + [(0x200, b"\1\0"), (0x300, b"")]


@pytest.fixture
def init(cli, tmp_path):
    def init(*arguments):
        _, output = cli("init", *arguments, "--out", tmp_path / "van.toml")
        return load_vehicle(load_config(tmp_path / "van.toml")).config, output

    return init


@pytest.fixture
def live(socket_bus):
    return lambda frames: [
        "--interface",
        "socket",
        "--channel",
        socket_bus(frames),
        "--seconds",
        0.3,
    ]


@pytest.fixture
def log(tmp_path):
    lines = (f"({n}.0) can0 {can_id:03X}#{data.hex()}\n" for n, (can_id, data) in enumerate(FRAMES))
    (tmp_path / "drive.log").write_text("".join(lines))
    return tmp_path / "drive.log"


def test_a_live_bus_gets_the_best_dbc_of_a_folder(init, live, van_dbc, tmp_path):
    text = van_dbc.read_text()
    (tmp_path / "other bits.DBC").write_text(text.replace("0|16", "32|16"))
    (tmp_path / "other lengths.dbc").write_text(text.replace(": 8", ": 7"))
    (tmp_path / "broken.dbc").write_text("nothing")
    config, output = init(*live(FRAMES), "--dbc", tmp_path)
    assert "11 frames" in output
    assert re.findall(r"(\d+)%  (.*?): ", output) == [
        ("83", "van.dbc"),
        ("33", "other bits.DBC"),
        ("17", "other lengths.dbc"),
    ]
    assert (config.bus[0].dbc, config.bus[0].transmit, config.obd) == ((van_dbc,), False, None)
    assert config.record
    assert config.model.parent == config.state_dir == tmp_path / "state"


def test_a_dbc_that_does_not_convince_is_used_only_if_named(init, log, van_dbc, tmp_path):
    van_dbc.write_text(van_dbc.read_text().replace(": 8", ": 7"))
    config, output = init(log, "--dbc", tmp_path)
    assert config.bus[0].dbc == ()
    assert "Nothing explains this bus" in output
    assert init(log, "--dbc", van_dbc, "--force")[0].bus[0].dbc == (van_dbc,)
    assert "dbc = []" in (tmp_path / "van.toml.old").read_text()


def test_each_channel_of_a_log_is_a_bus_with_its_own_protocol(init, log, van_dbc):
    with log.open("a") as file:
        file.write("(20.0) obd 7E8#04410C1AF8\n(20.0) obd 200#\n")
        file.write("(20.0) truck 0CF00400#00\n(21.0) truck 18FEEE00#00\n")
    config, output = init(log, "--dbc", van_dbc)
    assert [(bus.channel, bus.dbc) for bus in config.bus] == [
        ("can0", (van_dbc,)),
        ("obd", ()),
        ("truck", ()),
    ]
    assert re.search(r"(?s)obd: .*OBD-II: answers from 1 ECU.*truck: .*J1939: 2 known", output)


@pytest.mark.parametrize(("typed", "more"), [("y\n", []), ("", ["--yes"])])
def test_consent_turns_polling_on(init, live, monkeypatch, typed, more):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    config, _ = init(*live([]), "--obd", *more)
    assert (config.bus[0].transmit, config.obd.bus) == (True, config.bus[0].name)


@pytest.mark.parametrize(
    ("typed", "more", "cause"),
    [
        ("n\n", ["--obd"], "consent"),
        ("\n", ["--obd"], "consent"),
        ("", ["--obd"], "--yes"),
        ("y\n", [], "add --obd"),
    ],
)
def test_a_silent_port_gets_no_config_without_consent(
    init, live, monkeypatch, tmp_path, typed, more, cause
):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(InputError, match=cause):
        init(*live([]), *more)
    assert not (tmp_path / "van.toml").exists()


def test_a_log_can_stand_for_another_channel(init, log):
    with pytest.raises(InputError, match="a --channel for each of can0"):
        init(log, "--channel", "a", "--channel", "b")
    (bus,) = init(log, "--interface", "pcan", "--channel", "USB1", "--bitrate", 250000)[0].bus
    assert (bus.name, bus.channel, bus.options) == ("can0", "USB1", {"bitrate": 250000})


def test_a_misspelt_interface_is_refused_even_for_a_log(init, log):
    with pytest.raises(InputError, match='no interface "sockcan"'):
        init(log, "--interface", "sockcan")


def test_a_config_is_not_replaced_unasked(init, log, tmp_path):
    (tmp_path / "van.toml").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        init(log)
    assert (tmp_path / "van.toml").read_text() == "mine"


def test_names_stay_text(init, log, van_dbc):
    name = 'Jo\'s "van" \\ 🚐\n[obd]\x7f'
    odd = van_dbc.rename(van_dbc.with_name(f"{name}.dbc"))
    config, _ = init(log, "--vehicle", name, "--dbc", odd)
    assert (config.vehicle, config.bus[0].dbc, config.obd) == (name, (odd,), None)


def test_the_service_gets_a_copy_of_the_dbc(cli, log, van_dbc, tmp_path, monkeypatch):
    path = tmp_path / "etc/vgatewayd.toml"
    monkeypatch.setattr(first_config, "SERVICE_CONFIG", path)
    cli("init", log, "--dbc", van_dbc, "--out", path)
    config = load_config(path)
    assert config.bus[0].dbc[0] == tmp_path / "etc/van.dbc"
    assert config.bus[0].dbc[0].read_text() == van_dbc.read_text()
    assert str(config.model) == "/var/lib/vgatewayd/vehicle.model"


def test_the_example_config_loads_with_its_commented_lines_too(tmp_path):
    text = (DATA / "config/gateway.toml").read_text()
    assert not load_config(DATA / "config/gateway.toml").bus[0].transmit
    text = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", text).replace("transmit = false", "transmit = true")
    (tmp_path / "all.toml").write_text(text)
    assert load_config(tmp_path / "all.toml").obd.bus == "powertrain"


@pytest.mark.slow
def test_real_traffic_finds_its_make_in_opendbc_or_nothing(data):
    candidates = load_candidates([data / "opendbc"])
    makes = {
        "mustang/drive.log.gz": ["ford"],
        "rav4/drive.log.gz": ["toyota"],
        "lancer/healthy.log.gz": [],
        "leaf/savvycan.csv": [],
        "j1939/idle-dm1.log.gz": [],
        "obd-car/morning.log.gz": [],
    }
    for log, make in makes.items():
        (traffic,) = survey_log(data / log).values()
        chosen = choose(rank(candidates, traffic))
        assert [one.path.name.split("_")[0] for one in chosen] == make, log
