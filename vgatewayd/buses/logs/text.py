"""Reads a log that has a frame on each line, in whichever format its first lines show."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from vgatewayd.buses.logs.asc import asc_parser
from vgatewayd.buses.logs.batches import CUT_SHORT, UNREADABLE, LogBatch, LogError
from vgatewayd.buses.logs.content import whole_lines
from vgatewayd.buses.logs.screen import screen_parser
from vgatewayd.buses.logs.tables import table_parser
from vgatewayd.buses.logs.trc import trc_parser
from vgatewayd.core.frames import NO_FRAMES, REMOTE, Frames

Parser = Callable[[bytes, Counter[str]], LogBatch]

FORMATS = "candump, ASC, BLF, TRC, MF4, or the CSV of python-can or SavvyCAN"

_CANDUMP = re.compile(r"^[ \t]*+\([0-9.,]++\)[ \t]*+\S++[ \t]++[0-9A-Fa-f]++#", re.MULTILINE)
_HALF_A_BYTE = re.compile(rb"[ ,;][0-9A-Fa-f]$")


def read_text_log(
    head: bytes, chunks: Iterator[bytes], defects: Counter[str]
) -> Iterator[LogBatch]:
    parse = _recognise("\n".join(head.decode(errors="replace").splitlines()))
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
    """Judges a last line that reads well but has no line end, as editors also save it."""
    if not len(frames) or frames["flags"][0] & REMOTE:
        return False
    lengths = earlier["length"][earlier["id"] == frames["id"][0]]
    is_short = len(lengths) and frames["length"][0] < lengths.min()
    return bool(is_short or (frames["length"][0] and _HALF_A_BYTE.search(line[-2:])))


def _recognise(head: str) -> Parser:
    """candump's parser is imported once it is needed, since numba is slow to load."""
    if _CANDUMP.search(head):
        from vgatewayd.buses.logs.candump import parse_candump

        return parse_candump

    if parser := table_parser(head) or screen_parser(head) or trc_parser(head) or asc_parser(head):
        return parser
    if head.count("\0") > len(head) // 3 and head.startswith("\ufffd"):
        raise LogError("is UTF-16; save it as UTF-8")
    raise LogError(f"is not a CAN log: it does not begin like {FORMATS}")
