"""The simulated ECU, asked and read by scapy."""

import math

import pytest
from scapy.contrib.automotive.obd.obd import OBD, OBD_S01, OBD_S03, OBD_S04, OBD_S07
from scapy.contrib.isotp import ISOTP, ISOTPMessageBuilder
from scapy.layers.can import CAN

from vgatewayd.core.frames import frame, join, payload
from vgatewayd.simulation.obd import ObdResponder

VALUES = {"EngineSpeed": 1726, "VehicleSpeed": 50, "CoolantTemp": 83, "ModuleVoltage": 14.1}
STORED = ["P0133", "P0217", "C0035", "U0100"]


def ask(service, request_id=0x7DF, flow_control_id=0x7E0):
    ecu, builder = ObdResponder(), ISOTPMessageBuilder(use_ext_address=False)
    (request,) = ISOTP(bytes(OBD() / service)).fragment()
    requests = [frame(request_id, bytes(request.data)), frame(flow_control_id, b"\x30\0\0")]
    for row in ecu.answer(join(requests), VALUES, STORED):
        builder.feed(CAN(identifier=int(row["id"]), data=payload(row)))
    message = builder.pop()
    return message and (message.rx_id, OBD(message.data))


@pytest.mark.parametrize("ids", [(0x7DF, 0x7E0, 0x7E8), (0x18DB33F1, 0x18DA10F1, 0x18DAF110)])
def test_readings(ids):
    answer_id, answer = ask(OBD_S01(pid=[0x0C, 0x0D, 0x05, 0x42]), *ids[:2])
    assert answer_id == ids[2]
    assert [record.data for record in answer.data_records] == pytest.approx(list(VALUES.values()))


def test_a_reading_past_the_scale_gives_its_rail():
    values = {"CoolantTemp": -math.inf, "VehicleSpeed": 300}
    (answer,) = ObdResponder().answer(frame(0x7DF, b"\x03\x01\x05\x0d"), values)
    assert payload(answer).hex() == "054105000dff0000"


def test_supported_pids():
    _, answer = ask(OBD_S01(pid=[0x00, 0x20, 0x40]))
    supported = [set(record.supported_pids) for record in answer.data_records]
    assert supported == [{"PID01", "PID05", "PID0C", "PID0D", "PID20"}, {"PID40"}, {"PID42"}]


def test_codes_and_the_lamp():
    codes = ask(OBD_S03())[1].dtcs
    assert [bytes(code).hex() for code in codes] == ["0133", "0217", "4035", "c100"]
    assert ask(OBD_S07())[1].count == 0
    (status,) = ask(OBD_S01(pid=[0x01]))[1].data_records
    assert (status.mil, status.dtc_count) == (1, 4)


def test_what_it_lacks_gets_silence_or_a_refusal():
    assert ask(OBD_S01(pid=[0x5C])) is None
    assert ask(OBD_S04()) is None
    assert bytes(ask(OBD_S04(), 0x7E0)[1]) == b"\x7f\x04\x11"
