"""What the text formats that are read a line at a time have in common."""

from collections import Counter
from collections.abc import Callable, Iterator

from vgatewayd.buses.logs.batches import UNREADABLE, LogRow

FD_LENGTHS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64)  # by DLC

# Gives a frame, the cause under which the line is counted, or None for a header or comment.
# It raises ValueError or LookupError for a line that it cannot read.
LineReader = Callable[[str], LogRow | str | None]


def read_rows(text: bytes, read_line: LineReader, defects: Counter[str]) -> Iterator[LogRow]:
    for line in filter(str.strip, text.decode(errors="replace").splitlines()):
        try:
            found = read_line(line)
        except (ValueError, LookupError, OverflowError):
            found = UNREADABLE
        if isinstance(found, LogRow):
            yield found
        elif found:
            defects[found] += 1


def decimal(word: str) -> float:
    return float(word.replace(",", "."))


def payload(words: list[str], length: int, base: int = 16) -> bytes:
    if not 0 <= length <= len(words):
        raise ValueError("too few bytes")
    return bytes(int(word, base) for word in words[:length])
