"""Logs: fields for the journal under systemd, else readable lines on standard error.

Our entries and our dependencies' share one rate limit. Control characters are escaped, so that no
text from a DBC, a log or the network can forge a line or control a terminal.
"""

import logging
import os
import re
import socket
import struct
import sys
import time
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from typing import Any

import structlog

Entry = MutableMapping[str, Any]

JOURNAL_SOCKET = "/run/systemd/journal/socket"
# Each message may be logged `BURST` times at once, and then once in `REFILL_S`.
BURST, REFILL_S = 30, 60.0
TOTAL_BURST, TOTAL_REFILL_S = 1000, 5.0  # The same limit holds for all messages together.
MAX_MESSAGES = 1000  # The rates of this many different messages are tracked.
MAX_TEXT = 4000

_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_COLOURS = {"critical": 31, "error": 31, "warning": 33}


@dataclass
class _Bucket:
    burst: int
    refill_s: float
    full_at: float = 0.0
    suppressed: int = 0

    def take(self, now: float) -> bool:
        full_at = max(self.full_at, now) + self.refill_s
        if full_at - now > (self.burst + 0.001) * self.refill_s:
            self.suppressed += 1
            return False
        self.full_at = full_at
        return True


class RateLimit:
    """Limits the rate of log entries. The next one that passes says how many were `suppressed`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: dict[str, _Bucket] = {}
        self._total = _Bucket(TOTAL_BURST, TOTAL_REFILL_S)

    def admits(self, entry: Entry) -> bool:
        if len(self._buckets) >= MAX_MESSAGES:
            self._buckets.clear()
        key = str(entry.pop("template", entry["event"]))
        buckets = self._buckets.setdefault(key, _Bucket(BURST, REFILL_S)), self._total
        if not all(bucket.take(self._clock()) for bucket in buckets):
            return False
        if suppressed := sum(bucket.suppressed for bucket in buckets):
            entry["suppressed"] = suppressed
        for bucket in buckets:
            bucket.suppressed = 0
        return True


def printable(value: object) -> str:
    """Text with each control character spelt out, as in a Python string."""
    text = str(value)
    return text if text.isprintable() else "".join(map(_spell, text))


def _spell(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


def _line(event: str, fields: dict[str, str]) -> str:
    def quoted(text: str) -> str:
        return text if re.fullmatch(r'[^ "=]+', text) else '"' + text.replace('"', '\\"') + '"'

    return " ".join([event, *(f"{key}={quoted(text)}" for key, text in fields.items())])


def _write(level: str, entry: Entry, to_journal: bool) -> None:
    trace = "".join(f"\n  {printable(line)}" for line in entry.pop("exception", "").splitlines())
    fields = {key: printable(value)[:MAX_TEXT] for key, value in entry.items()}
    event = fields.pop("event")
    line = _line(event, fields) + trace
    if to_journal:
        named = {re.sub("[^A-Z0-9]", "_", key.upper()): text for key, text in fields.items()}
        own = {"EVENT": event, "MESSAGE": line, "PRIORITY": str(_PRIORITIES[level])}
        _send_to_journal(named | own | {"SYSLOG_IDENTIFIER": "vgatewayd"})
        return
    label = f"{level:7}"
    if level in _COLOURS and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        label = f"\x1b[{_COLOURS[level]}m{label}\x1b[0m"
    sys.stderr.write(f"{time.strftime('%H:%M:%S')} {label} {line}\n")


def _send_to_journal(fields: dict[str, str]) -> None:
    """Uses the journal's native protocol and never waits, so a stuck journal cannot stall a bus."""
    values = {key.encode(): text.encode() for key, text in fields.items()}
    datagram = b"".join(
        b"%b\n%b%b\n" % (key, struct.pack("<Q", len(value)), value) for key, value in values.items()
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.sendto(datagram, socket.MSG_DONTWAIT, JOURNAL_SOCKET)


def _stderr_is_the_journal() -> bool:
    status = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}"


class _Dependencies(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            level = record.levelno if record.levelname.lower() in _PRIORITIES else logging.WARNING
            fields = {"logger": record.name, "template": f"{record.name}:{record.lineno}"}
            structlog.get_logger().log(
                level, record.getMessage(), exc_info=record.exc_info, **fields
            )
        except Exception:
            self.handleError(record)


def configure_logging() -> None:
    limit, to_journal = RateLimit(), _stderr_is_the_journal()

    def write(_: object, level: str, entry: Entry) -> Entry:
        try:
            if limit.admits(entry):
                _write(level if level in _PRIORITIES else "error", entry, to_journal)
        except OSError:
            pass  # There is nowhere left to say that the log cannot be written.
        raise structlog.DropEvent

    debugging = os.environ.get("VGATEWAYD_DEBUG")
    structlog.configure(
        processors=[structlog.processors.format_exc_info, write],
        wrapper_class=structlog.make_filtering_bound_logger("debug" if debugging else "info"),
    )
    logging.root.handlers = [
        *(handler for handler in logging.root.handlers if not isinstance(handler, _Dependencies)),
        _Dependencies(logging.WARNING),
    ]
    logging.captureWarnings(True)
