"""Reads the CSV of python-can and of SavvyCAN, also after a spreadsheet has saved it."""

import base64
import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from vgatewayd.buses.logs.batches import OTHER_LINE, UNREADABLE, LogBatch, LogError, LogRow, pack
from vgatewayd.buses.logs.lines import decimal
from vgatewayd.core.frames import ERROR, EXTENDED, MAX_DATA, REMOTE

Cells = dict[str, str]

MAX_TRIES = 20

_TRUTH = {"1": True, "true": True, "0": False, "false": False}
_GROUPED = re.compile(
    r"(?P<whole>-?[1-9][0-9]{0,2}(?P<mark>[,.'\u2019\s])(?:[0-9]{2,3}(?P=mark))*[0-9]{3})"
    r"(?P<fraction>(?!(?P=mark))[.,][0-9]+)?"
)
_SYNONYMS = {"dlc": "len", "length": "len"}


def _python_can_row(cells: Cells) -> LogRow:
    flags = sum(
        flag * _truth(cells[column])
        for column, flag in (("extended", EXTENDED), ("remote", REMOTE), ("error", ERROR))
    )
    data = base64.b64decode(cells.get("data", ""), validate=True)
    if flags & REMOTE:
        data = bytes(min(_integer(cells["dlc"]), 8))
    elif len(data) < min(_integer(cells["dlc"]), 8) and not flags & ERROR:
        raise ValueError("too few bytes")
    can_id = 0 if flags & ERROR else _integer(cells["arbitrationid"], 16)
    return LogRow(_time(cells["timestamp"], is_whole=False), "can0", can_id, flags, data)


def _savvycan_row(cells: Cells) -> LogRow:
    data = bytes(_integer(cells[f"d{number + 1}"], 16) for number in range(_integer(cells["len"])))
    flags = EXTENDED * _truth(cells["extended"])
    channel = f"can{_integer(cells.get('bus', '0'))}"
    time = _time(cells["timestamp"], is_whole=True) / 1e6
    return LogRow(time, channel, _integer(cells["id"], 16), flags, data)


def _time(cell: str, is_whole: bool) -> float:
    """`1,250` has a thousands separator only where times are whole numbers."""
    if re.fullmatch(r"[0-9][.,][0-9]{1,5}E\+1[1-9]", cell):
        raise LogError(f"a spreadsheet has rounded its times to {cell}; use the original file")
    if (grouped := _GROUPED.fullmatch(cell)) and (is_whole or grouped["fraction"]):
        cell = cell.replace(grouped["mark"], "")
    return decimal(cell)


def _integer(cell: str, base: int = 10) -> int:
    return int(cell.removesuffix(".0"), base)


def _truth(cell: str) -> bool:
    return _TRUTH[cell.lower().removesuffix(".0")]


_KINDS = {
    "python-can": (_python_can_row, "timestamp arbitrationid extended remote error dlc data"),
    "SavvyCAN": (_savvycan_row, "timestamp id extended len d1"),
}


def table_parser(head: str) -> "TableParser | None":
    for line in head.splitlines():
        if "stamp" not in line.lower():
            continue
        delimiter = max(",;\t|", key=line.count)
        names = [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(delimiter)]
        for kind, (make_row, needed) in _KINDS.items():
            is_renamed = "len" in needed.split() and "len" not in names
            columns = [_SYNONYMS.get(name, name) if is_renamed else name for name in names]
            missing = set(needed.split()) - set(columns)
            if len(missing) == 1:
                raise LogError(f'has no column "{missing.pop()}", which {kind}\'s CSV needs')
            if not missing:
                # SavvyCAN's header names eight bytes, however many a CAN FD frame has.
                while not columns[-1]:
                    columns.pop()
                more = (f"d{number + 1}" for number in range(8, MAX_DATA))
                columns += [column for column in more if column not in columns]
                return TableParser(line.strip(), delimiter, columns, make_row)
    return None


@dataclass
class TableParser:
    header: str
    delimiter: str
    columns: list[str]
    make_row: Callable[[Cells], LogRow]
    _past_header: bool = False
    _tries_left: float = MAX_TRIES  # Reading fails if none of the first rows can be read.

    def __call__(self, lines: bytes, defects: Counter[str]) -> LogBatch:
        rows = list(self._rows(lines.decode(errors="replace").splitlines(), defects))
        return pack(rows, defects)._replace(unit_is_assumed=self.make_row is _savvycan_row)

    def _rows(self, lines: list[str], defects: Counter[str]) -> Iterator[LogRow]:
        for line in lines:
            if line.strip() == self.header:
                self._past_header = True
            elif line.strip(f' "{self.delimiter}'):
                try:  # Each line is parsed alone, so that a stray quote affects no other.
                    cells = next(csv.reader([line], delimiter=self.delimiter))
                    yield self.make_row(
                        dict(zip(self.columns, map(str.strip, cells), strict=False))
                    )
                    self._tries_left = math.inf
                except (ValueError, KeyError, csv.Error) as error:
                    if not self._past_header:  # It is a title.
                        defects[OTHER_LINE] += 1
                        continue
                    defects[UNREADABLE] += 1
                    self._tries_left -= 1
                    if not self._tries_left:
                        raise LogError(
                            f"none of its first {MAX_TRIES} rows can be read ({str(error)[:100]});"
                            " use the file as it was recorded, not as a spreadsheet saved it"
                        ) from error
