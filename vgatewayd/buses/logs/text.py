"""Reads a log that has a frame on each line."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from vgatewayd.buses.logs.batches import CUT_SHORT, UNREADABLE, LogBatch, LogReader
from vgatewayd.buses.logs.content import whole_lines
from vgatewayd.core.frames import NO_FRAMES, REMOTE, Frames

Parser = Callable[[bytes, Counter[str]], LogBatch]


_HALF_A_BYTE = re.compile(rb"[ ,;][0-9A-Fa-f]$")


def text_format(parser_for: Callable[[str], Parser | None]) -> Callable[[bytes], LogReader | None]:
    """`parser_for` gets a log's first lines, and gives a parser if they are in its format."""

    def recognise(head: bytes) -> LogReader | None:
        parse = parser_for("\n".join(head.decode(errors="replace").splitlines()))
        return partial(_read_lines, parse) if parse else None

    return recognise


def _read_lines(
    parse: Parser, chunks: Iterator[bytes], defects: Counter[str]
) -> Iterator[LogBatch]:
    latest = NO_FRAMES
    for lines in whole_lines(chunks):
        if lines.endswith((b"\n", b"\r")):
            batch = parse(lines, defects)
            latest = batch.frames if len(batch.frames) else latest
            yield batch
        elif lines:
            skipped: Counter[str] = Counter()
            batch = parse(lines, skipped)
            if skipped[UNREADABLE] or _looks_cut(lines, batch.frames, latest):
                defects[CUT_SHORT] = 1
            else:
                defects.update(skipped)
                yield batch


def _looks_cut(line: bytes, frames: Frames, earlier: Frames) -> bool:
    """Whether a last line with no line end is cut short, or was only saved so by an editor."""
    if not len(frames) or frames["flags"][0] & REMOTE:
        return False
    lengths = earlier["length"][earlier["id"] == frames["id"][0]]
    is_short = len(lengths) and frames["length"][0] < lengths.min()
    return bool(is_short or (frames["length"][0] and _HALF_A_BYTE.search(line[-2:])))
