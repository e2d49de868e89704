"""Reads candump's log format: `(1700000000.123456) can0 123#1122`, as can-utils' lib.c defines it.

`123#R` is a remote frame, `123##1AABB` is CAN FD with a digit of flags, an ID of eight digits is
extended, and bit 29 of it marks an error frame. What follows the frame on its line is ignored.
"""

import re
from collections import Counter

import numpy as np

from vgatewayd.buses.logs.batches import ERROR_BIT, MAX_CHANNELS, UNREADABLE, LogBatch
from vgatewayd.buses.logs.text import Parser
from vgatewayd.core.frames import (
    BIT_RATE_SWITCH,
    ERROR,
    EXTENDED,
    FD,
    FRAME,
    MAX_DATA,
    MAX_EXTENDED_ID,
    MAX_STANDARD_ID,
    REMOTE,
    Array,
    Frames,
)
from vgatewayd.core.kernel import kernel

_LINE = re.compile(r"^[ \t]*+\([0-9.,]++\)[ \t]*+\S++[ \t]++[0-9A-Fa-f]++#", re.MULTILINE)
_SHORTEST_LINE = len("()c 1#\n")
_NEWLINE, _RETURN, _SPACE, _HASH, _OPEN, _CLOSE, _COMMA, _DOT, _R, _UNDERSCORE = b"\n\r #(),.R_"
_NOT_A_DIGIT = 16
_DIGIT = np.array(
    [int(chr(code), 16) if code in b"0123456789abcdefABCDEF" else 16 for code in range(256)],
    np.uint8,
)
_MOST_EXACT = 9e14  # a float holds one more decimal digit than this without rounding


def candump_parser(head: str) -> Parser | None:
    return parse_candump if _LINE.search(head) else None


def parse_candump(lines: bytes, defects: Counter[str]) -> LogBatch:
    text = np.frombuffer(lines + b"\n", np.uint8)
    most = min(int(np.count_nonzero(text == _HASH)), len(text) // _SHORTEST_LINE)
    frames = np.zeros(most + 1, FRAME)
    spans = np.zeros((MAX_CHANNELS + 1, 2), np.int64)
    count, channels, unreadable = _parse_lines(text, frames, spans)
    defects[UNREADABLE] += unreadable
    names = [lines[start:end].decode(errors="replace") for start, end in spans[:channels]]
    return LogBatch(frames[:count], names)


@kernel
def _parse_lines(text: Array, frames: Frames, spans: Array) -> tuple[int, int, int]:
    """Fills `frames` from whole lines, and `spans` with where each channel's name first stands.

    Every scan stops at a line end, and the text closes with one, so no index is checked.
    """
    at = count = channels = unreadable = 0
    while at < len(text):
        if text[at] <= _SPACE:
            at += 1
            continue
        row = frames[count]
        good = text[at] == _OPEN
        comment = text[at] == _HASH
        at += 1

        number, divisor = 0.0, 1.0
        while _DIGIT[text[at]] < 10:
            number = number * 10 + _DIGIT[text[at]]
            at += 1
        good &= number < _MOST_EXACT and text[at - 1] != _OPEN
        at += text[at] == _DOT or text[at] == _COMMA
        while _DIGIT[text[at]] < 10:
            if number < _MOST_EXACT and divisor < _MOST_EXACT:
                number, divisor = number * 10 + _DIGIT[text[at]], divisor * 10
            at += 1
        good &= text[at] == _CLOSE
        at += good

        while text[at] <= _SPACE and text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1
        name = at
        while text[at] > _SPACE:
            at += 1
        name_end = at
        while text[at] <= _SPACE and text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1

        can_id = digits = 0
        while _DIGIT[text[at]] != _NOT_A_DIGIT:
            can_id = can_id << 4 | _DIGIT[text[at]]
            at, digits = at + 1, digits + 1
        good &= 0 < digits <= 8 and text[at] == _HASH
        at += good
        flags = EXTENDED if digits > 3 or can_id > MAX_STANDARD_ID else 0
        flags = ERROR if can_id & ERROR_BIT else flags

        length = 0
        if text[at] == _HASH and _DIGIT[text[at + 1]] != _NOT_A_DIGIT:
            flags |= FD | BIT_RATE_SWITCH * (_DIGIT[text[at + 1]] & 1)
            at += 2
        if text[at] & ~_SPACE == _R:
            flags |= REMOTE
            length = _DIGIT[text[at + 1]] if _DIGIT[text[at + 1]] <= 8 else 0
        else:
            while good and length < MAX_DATA and _DIGIT[text[at]] != _NOT_A_DIGIT:
                if _DIGIT[text[at + 1]] == _NOT_A_DIGIT:
                    break
                row["data"][length] = _DIGIT[text[at]] << 4 | _DIGIT[text[at + 1]]
                length += 1
                at += 2 + (text[at + 2] == _DOT)
            good &= text[at] <= _SPACE or text[at] == _UNDERSCORE
            flags |= FD if length > 8 else 0
        while text[at] != _NEWLINE and text[at] != _RETURN:
            at += 1

        channel = 0
        while good and channel < channels:
            start, same = spans[channel, 0], 0
            while name + same < name_end and text[start + same] == text[name + same]:
                same += 1
            if name + same == name_end and start + same == spans[channel, 1]:
                break
            channel += 1
        if good and channel < MAX_CHANNELS:
            if channel == channels:
                spans[channel, 0], spans[channel, 1] = name, name_end
                channels += 1
            row["time"], row["id"] = number / divisor, can_id & MAX_EXTENDED_ID
            row["bus"], row["flags"], row["length"] = channel, flags, length
            count += 1
        else:
            unreadable += not comment
            while length:
                length -= 1
                row["data"][length] = 0
    return count, channels, unreadable
