import sys
from collections import Counter

import pytest

from vgatewayd.buses.ports import open_port
from vgatewayd.config.bus import Bus
from vgatewayd.core.errors import InputError


@pytest.mark.parametrize(
    ("interface", "module", "package"),
    [
        ("slcan", "serial", "pyserial"),
        ("robotell", "serial", "pyserial"),
        ("gs_usb", "gs_usb", "gs-usb"),
        ("neovi", "ics", "python-ics"),
        ("canalystii", "canalystii", "canalystii"),
    ],
)
def test_a_missing_package_is_named(monkeypatch, tmp_path, interface, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    bus = Bus(name="a", interface=interface, channel=str(tmp_path / "tty"))
    with pytest.raises(InputError, match=f"{interface} needs {package}.*pip install {package}"):
        open_port(bus, 0, Counter())


def test_an_adapter_that_is_not_plugged_in_may_yet_appear(tmp_path):
    pytest.importorskip("serial")
    with pytest.raises(OSError, match="No such file"):
        open_port(Bus(name="a", interface="slcan", channel=str(tmp_path / "tty")), 0, Counter())
