"""`doctor`'s checks of each bus: that it can be read, carries traffic, and is understood."""

from collections.abc import Iterator
from contextlib import suppress

from vgatewayd.buses.ports import why_down
from vgatewayd.config.bus import Bus
from vgatewayd.config.root import Config
from vgatewayd.core.errors import InputError
from vgatewayd.setup import link
from vgatewayd.setup.coverage import coverage
from vgatewayd.setup.findings import CheckResult, fail, ok, warn
from vgatewayd.setup.traffic import Traffic, listen
from vgatewayd.signals.vehicle import Vehicle

_FIND_A_DBC = "`vgatewayd init --dbc FOLDER` ranks a folder of DBCs by how much each explains."


def check_buses(config: Config, seconds: float, heard: dict[int, Traffic]) -> Iterator[CheckResult]:
    """Fills `heard` with the traffic of each bus that can be read."""
    links: dict[str, link.Link] | None = None
    has_socketcan = True
    if any(bus.interface == "socketcan" for bus in config.bus):
        yield (kernel := link.check_kernel())
        has_socketcan = kernel.level == "ok"
        with suppress(OSError):  # A container may hide it.
            yield link.check_buffer(int(link.BUFFER_LIMIT.read_text()))
        try:
            links = link.read_links() if has_socketcan else None
        except InputError as error:
            yield warn("interface", "cannot be checked", str(error))

    for index, bus in enumerate(config.bus):
        findings: list[CheckResult] = []
        can_be_read = bus.is_can and (has_socketcan or bus.interface != "socketcan")
        if bus.interface == "socketcan" and links is not None:
            findings += link.check_link(bus.channel, links, bus.transmit)
            can_be_read = bus.channel in links and link.is_up(links[bus.channel])
        try:
            if can_be_read:
                heard[index] = listen(bus, seconds)
                findings.append(_check_traffic(config, bus, heard[index]))
        except OSError as error:
            findings.append(fail("interface", why_down(bus, error)))
        except InputError as error:
            findings.append(fail("interface", str(error)))
        yield from (one._replace(subject=f"{bus.name} {one.subject}") for one in findings)


def _check_traffic(config: Config, bus: Bus, traffic: Traffic) -> CheckResult:
    if traffic.error_frames:
        return (warn if traffic.ids else fail)("traffic", str(traffic), link.WIRING)
    if traffic.ids:
        return ok("traffic", str(traffic))
    if config.obd and config.obd.bus == bus.name:
        mend = "Start the engine and the daemon, which does the asking, and run this again."
        return warn("traffic", "silent, as an OBD-II port is until it is asked", mend)
    if bus.interface != "socketcan":
        mend = "Check that the other side sends, and stop the daemon: only one program can listen."
        return fail("traffic", "silent", mend)
    return fail(
        "traffic",
        "silent",
        "Switch the ignition on. An OBD-II port is silent until asked: run `vgatewayd init --obd`."
        f" {link.WIRING}",
    )


def check_coverage(vehicle: Vehicle, heard: dict[int, Traffic]) -> Iterator[CheckResult]:
    for index, traffic in heard.items():
        if not traffic.ids:
            continue
        subject = f"{vehicle.config.bus[index].name} DBC coverage"
        fit = coverage(traffic, vehicle.directory, index)
        if not fit.known:
            yield fail(subject, str(fit), f"Name the vehicle's DBC in the config. {_FIND_A_DBC}")
        elif fit.has_wrong_lengths:
            yield warn(subject, str(fit), f"It may be for another model or year. {_FIND_A_DBC}")
        else:
            yield ok(subject, str(fit))
