"""Reads Vector's ASC, whose lines are a time and an event. These events are frames:

    1 123 Rx d 2 11 22  Length = 130000 BitCount = 68 ID = 291
    CANFD 1 Rx 123 [name] brs esi dlc length 11 22 duration bits flags ...
    CANXL 1 Rx CBFF duration bits 123 [name] dlc length 11 22 crc flags ...

The last two carry classic frames too. An ID that ends in `x` is extended.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from vgatewayd.buses.logs.batches import (
    NAME_WITHOUT_ID,
    OTHER_LINE,
    XL_FRAME,
    LogBatch,
    LogRow,
    NumberedChannels,
)
from vgatewayd.buses.logs.lines import decimal, payload, read_rows
from vgatewayd.core.frames import BIT_RATE_SWITCH, ERROR, EXTENDED, FD, MAX_STANDARD_ID, REMOTE

_BASE = re.compile(r"^[ \t]*+base\s+(hex|dec)(\s+timestamps\s+relative)?", re.I | re.M)
_FRAME = re.compile(
    r"^[ \t]*+-?[0-9]++[.,][0-9]++[ \t]++(?:CANFD|CANXL|[0-9]++[ \t]++\S++[ \t]++[RT]x)\b", re.M
)
_HEADER = re.compile(
    r"\s*+(?://|date\s|base\s|(?:no\s++)?internal events|(?:begin|end)\s++triggerblock)", re.I
)
_NUMBER = re.compile(r"[0-9a-f]++x?")
_RTR_FLAG, _FDF_FLAG, _BRS_FLAG = 0x10, 0x1000, 0x2000


def asc_parser(head: str) -> "AscParser | None":
    if base := _BASE.search(head):
        return AscParser(16 if base[1].lower() == "hex" else 10, times_are_gaps=bool(base[2]))
    return AscParser() if _FRAME.search(head) else None


@dataclass
class AscParser:
    base: int = 16
    times_are_gaps: bool = False  # each from the event before
    _time: float = 0.0
    _channels: NumberedChannels = field(default_factory=NumberedChannels)

    def __call__(self, text: bytes, defects: Counter[str]) -> LogBatch:
        return self._channels.pack(list(read_rows(text, self._read_line, defects)), defects)

    def _read_line(self, line: str) -> LogRow | str | None:
        if _HEADER.match(line):
            return None
        stamp, *event = line.lower().split()
        time = decimal(stamp)
        self._time = round(self._time + time, 9) if self.times_are_gaps else time
        match event:
            case ["start", "of", "measurement"]:
                return None
            case [_, _, "txrq", *_]:  # The frame follows once it has been sent.
                return OTHER_LINE
            case ["canfd" | "canxl", channel, _, "errorframe", *_] | [channel, "errorframe", *_]:
                return LogRow(self._time, channel, 0, ERROR, b"")
            case ["canxl", _, _, "xlff", *_]:
                return XL_FRAME
            case ["canfd", channel, _, name, *rest]:
                return self._row(channel, name, *self._on_fd_line(rest))
            case ["canxl", channel, _, kind, _, _, name, *rest]:
                return self._row(channel, name, *self._on_xl_line(kind, rest))
            case [channel, name, "rx" | "tx", kind, *rest] if channel.isdigit():
                if not name[0].isdigit() and "id" in rest:
                    # With a database, a message has its name here, and its ID at the line's end.
                    number = rest[rest.index("id") + 2]
                    name = ("0{:x}" if self.base == 16 else "{}").format(int(number.rstrip("x")))
                    name += "x" * number.endswith("x")
                return self._row(channel, name, *self._on_classic_line(kind, rest))
        if event[0] in ("canfd", "canxl") or all(map(_NUMBER.fullmatch, event[:2])):
            raise ValueError("a damaged frame")
        return OTHER_LINE

    def _on_classic_line(self, kind: str, words: list[str]) -> tuple[int, bytes]:
        if kind == "r":
            return REMOTE, bytes(_classic_length(words[0]) if words and len(words[0]) == 1 else 0)
        if kind != "d":
            raise ValueError(kind)
        return 0, payload(words[1:], _classic_length(words[0]), self.base)

    def _on_fd_line(self, words: list[str]) -> tuple[int, bytes]:
        switch, _, dlc, length, *rest = words if words[0].isdigit() else words[1:]
        data = payload(rest, int(length), self.base)
        after = rest[len(data) :]
        flags = int(after[2], 16) if len(after) > 2 else _FDF_FLAG
        if flags & _RTR_FLAG and not data:
            return REMOTE, bytes(_classic_length(dlc))
        if switch == "1":
            return FD | BIT_RATE_SWITCH, data
        return FD * bool(flags & _FDF_FLAG), data

    def _on_xl_line(self, kind: str, words: list[str]) -> tuple[int, bytes]:
        dlc, length, *rest = words if len(words[0]) == 1 else words[1:]
        data = payload(rest, int(length), self.base)
        if kind in ("fbff", "feff"):  # The count of stuff bits comes before the CRC.
            return FD | BIT_RATE_SWITCH * bool(int(rest[len(data) + 2], 16) & _BRS_FLAG), data
        is_remote = int(rest[len(data) + 1], 16) & _RTR_FLAG
        return (REMOTE, bytes(_classic_length(dlc))) if is_remote else (0, data)

    def _row(self, channel: str, name: str, flags: int, data: bytes) -> LogRow | str:
        if _is_a_name(name):
            return NAME_WITHOUT_ID
        can_id = int(name.removesuffix("x"), self.base)
        return LogRow(self._time, channel, can_id, flags | EXTENDED * name.endswith("x"), data)


def _is_a_name(word: str) -> bool:
    """Names such as EEC1 are hex digits too, but too high for a standard ID, and have no `x`."""
    if word[0].isdigit():
        return False
    if not _NUMBER.fullmatch(word):
        return True
    return not word.endswith("x") and len(word) < 7 and int(word, 16) > MAX_STANDARD_ID


def _classic_length(dlc: str) -> int:
    return min(int(dlc, 16), 8)
