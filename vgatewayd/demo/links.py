"""The demo vehicle's FlexRay chassis bus and MOST display, which travel over loopback UDP."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vgatewayd import DATA
from vgatewayd.core.frames import Frames, payload
from vgatewayd.demo.broker import LOOPBACK, free_port
from vgatewayd.protocols.flexray import FlexRayFrame
from vgatewayd.protocols.ieee1722 import Stream, decode
from vgatewayd.protocols.most import MostMessage
from vgatewayd.signals.dbc import load_messages
from vgatewayd.simulation.drive import DBC, database

DISPLAY_DBC = DATA / "dbc" / "demo-display.dbc"
SLOTS = {"WheelSpeeds": 1, "Brakes": 2, "BrakeTemp": 3, "Steering": 4, "Motion": 5}
ENGINE_SLOT = 16
DBC_EXTENDED = 1 << 31
MAX_DATAGRAM = 4096


class Links:
    """The vehicle's ends of both buses, and the config for the gateway's."""

    def __init__(self) -> None:
        self._chassis, self._display = _End(), _End()
        self._stream = Stream()
        decode(*self._stream.encode([FlexRayFrame(1, bytes(8))]))  # Compile before the drive.
        self._stream.sequence = 0
        self._slots = {
            database().get_message_by_name(name).frame_id: slot for name, slot in SLOTS.items()
        }
        (self._cluster,) = load_messages(DISPLAY_DBC)
        self.shown: dict[str, Any] = {}  # on the display

    def close(self) -> None:
        self._chassis.socket.close()
        self._display.socket.close()

    def extend(self, config: dict[str, Any], folder: Path) -> None:
        """Add the buses and their routes to a config whose one bus has the whole vehicle."""
        (powertrain,) = config["bus"]
        powertrain["ids"] = {each.frame_id for each in database().messages} - set(self._slots)
        moved = {database().get_message_by_name(name).senders[0] for name in SLOTS}
        config["probe"] = [probe for probe in config["probe"] if probe["node"] not in moved]
        by_slot = DBC.read_text()
        for can_id, slot in self._slots.items():
            by_slot = by_slot.replace(f" {can_id | DBC_EXTENDED}", f" {slot}")
        (folder / "chassis.dbc").write_text(by_slot)
        chassis = self._chassis.bus("chassis", "flexray", folder / "chassis.dbc") | {
            "ids": set(SLOTS.values()),
            "flexray": {"static_slots": ENGINE_SLOT, "static_payload": 8},
        }
        config["bus"] += [chassis, self._display.bus("display", "most", DISPLAY_DBC)]
        engine = {"bus": "powertrain", "message": "Engine"}
        cluster = {"bus": "display", "message": self._cluster.name}
        config["route"] = [
            {"from": engine, "to": {"bus": "chassis", "id": ENGINE_SLOT}},
            {"from": engine, "to": cluster, "signals": [{"from": "Speed", "to": "EngineSpeed"}]},
            {
                "from": {"bus": "chassis", "message": "Brakes"},
                "to": cluster,
                "signals": [{"from": "VehicleSpeed", "to": "VehicleSpeed"}],
            },
        ]

    def divert(self, frames: Frames) -> Frames:
        """Send the chassis frames by FlexRay, and return the rest."""
        is_chassis = np.isin(frames["id"], list(self._slots))
        for datagram in self._stream.encode(
            FlexRayFrame(self._slots[int(row["id"])], payload(row)) for row in frames[is_chassis]
        ):
            self._chassis.socket.sendto(datagram, self._chassis.gateway)
        with suppress(BlockingIOError):
            for unit in decode(self._display.socket.recv(MAX_DATAGRAM)):
                if isinstance(unit, MostMessage):
                    self.shown = dict(self._cluster.decode_simple(unit.data))
        return frames[~is_chassis]


class _End:
    def __init__(self) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.bind((LOOPBACK, 0))
        self.gateway = LOOPBACK, free_port(kind=socket.SOCK_DGRAM)

    def bus(self, name: str, interface: str, dbc: Path) -> dict[str, Any]:
        return {
            "name": name,
            "interface": interface,
            "channel": f"{LOOPBACK}:{self.gateway[1]}",
            "peers": [f"{LOOPBACK}:{self.socket.getsockname()[1]}"],
            "dbc": [dbc],
            "transmit": True,
        }
