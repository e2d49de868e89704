"""Put the simulated vehicle on a bus, or write a drive of it to a log."""

import gzip
import sys
import zlib
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from vgatewayd.cli.options import Force
from vgatewayd.core.errors import InputError
from vgatewayd.core.files import require_writable, writing
from vgatewayd.simulation import parking
from vgatewayd.simulation.drive import DBC, simulate_drive
from vgatewayd.simulation.faults import (
    MAX_DURATION_S,
    ONSET_S,
    PARKING,
    SCENARIO_NAMES,
    SCENARIOS,
    check_scenario,
)
from vgatewayd.simulation.player import Player, listen, open_socketcan
from vgatewayd.simulation.traffic import log_text, write_log
from vgatewayd.simulation.whole_bus import simulate_whole_bus, whole_bus_dbc

MAX_SIGNALS = 6000
MAX_SIGNAL_SECONDS = 6000 * 3600


class Interface(StrEnum):
    SOCKETCAN = "socketcan"
    SOCKET = "socket"


def command(
    channel: Annotated[
        str | None, typer.Option(help="A CAN interface such as vcan0, or a socket bus's path.")
    ] = None,
    interface: Annotated[Interface, typer.Option(help="The kind of bus.")] = Interface.SOCKETCAN,
    out: Annotated[Path | None, typer.Option(help="Write a candump log instead.")] = None,
    scenario: Annotated[
        list[str] | None, typer.Option(help=f"Any of {', '.join(SCENARIO_NAMES)}.")
    ] = None,
    onset: Annotated[
        float, typer.Option(min=0, max=MAX_DURATION_S, help="Seconds until the faults.")
    ] = ONSET_S,
    duration: Annotated[float, typer.Option(min=1, max=MAX_DURATION_S, help="Seconds.")] = 3600,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the trip and the weather.")] = 0,
    speed: Annotated[float, typer.Option(min=0.01, max=1e6, help="Times real time.")] = 1,
    signals: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_SIGNALS, help="A generated bus of this many signals."),
    ] = None,
    dbc_out: Annotated[Path | None, typer.Option(help="Write the bus's DBC here.")] = None,
    force: Force = False,
) -> None:
    scenarios = scenario or []
    for name in scenarios:
        check_scenario(name)
    if PARKING in scenarios and len(scenarios) > 1:
        raise InputError(f'the scenario "{PARKING}" goes with no other')
    if (channel is None) == (out is None):
        raise InputError("give one of --channel, for a bus, and --out, for a log")
    if not onset + duration + speed > 0:
        raise InputError("--onset, --duration and --speed must be numbers")
    if signals and scenarios:
        raise InputError("the generated bus has no scenarios; leave out --signals or --scenario")
    if signals and signals * duration > MAX_SIGNAL_SECONDS:
        raise InputError(f"{signals} signals allow {MAX_SIGNAL_SECONDS // signals} s at most")

    dbc = DBC
    if signals:
        drive = simulate_whole_bus(seed, duration, signals=signals)
    elif PARKING in scenarios:
        drive, dbc = parking.simulate_parking(seed, duration), parking.DBC
    else:
        faults = [replace(fault, onset_s=onset) for name in scenarios for fault in SCENARIOS[name]]
        drive = simulate_drive(seed, duration, faults)
    if out:
        require_writable(out, [dbc_out], lambda log: _holds(log, log_text(drive.batches())), force)
    if dbc_out:
        text = whole_bus_dbc(signals).encode() if signals else dbc.read_bytes()
        require_writable(dbc_out, [], lambda path: _holds(path, [text]), force)
        with writing(dbc_out):
            dbc_out.write_bytes(text)
    else:
        hint = "--dbc-out writes this bus's DBC" if signals else f"The vehicle's DBC is {dbc}"
        print(hint, file=sys.stderr)
    if out:
        with writing(out):
            write_log(drive.batches(), out)
    if channel is None:
        return

    if interface is Interface.SOCKET:
        with listen(Path(channel)) as listener:
            print(f"The drive starts when a gateway connects to {channel}", file=sys.stderr)
            Player(drive, speed).serve(listener)
    else:
        with open_socketcan(channel) as bus:
            Player(drive, speed).play(bus)


def _holds(path: Path, content: Iterable[bytes]) -> bool:
    """A compressed file is compared unzipped, since its header says when it was made."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return all(file.read(len(part)) == part for part in content) and not file.read(1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
