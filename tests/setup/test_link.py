import pytest

from vgatewayd.setup.link import check_buffer, check_link


def can0(flags=("UP",), xstats=None, overruns=0, **changes):
    """As `ip -json -details -statistics link` reports it."""
    controller = {
        "ctrlmode": ["LISTEN-ONLY"],
        "state": "ERROR-ACTIVE",
        "berr_counter": {"tx": 0, "rx": 0},
        "restart_ms": 100,
        "bittiming": {"bitrate": 500000},
    }
    info = {"info_kind": "can", "info_data": controller | changes, "info_xstats": xstats or {}}
    return {
        "can0": {"flags": flags, "linkinfo": info, "stats64": {"rx": {"over_errors": overruns}}}
    }


def test_a_good_interface_passes_every_check():
    assert [finding[:2] for finding in check_link("can0", can0(), transmits=False)] == [
        ("ok", subject)
        for subject in ("interface", "bitrate", "error counters", "listen-only", "restart-ms")
    ]


@pytest.mark.parametrize(
    ("links", "transmits", "level", "subject", "mend"),
    [
        ({}, False, "FAIL", "interface", "dtoverlay"),
        ({"can1": {}}, False, "FAIL", "interface", "one of can1"),
        (can0(flags=()), False, "FAIL", "interface", "ip link set can0 up`"),
        (can0(bittiming={}), False, "FAIL", "bitrate", "type can bitrate 500000"),
        (can0(bittiming={"bitrate": 50000}), False, "warn", "bitrate", "BitRate=500K"),
        (can0(state="BUS-OFF"), False, "FAIL", "error counters", "oscillator"),
        (can0(xstats={"bus_off": 2}), False, "warn", "error counters", "terminator"),
        (can0(overruns=7), False, "warn", "error counters", "MCP2518FD"),
        (can0(), True, "FAIL", "listen-only", "listen-only off"),
        (can0(ctrlmode=[]), False, "warn", "listen-only", "listen-only on"),
        (can0(ctrlmode=["LOOPBACK"]), True, "FAIL", "listen-only", "loopback off"),
        (can0(restart_ms=0), False, "warn", "restart-ms", "restart-ms 100"),
    ],
)
def test_each_fault_is_the_only_finding_and_has_its_mend(links, transmits, level, subject, mend):
    (finding,) = (one for one in check_link("can0", links, transmits) if one.level != "ok")
    assert finding[:2] == (level, subject)
    assert mend in finding.mend


def test_the_default_socket_buffer_is_too_small():
    assert "sysctl net.core.rmem_max=8388608" in check_buffer(212992).mend
    assert check_buffer(8388608).level == "ok"


def test_gs_usb_is_never_advised_to_restart_itself():
    gs_usb = {"restart_ms": 0, "bittiming_const": {"name": "gs_usb"}}
    assert {one.level for one in check_link("can0", can0(**gs_usb), False)} == {"ok"}
    down, *others = check_link("can0", can0(flags=(), bittiming={}, **gs_usb), False)
    assert "refuses RestartSec=" in down.mend
    assert not any("restart-ms" in one.mend for one in [down, *others])


def test_the_advice_brings_the_link_up_even_if_the_driver_refuses_to_restart():
    *_, restart = check_link("can0", can0(restart_ms=0), False)
    assert "restart-ms 100; sudo ip link set can0 up`" in restart.mend
    assert "RestartSec" not in restart.mend
