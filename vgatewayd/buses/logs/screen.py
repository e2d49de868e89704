"""Reads what candump prints on the screen: `(1700000000.123456)  can0  123   [2]  11 22`."""

import re
from collections import Counter
from datetime import datetime
from itertools import pairwise

from vgatewayd.buses.logs.batches import ERROR_BIT, OTHER_LINE, LogBatch, LogRow, pack, warn_once
from vgatewayd.buses.logs.lines import read_rows
from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, MAX_EXTENDED_ID, REMOTE

UNTIMED_GAP_S = 0.001

_LINE = re.compile(
    r"\s*+(?:\((?P<time>[0-9][-0-9 :.]*+)\))?\s*+(?P<channel>\S++)\s++"
    r"(?:[RT]X\s++(?P<switch>[B-])\s++[E-]\s++)?"
    r"(?P<id>[0-9A-F]{1,8})\s++[\[{](?P<length>[0-9]{1,2}|[A-F])[\]}]"
    r"(?:\s++(?P<remote>remote request)|(?P<data>(?:\s++[0-9A-F]{2}\b)*+))",
    re.IGNORECASE,
)


def screen_parser(head: str) -> "ScreenParser | None":
    matches = list(filter(None, map(_LINE.match, _plain(head).splitlines())))
    if not matches:
        return None
    times = [match["time"] for match in matches if match["time"]]
    if not times:
        warn_once(
            "The log has no times, so its frames are taken as 1 ms apart and verdicts on it may be"
            " wrong. Record with `candump -l`."
        )
    # `-t d` prints intervals in the same form as `-t z` prints times. Only intervals often
    # decrease.
    falls = sum(later < earlier for earlier, later in pairwise(times))
    return ScreenParser(times_are_gaps=falls > len(times) / 10 and max(times) < "100.")


def _plain(text: str) -> str:
    """Without the colours of `-c`."""
    return re.sub("\x1b\\[[0-9;]*+m", "", text)


class ScreenParser:
    def __init__(self, times_are_gaps: bool) -> None:
        self._times_are_gaps = times_are_gaps
        self._time = 0.0

    def __call__(self, lines: bytes, defects: Counter[str]) -> LogBatch:
        return pack(list(read_rows(lines, self._read_line, defects)), defects)

    def _read_line(self, line: str) -> LogRow | str | None:
        if not (match := _LINE.match(_plain(line))):
            if line.startswith("#"):
                return None
            if line.startswith("\t"):  # `-e` explains an error frame on such lines.
                return OTHER_LINE
            raise ValueError(line)
        is_fd = len(match["length"]) == 2
        length = int(match["length"]) if is_fd else min(int(match["length"], 16), 8)
        data = bytes(length) if match["remote"] else bytes.fromhex("".join(match["data"].split()))
        if len(data) < length:
            raise ValueError(line)
        can_id = int(match["id"], 16)
        flags = (
            EXTENDED * (len(match["id"]) > 3)
            | ERROR * bool(can_id & ERROR_BIT)
            | REMOTE * bool(match["remote"])
            | FD * is_fd
            | BIT_RATE_SWITCH * (match["switch"] == "B")
        )
        time = self._advance(match["time"])
        return LogRow(time, match["channel"], can_id & MAX_EXTENDED_ID, flags, data[:length])

    def _advance(self, stamp: str | None) -> float:
        if stamp and ":" in stamp:
            self._time = datetime.fromisoformat(stamp).timestamp()
        elif stamp and not self._times_are_gaps:
            self._time = float(stamp)
        else:
            self._time = round(self._time + float(stamp or UNTIMED_GAP_S), 9)
        return self._time
