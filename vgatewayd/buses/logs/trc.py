"""Reads PEAK's TRC, versions 1.0 to 3.0.

PEAK names each column by a letter: N number, O offset in ms, T type, B bus, I ID, d direction,
l length, L DLC and D data. From version 2.0 on, the header lists them.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from vgatewayd.buses.logs.batches import (
    OTHER_LINE,
    SKIPPED_ERROR_FRAME,
    XL_FRAME,
    LogBatch,
    LogError,
    LogRow,
    NumberedChannels,
)
from vgatewayd.buses.logs.lines import FD_LENGTHS, decimal, payload, read_rows
from vgatewayd.core.frames import BIT_RATE_SWITCH, EXTENDED, FD, REMOTE

_KEYWORD = re.compile(r"^[ \t]*+;\$(\w++)=([^;\n]*+)", re.MULTILINE)
_FRAME_OF_1_0 = re.compile(r"^\s*+[0-9]++\)\s++[0-9.]++\s++[0-9A-F]{4,8}\s++[0-8]\b", re.MULTILINE)
_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_STATUS_ID = "FFFFFFFF"

_COLUMNS = {"1.0": "NOILD", "1.1": "NOTILD", "1.2": "NOBTILD", "1.3": "NOBTIRLD"}
_FLAGS = {
    **dict.fromkeys(["RX", "TX", "DT"], 0),
    **dict.fromkeys(["FD", "FE"], FD),
    **dict.fromkeys(["FB", "BI"], FD | BIT_RATE_SWITCH),
    "RR": REMOTE,
}
_SKIPPED = {
    **dict.fromkeys(["ERROR", "ER"], SKIPPED_ERROR_FRAME),
    **dict.fromkeys(["WARNG", "ST", "EC", "EV"], OTHER_LINE),
    "XL": XL_FRAME,
}


def trc_parser(head: str) -> "TrcParser | None":
    header = {key: value.strip() for key, value in _KEYWORD.findall(head)}
    if not (header or _FRAME_OF_1_0.search(head)):
        return None
    version = header.get("FILEVERSION", "1.0")
    columns = "".join(re.findall("[A-Za-z]", header.get("COLUMNS", _COLUMNS.get(version, ""))))
    try:
        if not re.search("O.*I.*[lL].*D$", columns):
            raise ValueError(f"it does not give the columns of version {version}")
        days = header.get("STARTTIME")
        start = (_EPOCH + timedelta(days=decimal(days))).timestamp() if days else 0.0
    except (ValueError, OverflowError) as error:
        raise LogError(f"its TRC header is damaged ({error}); export it again") from error
    return TrcParser(columns, start)


@dataclass
class TrcParser:
    columns: str
    start: float
    _channels: NumberedChannels = field(default_factory=NumberedChannels)

    def __call__(self, text: bytes, defects: Counter[str]) -> LogBatch:
        return self._channels.pack(list(read_rows(text, self._read_line, defects)), defects)

    def _read_line(self, line: str) -> LogRow | str | None:
        words = line.upper().split()
        if words[0].startswith(";"):
            return None
        cells = dict(zip(self.columns, words, strict=False))
        rest = words[len(self.columns) - 1 :]
        kind = "ERROR" if rest[:1] == ["ERROR"] else cells.get("T", "DT")
        if kind in _SKIPPED or cells["I"] == _STATUS_ID:
            return _SKIPPED.get(kind, OTHER_LINE)
        flags = _FLAGS[kind] | REMOTE * (rest[:1] == ["RTR"]) | EXTENDED * (len(cells["I"]) > 4)
        length = int(cells.get("l") or cells["L"])
        if "l" not in cells and length < len(FD_LENGTHS):
            # Without FD, a code above 8 means 8 bytes, or is the length of a J1939 message.
            is_j1939 = len(rest) == length
            length = FD_LENGTHS[length] if flags & FD else length if is_j1939 else min(length, 8)
        data = bytes(min(length, 8)) if flags & REMOTE else payload(rest, length)
        time = decimal(cells["O"]) / 1000 + self.start
        return LogRow(time, cells.get("B", "1"), int(cells["I"], 16), flags, data)
