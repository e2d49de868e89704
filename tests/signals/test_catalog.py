import itertools

import pytest

from tests.support.traffic import DBC
from vgatewayd.config.root import Config
from vgatewayd.core.errors import InputError
from vgatewayd.core.frames import frame, join
from vgatewayd.pipeline.listing import decoded_frames
from vgatewayd.signals.catalog import MAX_FURTHER_SOURCES
from vgatewayd.signals.decode import Decoder
from vgatewayd.signals.vehicle import load_vehicle

RPM_1000 = bytes.fromhex("ffffff401fffffff")


def catalog_of(*dbcs, **config):
    buses = [{"name": f"bus{i}", "channel": f"can{i}", "dbc": dbc} for i, dbc in enumerate(dbcs)]
    return load_vehicle(Config.model_validate({"bus": buses, **config})).catalog()


def values(catalog, *frames):
    found = decoded_frames(Decoder(catalog), join(frames))
    return {name: value for _, signals in found for name, value in signals.items()}


@pytest.fixture
def dbc(tmp_path):
    (tmp_path / "test.dbc").write_text(DBC)
    return tmp_path / "test.dbc"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_j1939_matches_by_group_and_names_sources_whatever_their_order(order):
    frames = [frame(can_id, RPM_1000) for can_id in (0x0CF00400, 0x18F00401, 0x08F00417)]
    heard = values(catalog_of([]), *(frames[index] for index in order))
    speeds = {name for name, value in heard.items() if value == 1000}
    assert speeds == {"EEC1.EngineSpeed", "EEC1@01.EngineSpeed", "EEC1@17.EngineSpeed"}


@pytest.mark.parametrize(("top", "rpm"), [(0xFA, 8000), (0xFB, None), (0xFE, None), (0xFF, None)])
def test_j1939_states_are_never_numbers(top, rpm):
    heard = values(catalog_of([]), frame(0x0CF00400, bytes([0, 0, 0, 0, top, 0, 0, 0])))
    assert heard["EEC1.EngineSpeed"] == rpm


def test_a_source_that_is_asked_for_has_the_column_that_it_is_later_heard_in():
    catalog = catalog_of([])
    column = catalog.column("EEC1@2A.EngineSpeed")
    samples = Decoder(catalog).decode(frame(0x0CF0042A, RPM_1000))
    assert samples["value"][samples["signal"] == column].tolist() == [1000]
    assert not catalog.knows("EEC1@00.EngineSpeed")
    assert not catalog.knows("EEC1@2a.EngineSpeed")


def test_further_sources_are_bounded_and_the_rest_counted():
    decoder = Decoder(catalog_of([]))
    groups = 0x0CF00400, 0x18FEEE00
    decoder.decode(join([frame(g | source, RPM_1000) for g in groups for source in range(1, 201)]))
    assert len(decoder.catalog.layouts) == MAX_FURTHER_SOURCES
    assert decoder.drops == {"too_many_sources": 400 - MAX_FURTHER_SOURCES}


def test_obd_needs_no_dbc_and_takes_only_whole_single_frames():
    answer = bytes.fromhex("0341057baaaaaaaa")
    heard = values(catalog_of([]), *(frame(i, answer) for i in (0x7E8, 0x7E9, 0x18DAF110)))
    temperatures = {name for name, value in heard.items() if value == 83}
    assert temperatures == {"OBD.CoolantTemp", "OBD@E9.CoolantTemp", "OBD@10.CoolantTemp"}
    for other in "2141057baaaaaaaa", "024105aaaaaaaaaa", "0349057baaaaaaaa":
        assert "OBD.CoolantTemp" not in values(catalog_of([]), frame(0x7E8, bytes.fromhex(other)))


def test_buses_that_share_a_message_name_put_theirs_in_front(dbc):
    frames = frame(512, bytes(8), bus=0), frame(512, b"\x64" + bytes(7), bus=1)
    assert values(catalog_of([dbc], [dbc]), *frames) == {
        "bus0:Wheels.Speed": 0,
        "bus1:Wheels.Speed": 1,
    }
    assert values(catalog_of([], [dbc]), *frames) == {"Wheels.Speed": 1}


def test_the_dbc_and_the_config_name_values_that_are_no_reading(dbc):
    catalog = catalog_of([dbc], signal=[{"name": "Body.CabinTemp", "unavailable": [10.5]}])
    cabin = [values(catalog, frame(768, bytes([raw])))["Body.CabinTemp"] for raw in (254, 101, 100)]
    assert cabin == [None, None, 10]


def test_an_unknown_signal_in_the_config_is_refused_with_the_likely_one(dbc):
    with pytest.raises(InputError, match=r'"Body.CabinTmp"; did you mean "Body.CabinTemp"'):
        catalog_of([dbc], signal=[{"name": "Body.CabinTmp"}])
