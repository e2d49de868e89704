"""OBD-II and J1939 against the kernel's own ISO-TP and J1939."""

import socket
from collections import Counter
from contextlib import contextmanager

import can

from tests.support.onboard import running_daemon
from vgatewayd.core.frames import frame, payload
from vgatewayd.protocols.j1939_transport import TransportReader
from vgatewayd.simulation.obd import ObdResponder

CODES = bytes.fromhex("43 04 0133 0171 0300 c100")


def isotp(receive_id, send_id):
    connection = socket.socket(socket.AF_CAN, socket.SOCK_DGRAM, socket.CAN_ISOTP)
    connection.settimeout(60)
    connection.bind(("vcan1", receive_id, send_id))
    return connection


@contextmanager
def answering(answer):
    """Calls a function for each frame on the bus."""
    with can.Bus("vcan1", "socketcan") as bus:
        notifier = can.Notifier(
            bus, [lambda heard: answer(bus, frame(heard.arbitration_id, bytes(heard.data)))], 0.1
        )
        try:
            yield
        finally:
            notifier.stop()


def test_the_kernel_reads_the_simulated_ecus_long_answer():
    ecu = ObdResponder()

    def answer(bus, heard):
        for row in ecu.answer(heard, {}, ["P0133", "P0171", "P0300", "U0100"]):
            bus.send(can.Message(arbitration_id=0x7E8, is_extended_id=False, data=payload(row)))

    with answering(answer), isotp(0x7E8, 0x7E0) as tester:
        tester.send(b"\x03")
        assert tester.recv(99) == CODES


def test_the_poller_gets_a_long_answer_from_the_kernel(tmp_path, wait_for):
    answers = {b"\x01\x00": "4100 00100000", b"\x01\x0c": "410c 1af8", b"\x03": CODES.hex()}

    def answer(_bus, heard):
        data = payload(heard[0])
        if heard["id"] == 0x7DF and (message := answers.get(data[1 : 1 + data[0]])):
            ecu.send(bytes.fromhex(message))

    with (
        isotp(0x7E0, 0x7E8) as ecu,
        answering(answer),
        running_daemon(tmp_path, {"channel": "vcan1"}, obd={"bus": "car"}) as events,
    ):
        wait_for(lambda: events.find(kind="dtc", name="U0100", state="active"))
        wait_for(lambda: events.find(topic="sensor/OBD.EngineSpeed", state="ok"))


def test_the_kernels_j1939_transfers_are_overheard(wait_for):
    def node(address):
        connection = socket.socket(socket.AF_CAN, socket.SOCK_DGRAM, socket.CAN_J1939)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        connection.bind(("vcan1", socket.J1939_NO_NAME, socket.J1939_NO_PGN, address))
        return connection

    reader, groups, data = TransportReader(Counter()), {}, bytes(range(100))

    def overhear(_bus, heard):
        if group := reader.add(heard[0]):
            groups[group.address.destination] = group.data

    with answering(overhear), node(0x00) as engine, node(0xF9):
        for destination in (0xF9, 0xFF):
            engine.sendto(data, ("vcan1", socket.J1939_NO_NAME, 0xEF00, destination))
        wait_for(lambda: len(groups) == 2, 30)
    assert groups == {0xF9: data, 0xFF: data}
